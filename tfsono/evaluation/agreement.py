"""How well answers agree with the truth."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import f1_score

from tfsono.anatomy import BRAIN_PLANES


def agreement(truth: ArrayLike, answers: ArrayLike) -> dict[str, float]:
    """Sensitivity, specificity and Cohen's kappa; NaN where the truth leaves one undefined.

    An answer between 0 and 1 counts as that share of a yes.
    """
    is_true, yes = np.asarray(truth, bool), np.asarray(answers, float)
    hits, false_alarms = yes[is_true].sum(), yes[~is_true].sum()
    positives, negatives = is_true.sum(), (~is_true).sum()
    misses, rejections = positives - hits, negatives - false_alarms
    chance = (hits + false_alarms) * negatives + (misses + rejections) * positives
    with np.errstate(invalid="ignore"):
        return {
            "frames": len(yes),
            "positives": int(positives),
            "sensitivity": hits / positives,
            "specificity": rejections / negatives,
            "kappa": 2 * (hits * rejections - misses * false_alarms) / chance,
        }


def plane_f1(truth: ArrayLike, answers: ArrayLike) -> float:
    """Macro F1 over the three brain planes. Calling one of them "other" is a miss."""
    return f1_score(truth, answers, labels=BRAIN_PLANES, average="macro", zero_division=0)
