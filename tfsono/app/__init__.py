"""The page that `tfsono app` serves, where a trainee tries a scan."""
