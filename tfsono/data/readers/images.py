"""PNG, JPEG, BMP and TIFF."""

import numpy as np
from PIL import ExifTags, Image, ImageOps

from tfsono.data.readers.pixels import to_grey
from tfsono.errors import InputError
from tfsono.files import PathLike

FORMATS = ("PNG", "JPEG", "BMP", "TIFF")


def read_image(path: PathLike) -> np.ndarray:
    """A single still as uint8 grey (height, width), upright."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            upright = ImageOps.exif_transpose(image)
            if upright.mode[0] not in "IF" and upright.mode != "L":
                upright = upright.convert("RGBA")
            return to_grey(np.array(upright))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: cannot be read as an image: {error}") from None


def image_size(path: PathLike) -> tuple[int, int]:
    """The (height, width) that `read_image` would give, from the header alone."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            turned = image.format != "TIFF" and Image.Image.getexif(image).get(ExifTags.Base.Orientation) in (
                5,
                6,
                7,
                8,
            )
            return (image.width, image.height) if turned else (image.height, image.width)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: cannot be read as an image: {error}") from None
