"""Text as scanners and viewers burn it into a picture, and what capturing the screen then does to it."""

import string
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib.font_manager import get_font
from PIL import Image, ImageDraw, ImageFont

TYPE_SIZES_PX = (8, 48)
_LEAST_CONTRAST = 30
_ALPHABETS = (
    string.ascii_uppercase,
    string.ascii_uppercase + "AEIOULNRST",
    string.ascii_lowercase,
    string.digits,
    string.digits + "01-/.:",
)
_OTHER_SCRIPTS = [  # Cyrillic, Hebrew, Arabic, Devanagari and Chinese
    "".join(map(chr, range(*codes)))
    for codes in ((0x410, 0x450), (0x5D0, 0x5EB), (0x627, 0x63B), (0x905, 0x939), (0x4E00, 0x9000, 53))
]
_LEVELS = np.arange(256, dtype=np.float32) / 255


def set_type(text: str, font: Path | None, size_px: int, smooth: bool = True) -> np.ndarray:
    """A line's uint8 ink, cut to its box. With no font file it is set in OpenCV's own."""
    page = np.zeros((3 * size_px, (len(text) + 2) * 2 * size_px), np.uint8)
    if font is None:
        style = (cv2.FONT_HERSHEY_SIMPLEX, size_px / 30, (255,), 1 + len(text) % 2, cv2.LINE_AA)
        cv2.putText(page, text, (size_px, 2 * size_px), *style)
    else:
        image = Image.fromarray(page)
        draw = ImageDraw.Draw(image)
        draw.fontmode = "L" if smooth else "1"
        draw.text((size_px, size_px), text, 255, ImageFont.truetype(font, size_px))
        page = np.array(image)
    x, y, width, height = cv2.boundingRect(page)
    return page[y : y + height, x : x + width].copy()


def random_line(fonts: Sequence[Path], rng: np.random.Generator) -> np.ndarray:
    """The ink of a few random words, in any font, size, width and direction."""
    font = None if rng.random() < 0.15 else fonts[rng.choice(len(fonts))]
    alphabets: Sequence[str] = _ALPHABETS
    if font and (rng.random() < 0.1 or not get_font(font).get_char_index(ord("A"))):
        alphabets = [one for one in _OTHER_SCRIPTS if get_font(font).get_char_index(ord(one[0]))] or alphabets
    words = [
        "".join(rng.choice(list(alphabets[rng.choice(len(alphabets))]), rng.integers(2, 9)))
        for _ in range(rng.integers(1, 4))
    ]
    text = str(rng.choice([" ", " ", ", ", "^", ": "])).join(words)
    smallest, largest = np.log(TYPE_SIZES_PX)
    size_px = round(np.exp(rng.triangular(smallest - 0.1, smallest + 0.5, largest + 0.3)))
    ink = set_type(text[0].upper() + text[1:], font, size_px, smooth=rng.random() < 0.8)
    if min(ink.shape) < 4:  # only dots and dashes
        return random_line(fonts, rng)
    if rng.random() < 0.1 and size_px < 16:  # a bitmap font, doubled
        ink = ink.repeat(2, axis=0).repeat(2, axis=1)
    elif rng.random() < 0.3:
        ink = cv2.resize(ink, None, fx=rng.uniform(0.7, 1.4), fy=rng.uniform(0.85, 1.15))
    if rng.random() < 0.15:
        ink = np.rot90(ink, rng.choice(4))[:: rng.choice([-1, 1])]
    return np.ascontiguousarray(ink)


def burn(picture: np.ndarray, ink: np.ndarray, corner: tuple[int, int], level: float) -> None:
    """Write `ink` into the picture at grey `level`, from the (x, y) `corner`, which may lie outside."""
    x, y = corner
    ground = picture[max(y, 0) : max(y + ink.shape[0], 0), max(x, 0) : max(x + ink.shape[1], 0)]
    opacity = _LEVELS[ink[max(-y, 0) :, max(-x, 0) :][: ground.shape[0], : ground.shape[1]]]
    ground[:] = ground + opacity * (np.float32(level) - ground) + 0.5


def burn_in_any_style(
    picture: np.ndarray, ink: np.ndarray, corner: tuple[int, int], rng: np.random.Generator
) -> None:
    """Light or dark; plain, translucent, shadowed, outlined or on a label. Its box must meet the picture."""
    x, y = corner
    ground = float(picture[max(y, 0) : y + ink.shape[0], max(x, 0) : x + ink.shape[1]].mean())
    level = ground
    while abs(level - ground) < _LEAST_CONTRAST:
        level = rng.choice(
            [rng.uniform(200, 255), rng.uniform(0, 255), rng.uniform(0, 30)], p=[0.3, 0.5, 0.2]
        )
    opposite, style = 0 if level > 110 else rng.uniform(160, 255), rng.random()
    if style < 0.06:
        burn(picture, ink, (x + 1, y + 1), opposite)
    elif style < 0.12:
        burn(picture, cv2.dilate(np.pad(ink, 1), np.ones((3, 3), np.uint8)), (x - 1, y - 1), opposite)
    elif style < 0.18:
        burn(picture, np.full(np.add(ink.shape, 6), 255, np.uint8), (x - 3, y - 3), opposite)
    elif style < 0.26 and abs(level - ground) > 3 * _LEAST_CONTRAST:
        ink = cv2.convertScaleAbs(ink, alpha=rng.uniform(0.35, 0.8))
    burn(picture, ink, corner, level)


def captured(
    picture: np.ndarray, rng: np.random.Generator, noise: float = 0, jpeg_quality: int | None = None
) -> np.ndarray:
    """The picture with a frame grabber's noise, of this deviation in grey levels, and then as a JPEG."""
    if noise:
        grain = rng.standard_normal(picture.shape, np.float32)
        picture = cv2.addWeighted(picture, 1, grain, noise, 0, dtype=cv2.CV_8U)
    if jpeg_quality:
        encoded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality])[1]
        picture = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))
    return picture
