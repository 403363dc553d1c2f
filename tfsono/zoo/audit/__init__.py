"""The scan audit."""
