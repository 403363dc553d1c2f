"""How well masks overlap."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np


def dice(found: Iterable[np.ndarray], wanted: Iterable[np.ndarray]) -> float:
    """Dice over these slices taken together, as a volume's is. NaN where both are empty: a miss scores 0."""
    shared = total = 0
    for one, other in zip(found, wanted, strict=True):
        shared += int(np.count_nonzero(np.logical_and(one, other)))
        total += int(np.count_nonzero(one) + np.count_nonzero(other))
    return 2 * shared / total if total else np.nan


def dice_summary(
    found: Sequence[np.ndarray], wanted: Sequence[np.ndarray], cases: Sequence[Hashable]
) -> dict[str, float]:
    """Dice for each case, such as a volume, and then its mean, spread and worst, with the number of cases."""
    rows: dict[Hashable, list[int]] = {}
    for row, case in enumerate(cases):
        rows.setdefault(case, []).append(row)
    scores = np.array([dice((found[i] for i in case), (wanted[i] for i in case)) for case in rows.values()])
    scores = scores[~np.isnan(scores)]
    if not len(scores):
        return {"mean": np.nan, "sd": np.nan, "worst": np.nan, "n": 0}
    spread = scores.std(ddof=1) if len(scores) > 1 else np.nan
    return {"mean": scores.mean(), "sd": spread, "worst": scores.min(), "n": len(scores)}
