"""Copies of a head frame as a clinic might store or spoil it, to try a detector on.

The callipers are in a style that `data.synthetic.markings` never draws: other shapes, font and rasteriser.
"""

from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tfsono.data.augment import warp_image
from tfsono.data.synthetic import faults
from tfsono.ellipses import Ellipse

Change = Callable[[np.ndarray, Ellipse, np.random.Generator], np.ndarray]

_YELLOW, _CYAN, _WHITE = 226, 179, 255  # as grey


def with_callipers(image: np.ndarray, skull: Ellipse | None, rng: np.random.Generator) -> np.ndarray:
    """HC, BPD and OFD in round dots, with numbered ring callipers and a table of results."""
    height, width = image.shape
    skull = skull or Ellipse(width / 2, height / 2, 0.42 * min(image.shape), 0.33 * min(image.shape), 0)
    picture, level, unit = Image.fromarray(image), int(rng.choice([_YELLOW, _CYAN, _WHITE])), height / 440
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(max(8, round(15 * unit)))
    ends = [(skull[:2] - axis, skull[:2] + axis) for axis in skull.semi_axes_xy]
    for point in np.vstack([skull.outline(90), *(np.linspace(*pair, 30) for pair in ends)]):
        draw.circle(tuple(point), 1.5 * unit, level)
    for number, pair in enumerate(ends, start=1):
        for x, y in pair:
            draw.circle((x, y), 6 * unit, outline=level, width=max(1, round(2 * unit)))
            draw.text((x + 8 * unit, y), str(number), level, font)
    draw.text((0.72 * width, 0.84 * height), "1 OFD 61.2 mm\n2 BPD 48.7 mm\nHC 176.4 mm", level, font)
    return np.array(picture)


def turned(image: np.ndarray, degrees: float) -> np.ndarray:
    """Turned clockwise, on a canvas that holds all of it."""
    return np.array(Image.fromarray(image).rotate(-degrees, Image.Resampling.BILINEAR, expand=True))


def _tilted(image: np.ndarray, skull: Ellipse, rng: np.random.Generator) -> np.ndarray:
    return turned(image, rng.choice([-1, 1]) * rng.uniform(45, 70) - skull.angle_degrees)


def _tiny(image: np.ndarray, skull: Ellipse, rng: np.random.Generator) -> np.ndarray:
    """The head at 25 to 40% of the frame's height, amid tissue without anatomy."""
    scale = rng.uniform(0.25, 0.4) * image.shape[0] / (2 * skull.semi_minor)
    warp = np.column_stack([np.eye(2) * scale, np.multiply(image.shape[::-1], (1 - scale) / 2)])
    grain = cv2.GaussianBlur(rng.rayleigh(0.8 * image.mean(), image.shape), (0, 0), sigmaX=1.5, sigmaY=0.7)
    small = warp_image(cv2.GaussianBlur(image, (0, 0), 0.3 / scale), warp)
    return np.where(warp_image(np.ones_like(image), warp), small, grain.clip(0, 255).astype(np.uint8))


# Each fault, and the criterion that should be named for it.
FAULTS: dict[str, tuple[Change, str]] = {
    "a fifth cut off": (
        lambda image, skull, rng: faults.cut_off(image, skull, 0.2, 90 * int(rng.integers(4))),
        "whole_skull",
    ),
    "dark": (lambda image, skull, rng: faults.darkened(image, rng.uniform(0.06, 0.2)), "exposure"),
    "blurred": (lambda image, skull, rng: faults.blurred(image, rng.uniform(0.007, 0.014)), "exposure"),
    "tiny": (_tiny, "magnification"),
    "tilted": (_tilted, "level"),
}
