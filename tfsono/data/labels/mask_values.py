"""From the values in a mask file to the one structure that is to be learnt."""

import re
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from tfsono.data.labels.fields import as_text, parse_number
from tfsono.errors import InputError

MaskValue = int | str | Iterable[int] | None
Choice = tuple[int, ...] | Literal["all"] | None
_MAX_CLASS_LEVELS = 16
_JPEG_NOISE = 8


def parse_mask_value(value: Any) -> Choice:
    """From 2, [1, 2], "1 2" or "all"; None for None or blank text."""
    items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    words = re.findall(r"[^\s,;]+", re.sub(r",0+\b", "", " ".join(map(as_text, items))).lower())
    if words in ([], ["all"]):
        return "all" if words else None
    numbers = [parse_number(word, "mask_value") for word in words]
    if not all(number.is_integer() and number > 0 for number in numbers):
        raise InputError('mask_value must be one or more whole numbers above 0, or "all"')
    return tuple(map(int, numbers))


def select_structure(
    levels: np.ndarray, choice: Choice, is_lossy: bool = False
) -> tuple[np.ndarray, set[int]]:
    """A bool mask of the chosen values, and the value of each structure that the file holds.

    With no choice, there must be one structure at most. Soft edges count where they are over half its value.
    """
    if levels.dtype.kind == "f":
        levels = levels.round(3)  # resampling leaves 1e-7 for 0, and 0.9999999 for 1
    structures, is_soft = _structures(levels, is_lossy)
    if choice is None and len(structures) > 1:
        raise several_structures("the mask holds", structures)
    tolerance = _JPEG_NOISE if is_lossy else 0.5
    chosen = [
        one
        for one in structures
        if not isinstance(choice, tuple) or np.isclose(choice, one, 0, tolerance).any()
    ]
    if len(chosen) == len(structures):
        return levels > (min(structures, default=1) / 2 if is_soft else 0), structures
    mask = np.zeros(levels.shape, bool)
    for value in chosen:
        mask |= (levels >= value - tolerance) & (levels <= value + tolerance)
    return mask, structures


def several_structures(subject: str, values: set[int]) -> InputError:
    return InputError(
        f"{subject} several structures, with the values {listed_values(values)}. Choose with a mask_value "
        f'column, or in Python mask_value={min(values)}; several values, or "all", are merged'
    )


def listed_values(values: Iterable[int]) -> str:
    ordered = sorted(values)
    return ", ".join(map(str, ordered[:_MAX_CLASS_LEVELS])) + (", ..." if ordered[_MAX_CLASS_LEVELS:] else "")


def _structures(levels: np.ndarray, is_lossy: bool) -> tuple[set[int], bool]:
    """Each structure's value, and whether there are soft edges too: levels that fill no area."""
    values = np.unique(levels[levels > 0]).astype(float)
    is_exact = not is_lossy and bool((values % 1 == 0).all())
    if is_exact and (len(values) < 2 or values[-1] < 128):
        return set(map(int, values)), False
    if not len(values):
        return set(), False
    centre = levels[..., 1:-1, 1:-1]
    is_flat = centre > 0
    for rows, columns in np.ndindex(3, 3):
        is_flat &= levels[..., rows:, columns:][..., : centre.shape[-2], : centre.shape[-1]] == centre
    flat, counts = np.unique(centre[is_flat], return_counts=True)
    top = max(1, round(values[-1]))
    if not is_exact or len(values) > _MAX_CLASS_LEVELS:
        # A blur or a JPEG leaves small flat patches too, most of all next to black and to white.
        flat = flat[
            (flat > 0.1 * top) & (flat < 0.9 * top) & (flat % 1 == 0) & (counts > 0.01 * counts.sum())
        ]
    structures = {*map(int, flat), top}
    return structures, len(structures) < len(values) or not is_exact
