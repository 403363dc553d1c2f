"""Exports for TF Serving and LiteRT. `load` runs a LiteRT export without TensorFlow."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
