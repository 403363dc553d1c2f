"""What grades a fetal head."""
