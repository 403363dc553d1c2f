"""Turning any pixel array into the 8-bit grey frame that the models take."""

import numpy as np
from PIL import Image, ImageOps

from tfsono.errors import InputError

# Far above any scanner's screen, and above a phone's 50-megapixel photo of one.
MAX_PIXELS = 64_000_000


def check_frame_size(file: str, height: int, width: int) -> None:
    """Refuse a frame by its declared size, before anything is decoded."""
    if min(height, width) < 1:
        raise InputError(f"{file}: the picture has no pixels")
    if height * width > MAX_PIXELS:
        raise too_many_pixels(file)


def too_many_pixels(file: str) -> InputError:
    return InputError(f"{file}: too large; the limit is {MAX_PIXELS // 10**6} megapixels a frame")


def to_grey(pixels: np.ndarray, white: float | None = None) -> np.ndarray:
    """uint8 (height, width) from (height, width) or (height, width, 1 to 4); alpha is laid over black."""
    pixels = to_8_bits(pixels, white)
    if pixels.ndim == 2:
        return pixels
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    return np.array(_luma(image))


def grey_of(image: Image.Image) -> np.ndarray:
    """A Pillow image of any mode as upright uint8 (height, width)."""
    upright = ImageOps.exif_transpose(image)
    is_deep = upright.mode.startswith(("I", "F"))  # Pillow's `convert` would clip these at 255
    return to_8_bits(np.array(upright if is_deep else _luma(upright)))


def _luma(image: Image.Image) -> Image.Image:
    """ITU-R 601 luma of an 8-bit picture, laid over black where it is transparent."""
    if not image.has_transparency_data:
        return image.convert("L")
    grey, alpha = image.convert("RGBA").convert("LA").split()
    return Image.composite(grey, Image.new("L", image.size), alpha)


def to_8_bits(pixels: np.ndarray, white: float | None = None) -> np.ndarray:
    """Map 0..`white` to 0..255. By default, white is the top of the smallest usual range that fits."""
    if pixels.dtype == np.uint8 and white in (None, 255):
        return pixels
    levels = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
    if white is None:
        # A 16-bit file often holds 10- or 12-bit data, and does not say so.
        brightest = float(levels.max())
        whites = [255 if pixels.dtype.kind in "iu" else 1, 255, 1023, 4095, 16383, 65535, brightest]
        white = next(white for white in whites if white >= brightest)
    levels *= 255 / white
    return np.rint(levels.clip(0, 255, out=levels), out=levels).astype(np.uint8)
