"""Overlays, tables and pages for people to read."""
