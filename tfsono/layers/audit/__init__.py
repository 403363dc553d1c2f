"""The two stages of the scan audit."""
