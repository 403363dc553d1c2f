"""The slices that liver models are measured on: real ones with simulated motion. The seeds are fixed."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from tfsono.anatomy import SLICE_LABELS
from tfsono.data.labels.slices import LabelledSlice, neighbours, read_slices
from tfsono.data.labels.splits import select_if_split
from tfsono.data.synthetic.motion import JUMP_KINDS, mixed_lines, shifted_lines, simulate_motion
from tfsono.data.synthetic.mr_appearance import DEGRADATIONS, degrade

DIAGNOSTIC_MM = (0.0, 0.5)  # the first goes through k-space and back, and no more
NON_DIAGNOSTIC_MM = (3.0, 8.0)
JUMP_MM = (10.0, 25.0)


def read_split(labels: Path, split: str) -> list[LabelledSlice]:
    return select_if_split(read_slices(labels), split)


def with_liver(slices: Sequence[LabelledSlice]) -> list[LabelledSlice]:
    return [one for one in slices if one.mask is not None and one.mask.any()]


def moved(
    slices: Sequence[LabelledSlice], kinds: Sequence[str], strength_mm: float | None = None, seed: int = 0
) -> list[LabelledSlice]:
    """Each slice with the next of `kinds` of motion; by default, at a random non-diagnostic strength."""
    beside = neighbours(slices)

    def move(place: int, one: LabelledSlice, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        kind = kinds[(place + seed) % len(kinds)]
        least, most = JUMP_MM if kind in JUMP_KINDS else NON_DIAGNOSTIC_MM
        strength = least * (most / least) ** rng.random() if strength_mm is None else strength_mm
        return simulate_motion(pixels, one.likely_spacing_mm, kind, strength, rng, neighbours=beside[one])

    return _changed(slices, move, seed)


def degraded(
    slices: Sequence[LabelledSlice], degradations: Sequence[str], seed: int = 0
) -> list[LabelledSlice]:
    """Each slice with the next of `degradations`. The slices need liver in their masks."""

    def change(place: int, one: LabelledSlice, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return degrade(pixels, pixels[one.mask].mean(), degradations[(place + seed) % len(degradations)], rng)

    return _changed(slices, change, seed)


def with_ghosts(slices: Sequence[LabelledSlice], depth: float) -> list[LabelledSlice]:
    """The lines of k-space swell and fade by the share `depth`, every 3 to 24 lines, at any phase."""

    def change(place: int, _: LabelledSlice, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        axis, period = place % 2, 3 * 8 ** rng.random()
        wave = np.sin(2 * np.pi * (_line_numbers(pixels.shape[axis]) / period + rng.random()))
        return mixed_lines([pixels], [1 + depth * wave], axis)

    return _changed(slices, change, 0)


def with_jump(slices: Sequence[LabelledSlice], length_mm: float) -> list[LabelledSlice]:
    """The body shifts once, in any direction, within 10 lines of the centre of k-space."""

    def change(place: int, one: LabelledSlice, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        axis, heading = place % 2, rng.uniform(0, 2 * np.pi)
        shift_px = length_mm * np.array([np.cos(heading), np.sin(heading)]) / one.likely_spacing_mm
        is_after = _line_numbers(pixels.shape[axis]) > rng.uniform(-10, 10)
        # The mask stays true if the centre of k-space sees the body where it was.
        return shifted_lines(pixels, np.outer(is_after.astype(int) - is_after[0], shift_px), axis)

    return _changed(slices, change, 0)


def graded(slices: Sequence[LabelledSlice], kinds: Sequence[str], draws: int = 2) -> list[LabelledSlice]:
    """Each slice `draws` times as non-diagnostic, and as often as diagnostic.

    The diagnostic draws are the strengths of `DIAGNOSTIC_MM`, then noise, blur or a coarse matrix.
    """
    results = []
    for draw in range(draws):
        is_faint = draw < len(DIAGNOSTIC_MM)
        fine = (
            moved(slices, kinds, DIAGNOSTIC_MM[draw], draw)
            if is_faint
            else degraded(slices, DEGRADATIONS, draw)
        )
        for label, trial in zip(SLICE_LABELS, (fine, moved(slices, kinds, seed=draw)), strict=True):
            results += [dataclasses.replace(one, label=label) for one in trial]
    return results


def _changed(
    slices: Sequence[LabelledSlice], change: Callable[..., np.ndarray], seed: int
) -> list[LabelledSlice]:
    return [
        dataclasses.replace(
            one,
            pixels=change(place, one, one.pixels - one.pixels.min(), np.random.default_rng([seed, place])),
        )
        for place, one in enumerate(slices)
    ]


def _line_numbers(count: int) -> np.ndarray:
    """In FFT order, from the centre of k-space."""
    return np.fft.fftfreq(count, 1 / count)
