"""Telling tissue from the rest of a scanner's screen, on a small copy of the frame.

Tissue is broad, so it survives an opening that wipes out text, callipers and rulers. It is speckled, which
menus, banners and grey bars are not. And its speckle is coarser and stronger than a frame grabber's noise.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

WORKING_SIDE_PX = 400  # every size below is in pixels of a copy this long
STROKE_PX = 5  # wider than the strokes of any lettering
TALLEST_LETTER_PX = 25
WORD_GAP_PX = 21
BAR_RUN_PX = 41
TILE_PX = 10
# In grey levels.
TEXT_CONTRAST = 50
BLACK_TOLERANCE = 2
PALEST_BLACK = 32  # video puts black at 16, and some screens higher
BAR_TOLERANCE = 3
DARKEST_BAR = 14  # above black; darker tissue can be as even as a bar
FAINTEST_NOISE, STRONGEST_NOISE = 0.5, 4.0  # as coarse grain; that of tissue is mostly 3 to 30
WHITENESS = 1.4  # fine grain over coarse: 2.4 for white noise, and under 1 for most tissue
_FINE, _COARSE = np.array([1.0, 0, -1]), np.array([1.0, 1, 1, 0, -1, -1, -1]) / 3
_STEPS_A_LEVEL = 8  # grain is kept in uint8


class Screen(NamedTuple):
    """The working copy, and bool masks of its size."""

    pixels: np.ndarray
    tissue: np.ndarray
    bars: np.ndarray  # even areas that are not black: banners, menus, a grey background
    furniture: np.ndarray  # bars and lettering
    black: int  # its grey level


def read_screen(frame: np.ndarray) -> Screen:
    small = _working_copy(frame)
    grain = _grain(small, _COARSE)
    noise = _noise(grain, _grain(small, _FINE))
    quiet = cv2.medianBlur(small, 3) if noise > FAINTEST_NOISE else small
    ground = _opened(quiet, STROKE_PX)
    black = min(int(ground.min()), PALEST_BLACK)
    is_grainy = cv2.blur(grain, (9, 9)) > round(2 * noise * _STEPS_A_LEVEL)
    bars = _bars(quiet, ground > black + DARKEST_BAR, max(BAR_TOLERANCE, 3 * noise))
    furniture = _dilated(_closed(bars | _lettering(small, bars), 7, WORD_GAP_PX), 3) > 0
    speckled = cv2.blur((cv2.Sobel(small, cv2.CV_16S, 1, 1) != 0).view(np.uint8) * 255, (5, 5)) > 255 // 3
    is_lit = ground > black + round(BLACK_TOLERANCE + 3 * (noise - FAINTEST_NOISE))
    tissue = _opened(is_lit & speckled & is_grainy & ~furniture, STROKE_PX)
    return Screen(small, tissue.view(bool), bars.view(bool), furniture, black)


def _working_copy(pixels: np.ndarray) -> np.ndarray:
    scale = min(1.0, WORKING_SIDE_PX / max(pixels.shape))
    height, width = (math.ceil(side * scale) for side in pixels.shape)
    while pixels.shape[0] >= 2 * height and pixels.shape[1] >= 2 * width:  # halving has a fast path
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(pixels, (width, height))


def _grain(small: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """The mixed derivative's size: zero on anything flat, shaded or ruled along the screen's axes."""
    return cv2.convertScaleAbs(cv2.sepFilter2D(small, cv2.CV_16S, kernel * _STEPS_A_LEVEL, kernel))


def _noise(coarse: np.ndarray, fine: np.ndarray) -> float:
    """The coarse grain of the tiles that hold only noise."""
    middles = np.s_[TILE_PX // 2 :: TILE_PX, TILE_PX // 2 :: TILE_PX]
    coarse, fine = (cv2.blur(grain, (TILE_PX,) * 2)[middles] / _STEPS_A_LEVEL for grain in (coarse, fine))
    is_noise = (fine > WHITENESS * coarse) & (coarse < STRONGEST_NOISE)
    if is_noise.sum() <= 0.1 * is_noise.size:
        return FAINTEST_NOISE
    # Noise is clipped on black, so grey areas show its full strength.
    return max(FAINTEST_NOISE, float(np.quantile(coarse[is_noise], 0.75)))


def _bars(small: np.ndarray, lit: np.ndarray, tolerance: float) -> np.ndarray:
    """Where a long run of pixels, across or down, has one level."""
    bars = np.zeros_like(small)
    for run in ((1, BAR_RUN_PX), (BAR_RUN_PX, 1)):
        even = lit & (cv2.morphologyEx(small, cv2.MORPH_GRADIENT, _kernel(*run)) <= round(tolerance))
        bars |= _dilated(_opened(even, 3), *run)
    return _closed(bars, 15)


def _lettering(small: np.ndarray, bars: np.ndarray) -> np.ndarray:
    """Rows of thin upright strokes, light beside dark. Ultrasound is blurred sideways, so tissue has few."""
    light = _dilated(small - _opened(small, 1, STROKE_PX), 1, STROKE_PX)
    dark = _dilated(_closed(small, 1, STROKE_PX) - small, 1, STROKE_PX)
    strokes, darkest = np.minimum(light, dark), cv2.erode(small, _kernel(STROKE_PX))
    # Bright speckle has such strokes too, but they stand neither on black nor on a bar.
    on_plain_ground = (strokes // 3 > darkest) | (_dilated(bars, 15) > 0)
    words = _closed((strokes > TEXT_CONTRAST) & on_plain_ground, 1, WORD_GAP_PX)
    fine_speckle = _dilated(_opened(_closed(words, 3), TALLEST_LETTER_PX), 3)  # has no gaps between lines
    return _dilated(words & ~fine_speckle, STROKE_PX)


def _kernel(height: int, width: int | None = None) -> np.ndarray:
    return np.ones((height | 1, (width or height) | 1), np.uint8)


def _opened(pixels: np.ndarray, height: int, width: int | None = None) -> np.ndarray:
    return cv2.morphologyEx(pixels.view(np.uint8), cv2.MORPH_OPEN, _kernel(height, width))


def _closed(pixels: np.ndarray, height: int, width: int | None = None) -> np.ndarray:
    return cv2.morphologyEx(pixels.view(np.uint8), cv2.MORPH_CLOSE, _kernel(height, width))


def _dilated(pixels: np.ndarray, height: int, width: int | None = None) -> np.ndarray:
    return cv2.dilate(pixels.view(np.uint8), _kernel(height, width))
