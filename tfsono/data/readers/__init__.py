"""One reader for every kind of scan file."""

from tfsono.data.readers.images import image_size, read_image

__all__ = ["image_size", "read_image"]
