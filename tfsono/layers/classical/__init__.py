"""Hand-made features, and classifiers that are fitted without gradients."""
