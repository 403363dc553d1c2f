"""What grades the liver in an MR slice."""
