"""Fetal head grading."""
