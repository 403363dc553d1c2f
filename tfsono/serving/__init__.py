"""Exports for TF Serving and LiteRT."""

from tfsono.serving.saved_model import export

__all__ = ["export"]
