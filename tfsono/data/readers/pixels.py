"""Turning any pixel array into the 8-bit grey frame that the models take."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property

import numpy as np
from PIL import Image, ImageOps

from tfsono.errors import InputError

# Far above any scanner's screen, and above a phone's 50-megapixel photo of one.
MAX_PIXELS = 64_000_000
# A 16-bit file often holds 10- or 12-bit data, and does not say so.
USUAL_WHITES = (255, 1023, 4095, 16383, 65535)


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
    return to_8_bits(levels_of(image))


def levels_of(image: Image.Image) -> np.ndarray:
    """As `grey_of`, but values of over 8 bits stay as they are stored."""
    upright = ImageOps.exif_transpose(image)
    is_deep = upright.mode.startswith(("I", "F"))  # Pillow's `convert` would clip these at 255
    return np.array(upright if is_deep else _luma(upright))


def _luma(image: Image.Image) -> Image.Image:
    """ITU-R 601 luma of an 8-bit picture, laid over black where it is transparent."""
    if not image.has_transparency_data:
        return image.convert("L")
    grey, alpha = image.convert("RGBA").convert("LA").split()
    return Image.composite(grey, Image.new("L", image.size), alpha)


def to_8_bits(pixels: np.ndarray, white: float | None = None) -> np.ndarray:
    """Map 0..`white` to 0..255. By default, the range is chosen from the pixels, as `GreyScale` does."""
    if pixels.dtype == np.uint8 and white in (None, 255):
        return pixels
    black, white = _grey_range([pixels]) if white is None else (0, white)
    levels = np.nan_to_num(
        (pixels - black if black else pixels).astype(np.float32), False, posinf=0, neginf=0
    )
    levels *= 255 / (white - black)
    return np.rint(levels.clip(0, 255, out=levels), out=levels).astype(np.uint8)


class GreyScale:
    """`to_grey` with one black and one white level for a whole scan, where the file states none.

    `frames` gives the scan's stored values. They are read, once, when a frame of over 8 bits turns up.
    """

    def __init__(self, frames: Callable[[], Iterable[np.ndarray]], full_range: bool = False) -> None:
        self._frames, self._full_range = frames, full_range

    @cached_property
    def _range(self) -> tuple[float, float]:
        return _grey_range(self._frames(), self._full_range)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        if pixels.dtype == np.uint8:
            return to_grey(pixels)
        black, white = self._range
        return to_grey(pixels - black if black else pixels, white - black)


def _grey_range(frames: Iterable[np.ndarray], full_range: bool = False) -> tuple[float, float]:
    """Black and white: the smallest usual range that fits, or else the darkest and brightest values."""
    darkest, brightest, is_float = np.inf, -np.inf, False
    with suppress(InputError):  # damage is reported when the frames themselves reach it
        for pixels in frames:
            is_float = pixels.dtype.kind not in "iu"
            finite = pixels[np.isfinite(pixels)] if is_float else pixels
            if finite.size:
                darkest, brightest = min(darkest, float(finite.min())), max(brightest, float(finite.max()))
    whites = (1, *USUAL_WHITES) if is_float else USUAL_WHITES
    white = next((white for white in whites if white >= brightest), brightest)
    # Floats may be in any unit, and would look blank in a range that they hardly use.
    is_faint = (is_float or white not in whites) and brightest - darkest < white / 4
    return (
        (darkest, brightest)
        if brightest > darkest and (full_range or darkest < 0 or is_faint)
        else (0, white)
    )


def with_square_pixels(file: str, pixels: np.ndarray, pixel_aspect: float) -> np.ndarray:
    """Resample the columns of a uint8 frame whose pixels are `pixel_aspect` times as wide as high."""
    height, width = len(pixels), round(pixels.shape[1] * pixel_aspect)
    if width == pixels.shape[1]:
        return pixels
    check_frame_size(file, height, width)
    return np.array(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC))
