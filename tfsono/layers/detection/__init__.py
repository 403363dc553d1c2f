"""Anchors, proposals, pooling and suppression."""
