"""The audit's rough stage after its filters: objects, their contours, and the sharpest bends on them."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

OBJECT_LEVEL = 80
SMALLEST_OBJECT_PX2 = 30
SAMPLE_STEP_PX = 5
_CLOSING_SQUARE = np.ones((5, 5), np.uint8)
_CURVATURE_REACH = 5  # sampled points on each side, so eleven in all
_LARGEST_RADIUS_PX = 5 * SAMPLE_STEP_PX  # the source's "radius 5", read in sampled points
_SPACING_PX = 10
_FEWEST_SAMPLES = 4


class Loops(NamedTuple):
    """Closed contours laid end to end. Each entry knows where its own loop starts, and how long it is."""

    xy: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, contours: list[np.ndarray]) -> "Loops":
        lengths = np.array([len(contour) for contour in contours], int)
        xy = np.concatenate([np.zeros((0, 2), np.int32), *contours])
        return cls(xy, (np.cumsum(lengths) - lengths).repeat(lengths), lengths.repeat(lengths))

    def around(self, entries: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """`(entries, offsets)` indices of the neighbours along each entry's loop."""
        starts = self.starts[entries, None]
        return starts + (entries[:, None] - starts + offsets) % self.lengths[entries, None]


class Outline(NamedTuple):
    """What the rough stage finds in one frame."""

    objects: np.ndarray  # uint8 mask
    pixels: Loops
    samples: Loops
    sample_pixels: np.ndarray  # each sample's index in `pixels`
    curvature: np.ndarray  # at each sample, in 1 / pixels; positive where an object bulges
    chosen: np.ndarray  # the samples that are points of interest, sharpest first

    @property
    def points(self) -> np.ndarray:
        """`(n, 2)` whole (x, y)."""
        return self.samples.xy[self.chosen]


def find_objects(stretched: np.ndarray) -> np.ndarray:
    closed = cv2.morphologyEx((stretched > OBJECT_LEVEL).view(np.uint8), cv2.MORPH_CLOSE, _CLOSING_SQUARE)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(closed)
    for label in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] < SMALLEST_OBJECT_PX2) + 1:
        x, y, width, height = stats[label, :4]
        box = np.s_[y : y + height, x : x + width]
        closed[box][labels[box] == label] = 0
    return closed


def curvature_of(samples: Loops) -> np.ndarray:
    """The turns between the chords to the 1st to 5th sample on each side, summed, over their arcs' lengths.

    On a circle of radius R that is 1 / R.
    """
    reaches, everywhere = np.arange(1, _CURVATURE_REACH + 1), np.arange(len(samples.xy))
    places = (samples.xy @ np.array([1, 1j])).astype(np.complex64)
    behind = places[:, None] - places[samples.around(everywhere, -reaches)]
    ahead = places[samples.around(everywhere, reaches)] - places[:, None]
    step_px = np.abs(behind[:, 0]) / 2 + np.abs(ahead[:, 0]) / 2
    return np.angle(behind * ahead.conj()).sum(axis=1) / (reaches.sum() * step_px.clip(SAMPLE_STEP_PX))


def find_outline(stretched: np.ndarray, max_points: int) -> Outline:
    """From one `(height, width)` frame that `StretchEqualize` gave."""
    objects = find_objects(stretched)
    contours, _ = cv2.findContours(objects, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    kept = [contour[:, 0] for contour in contours if len(contour) >= _FEWEST_SAMPLES * SAMPLE_STEP_PX]
    pixels, samples = Loops.of(kept), Loops.of([contour[::SAMPLE_STEP_PX] for contour in kept])
    sample_pixels = np.flatnonzero((np.arange(len(pixels.xy)) - pixels.starts) % SAMPLE_STEP_PX == 0)
    curvature = curvature_of(samples)
    sharpness = np.abs(curvature)
    neighbours = sharpness[samples.around(np.arange(len(sharpness)), np.array([-1, 1]))]
    is_extreme = (sharpness >= neighbours.max(axis=1)) & (sharpness >= 1 / _LARGEST_RADIUS_PX)
    # Where an object leaves the picture its contour bends, and the anatomy does not.
    is_inside = ((samples.xy > 0) & (samples.xy < np.subtract(objects.shape[::-1], 1))).all(axis=1)
    extremes = np.flatnonzero(is_extreme & is_inside)
    extremes = extremes[np.argsort(-sharpness[extremes], kind="stable")]
    outshone = KDTree(samples.xy[extremes]).query_pairs(_SPACING_PX, output_type="ndarray")[:, 1]
    return Outline(
        objects, pixels, samples, sample_pixels, curvature, np.delete(extremes, outshone)[:max_points]
    )
