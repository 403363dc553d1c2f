"""Liver MRI quality."""
