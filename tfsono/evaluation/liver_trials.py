"""The slices that liver models are measured on: real ones with simulated motion. The seeds are fixed."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfsono.anatomy import SLICE_LABELS
from tfsono.data.labels.slices import LabelledSlice, read_slices
from tfsono.data.labels.splits import select_if_split
from tfsono.data.synthetic.motion import KINDS, simulate_motion

DIAGNOSTIC_MM = (0.0, 0.5)  # the first goes through k-space and back, and no more
NON_DIAGNOSTIC_MM = (3.0, 8.0)


def read_split(labels: Path, split: str) -> list[LabelledSlice]:
    return select_if_split(read_slices(labels), split)


def with_liver(slices: Sequence[LabelledSlice]) -> list[LabelledSlice]:
    return [one for one in slices if one.mask is not None and one.mask.any()]


def moved(
    slices: Sequence[LabelledSlice], kinds: Sequence[str], strength_mm: tuple[float, float], seed: int = 0
) -> list[LabelledSlice]:
    """Each slice with the next of `kinds` of motion, at a strength drawn evenly on a log scale."""
    results = []
    for place, one in enumerate(slices):
        kind = kinds[(place + seed) % len(kinds)]
        rng = np.random.default_rng([seed, place, KINDS.index(kind)])
        least, most = strength_mm
        strength = least * (most / (least or 1)) ** rng.random()
        pixels = simulate_motion(one.pixels - one.pixels.min(), one.likely_spacing_mm, kind, strength, rng)
        results.append(dataclasses.replace(one, pixels=pixels))
    return results


def graded(slices: Sequence[LabelledSlice], kinds: Sequence[str], draws: int = 2) -> list[LabelledSlice]:
    """Each slice `draws` times as diagnostic, and as often as non-diagnostic."""
    results = []
    for draw in range(draws):
        faint = (DIAGNOSTIC_MM[draw % 2],) * 2
        for label, strength_mm in zip(SLICE_LABELS, (faint, NON_DIAGNOSTIC_MM), strict=True):
            results += [
                dataclasses.replace(one, label=label) for one in moved(slices, kinds, strength_mm, draw)
            ]
    return results
