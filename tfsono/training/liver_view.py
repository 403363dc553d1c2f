"""Teaching `liver_quality` to tell axial MR slices from every other picture."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import tensorflow as tf

from tfsono.data.labels.slices import LabelledSlice
from tfsono.data.readers import read_image
from tfsono.data.synthetic.motion import IN_PLANE_KINDS, simulate_motion
from tfsono.data.synthetic.mr_appearance import (
    DEGRADATIONS,
    OUTSIDE_ARTEFACTS,
    change_appearance,
    degrade,
    spoil_outside,
)
from tfsono.data.synthetic.other_pictures import other_pictures
from tfsono.training.logistic import fit_logistic
from tfsono.zoo.liver.liver_quality import LiverQuality

_PICTURES_PER_SLICE = 4  # of each class
_MAX_PICTURES = 1200
_REFORMAT_SHARE, _REAL_SHARE = 0.3, 0.3  # of the other pictures
_MIN_REFORMAT_SLICES = 10
_STRENGTHS_MM = {**dict.fromkeys(IN_PLANE_KINDS, 9.0), "pulsing": 9.0, "jump": 30.0}  # at most
_COST = 0.2


def fit_view_check(
    model: LiverQuality, slices: Sequence[LabelledSlice], no_slices: Sequence[Path], seed: int
) -> None:
    """A logistic regression on the U-Net's features. However spoilt, an axial slice must pass it.

    `no_slices` are real pictures of other kinds, such as ultrasound. Generated ones make up the rest.
    """
    rng = np.random.default_rng(seed)
    count = min(_PICTURES_PER_SLICE * len(slices), _MAX_PICTURES)
    axial = [_varied(_spoilt(slices[index % len(slices)], rng), rng) for index in rng.permutation(count)]
    others = [_varied(one, rng) for one in _reformats(slices, round(_REFORMAT_SHARE * count), rng)]
    others += [
        read_image(no_slices[at]) for at in rng.permutation(len(no_slices))[: round(_REAL_SHARE * count)]
    ]
    others += other_pictures(count - len(others), rng)

    @tf.function(input_signature=[model.segmenter.input_signature()], autograph=False)
    def features(images: tf.Tensor) -> tf.Tensor:
        return model.segmenter.last_pass(images).features

    found = np.concatenate([features(one.astype(np.float32)[None, ..., None]) for one in axial + others])
    model.view_check.set_weights(fit_logistic(found, np.arange(2 * count) < count, _COST, iterations=300))


def _spoilt(one: LabelledSlice, rng: np.random.Generator) -> np.ndarray:
    pixels, spacing_mm = one.pixels - one.pixels.min(), one.likely_spacing_mm
    if rng.random() < 0.3:
        pixels = _with_bright_fat(pixels, spacing_mm, rng)
    if (draw := rng.random()) < 0.25:  # strong ghosts in the air make a slice least like the others
        return simulate_motion(pixels, spacing_mm, "pulsing", rng.uniform(4, 8), rng)
    if draw < 0.6:
        kind = str(rng.choice(list(_STRENGTHS_MM)))
        return simulate_motion(pixels, spacing_mm, kind, rng.uniform(0.2, 1) * _STRENGTHS_MM[kind], rng)
    if draw < 0.72 and one.mask is not None:
        return spoil_outside(pixels, one.mask, spacing_mm, str(rng.choice(OUTSIDE_ARTEFACTS)), rng)
    return pixels


def _with_bright_fat(
    pixels: np.ndarray, spacing_mm: tuple[float, float], rng: np.random.Generator
) -> np.ndarray:
    """A bright layer under the skin, as without fat suppression."""
    level = _tissue_level(pixels)
    body = np.zeros(pixels.shape, np.uint8)
    if (points := cv2.findNonZero((pixels > 0.3 * level).view(np.uint8))) is not None:
        cv2.fillConvexPoly(body, cv2.convexHull(points), (1,))
    depth_mm = cv2.distanceTransform(body, cv2.DIST_L2, 3) * min(spacing_mm)
    fat = cv2.blur(((depth_mm > 0) & (depth_mm < rng.uniform(5, 25))).astype(np.float32), (3, 3))
    return pixels + np.float32(level * rng.uniform(0.5, 2.5)) * fat


def _varied(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another scanner's look, a tighter field of view, and at times the window of an 8-bit picture."""
    level = _tissue_level(pixels)
    if rng.random() < 0.25:
        pixels = degrade(pixels, level, str(rng.choice(DEGRADATIONS)), rng)
    pixels = change_appearance(pixels, 0.7 * level, rng)
    top, left = (rng.uniform(0, (0.18, 0.08)) * pixels.shape * (rng.random() < 0.3)).astype(int)
    pixels = pixels[top : len(pixels) - top, left : pixels.shape[1] - left]
    return np.minimum(pixels, rng.uniform(1.5, 4)) if rng.random() < 0.4 else pixels


def _reformats(slices: Sequence[LabelledSlice], count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Coronal and sagittal cuts through the scans, with the head up, and axial slices that lie wrongly."""
    scans = [list(members) for _, members in groupby(slices, lambda one: one.image)]
    for _ in range(count):
        scan = scans[rng.integers(len(scans))]
        if len(scan) < _MIN_REFORMAT_SLICES or rng.random() < 0.3:
            pixels = np.rot90(scan[rng.integers(len(scan))].pixels, int(rng.integers(1, 4)))
        else:
            axis, place = rng.integers(2), rng.uniform(0.25, 0.7)
            cut = np.array([one.pixels.take(int(place * one.size[axis]), axis) for one in scan[::-1]])
            size = (cut.shape[1], round(cut.shape[1] * rng.uniform(0.55, 0.9)))
            pixels = cv2.resize(cut, size, interpolation=cv2.INTER_CUBIC)
        yield pixels - pixels.min()


def _tissue_level(pixels: np.ndarray) -> float:
    return float(pixels[pixels >= min(pixels.mean(), pixels.max())].mean()) or 1.0
