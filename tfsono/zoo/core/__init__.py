"""What the families share: training, saving, precision and batches of frames."""
