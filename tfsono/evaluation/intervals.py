"""Confidence intervals that allow for frames of one patient being alike."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tfsono.errors import InputError


class Interval(NamedTuple):
    """A figure and its bounds: floats, or arrays where the statistic gives an array."""

    value: Any
    low: Any
    high: Any


def bootstrap_interval(
    statistic: Callable[[np.ndarray], ArrayLike],
    groups: Sequence[Hashable | None],
    *,
    resamples: int = 1000,
    level: float = 0.95,
    seed: int = 0,
) -> Interval:
    """A percentile bootstrap that draws whole groups.

        bootstrap_interval(lambda rows: matches.resample(rows).ap50(), [frame.patient for frame in frames])

    Args:
        statistic: The figure, or array of figures, for the given row indices, which may repeat.
            Resamples in which it is NaN are left out.
        groups: Each row's group, such as its patient. A row with None is a group of its own.
        resamples: How many times the groups are drawn.
        level: The share of resamples between the bounds.
        seed: The same seed gives the same bounds.

    Returns:
        The figure on all rows, and its bounds. With one group they are NaN: it shows no spread.
    """
    if len(groups) == 0 or resamples < 1 or not 0 < level < 1:
        raise InputError(
            "a bootstrap needs at least one row, at least one resample, and a level between 0 and 1"
        )
    rows_by_group = defaultdict(list)
    for row, group in enumerate(groups):
        rows_by_group[object() if group is None else group].append(row)
    members = [np.array(rows) for rows in rows_by_group.values()]
    value = np.asarray(statistic(np.arange(len(groups))), float)
    bounds = np.full((2, value.size), np.nan)
    if len(members) > 1:
        rng = np.random.default_rng(seed)
        draws = (rng.integers(len(members), size=len(members)) for _ in range(resamples))
        figures = np.array(
            [np.ravel(statistic(np.concatenate([members[i] for i in draw]))) for draw in draws], float
        )
        defined = ~np.isnan(figures).all(axis=0)
        if defined.any():
            bounds[:, defined] = np.nanquantile(
                figures[:, defined], [(1 - level) / 2, (1 + level) / 2], axis=0
            )
    low, high = bounds.reshape(2, *value.shape)
    return Interval(value, low, high) if value.ndim else Interval(float(value), float(low), float(high))
