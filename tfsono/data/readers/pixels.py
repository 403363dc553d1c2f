"""Turning any pixel array into the 8-bit grey frame that the models take."""

import numpy as np
from PIL import Image

# Far above any scanner's screen or a phone's 50-megapixel photo of one.
MAX_PIXELS = 80_000_000


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """uint8 (height, width) from (height, width) or (height, width, 1 to 4); alpha is laid over black."""
    pixels = to_8_bits(pixels)
    if pixels.ndim == 2:
        return pixels
    channels = pixels.shape[2]
    grey = pixels[..., 0] if channels < 3 else np.array(Image.fromarray(pixels[..., :3]).convert("L"))
    if channels in (2, 4):
        grey = np.rint(grey * (pixels[..., -1] / np.float32(255))).astype(np.uint8)
    return grey


def to_8_bits(pixels: np.ndarray, white: float | None = None) -> np.ndarray:
    """Map 0..`white` to 0..255. By default, white is the top of the smallest usual range that fits."""
    if pixels.dtype == np.uint8 and white in (None, 255):
        return pixels
    levels = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
    if white is None:
        # A 16-bit file often holds 10- or 12-bit data, and does not say so.
        whites = [1, 255, 1023, 4095, 16383, 65535, levels.max()]
        white = next(white for white in whites if white >= levels.max())
    return np.rint(np.clip(levels * (255 / white), 0, 255)).astype(np.uint8)
