"""What the plane classifiers add to their features."""
