"""Running a LiteRT export. The code lies in `zoo`, since `assess` opens exports too."""

from tfsono.zoo.exported import ExportedModel, load

__all__ = ["ExportedModel", "load"]
