"""Drawn pictures that are no MR slice, to teach the liver model what to turn away."""

import cv2
import numpy as np

from tfsono.data.phantoms import head_phantom
from tfsono.data.synthetic.dead_leaves import dead_leaves
from tfsono.data.synthetic.decoys import decoy
from tfsono.data.synthetic.markings import draw_markings

_ULTRASOUND_PHANTOMS = 8
_SIDE_PX = 256


def other_pictures(count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """uint8 pictures of several sizes: half like ultrasound, half with the statistics of photographs."""
    phantoms = [head_phantom(int(seed)).image for seed in rng.integers(2**31, size=_ULTRASOUND_PHANTOMS)]
    pictures = []
    for index in range(count):
        if index % 2:
            picture = _photograph(rng)
        else:
            phantom = phantoms[rng.integers(len(phantoms))]
            picture = phantom if rng.random() < 0.2 else decoy(phantom, rng)
            picture = draw_markings(picture, rng) if rng.random() < 0.3 else picture
        picture = cv2.resize(picture, rng.integers(160, 320, 2).tolist(), interpolation=cv2.INTER_AREA)
        pictures.append((255 * (picture / 255) ** (2 ** rng.uniform(-0.7, 1))).astype(np.uint8))
    return pictures


def _photograph(rng: np.random.Generator) -> np.ndarray:
    """Half of them show one object before a dark background, as a slice does."""
    picture = dead_leaves((_SIDE_PX, _SIDE_PX), rng)
    centre, sides = ((_SIDE_PX * rng.uniform(low, high, 2)).tolist() for low, high in ((0.4, 0.6), (0.5, 1)))
    outline = (centre, sides, rng.normal(0, 30))
    return picture * cv2.ellipse(np.full_like(picture, rng.integers(2)), outline, (1,), cv2.FILLED)
