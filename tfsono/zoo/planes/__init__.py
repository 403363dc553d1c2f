"""Classifiers of fetal planes."""
