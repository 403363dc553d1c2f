"""Exports for TF Serving and LiteRT."""

from tfsono.serving.litert import export_litert
from tfsono.serving.saved_model import export

__all__ = ["export", "export_litert"]
