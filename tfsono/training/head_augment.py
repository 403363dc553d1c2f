"""What both the skull finder and the detectors must see through, beyond a scanner's look."""

import dataclasses
from typing import NamedTuple

import cv2
import numpy as np

from tfsono.data.augment import OTHER_SCANNERS
from tfsono.data.synthetic import faults
from tfsono.data.synthetic.dead_leaves import dead_leaves
from tfsono.data.synthetic.decoys import decoy
from tfsono.ellipses import Ellipse

APPEARANCE = dataclasses.replace(OTHER_SCANNERS, shadow_probability=0.2, blur_probability=0.2)


class Example(NamedTuple):
    image: np.ndarray
    skull: Ellipse | None
    is_head: bool

    def fitted(self, canvas_size: tuple[int, int]) -> "Example":
        """In the middle of a black frame of this height and width."""
        shape = self.image.shape
        size = np.maximum(np.rint(np.multiply(shape, np.divide(canvas_size, shape).min())), 1).astype(int)
        before = (canvas_size - size) // 2
        image = np.pad(
            cv2.resize(self.image, size[::-1], interpolation=cv2.INTER_AREA),
            np.stack([before, canvas_size - size - before], 1),
        )
        warp = np.column_stack([np.diag((size / shape)[::-1]), before[::-1]])
        return Example(image, self.skull and self.skull.warped(warp), self.is_head)


def spoilt(image: np.ndarray, skull: Ellipse | None, rng: np.random.Generator, rate: float) -> np.ndarray:
    """Now and then cut off, far too dark, blurred or coarse. A model must still know it for a head.

    Each fault has the chance `rate`, and cutting three times that.
    """
    if skull and rng.random() < 3 * rate:
        degrees = 90 * rng.integers(4) + rng.uniform(-40, 40) * (rng.random() < 0.3)
        image = faults.cut_off(image, skull, rng.uniform(-0.1, 0.36), degrees)
    fault = rng.random() / rate
    if fault < 1:
        return faults.darkened(image, rng.uniform(0.04, 0.35))
    if fault < 2:
        return faults.blurred(image, rng.uniform(0.004, 0.02))
    if fault < 3:
        shrink = rng.uniform(0.2, 0.6)
        small = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        return cv2.resize(
            small, image.shape[::-1], interpolation=int(rng.choice([cv2.INTER_NEAREST, cv2.INTER_LINEAR]))
        )
    return image


def no_anatomy(scan: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A generated picture of `scan`'s size: like a photograph, shapeless tissue, noise or a blank."""
    kind = rng.random()
    if kind < 0.6:
        return dead_leaves(scan.shape, rng)
    if kind < 0.8:
        return cv2.resize(decoy(scan, rng), scan.shape[::-1])
    cells = int(2 ** rng.uniform(0, 9))
    noise = rng.integers(0, rng.choice([1, 40, 256, 256]), (cells, cells), np.uint8)
    return cv2.resize(noise, scan.shape[::-1], interpolation=cv2.INTER_CUBIC)
