"""ROC figures for a score that rises with the positive class, and the cut-off on it."""

from collections.abc import Hashable, Sequence

import numpy as np
from sklearn.metrics import roc_auc_score

from tfsono.anatomy import SLICE_LABELS
from tfsono.evaluation.agreement import agreement
from tfsono.evaluation.intervals import bootstrap_interval


def auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """The area under the ROC curve, with ties counted as a half; NaN without both classes."""
    return roc_auc_score(truth, scores) if truth.any() and not truth.all() else np.nan


def youden_cutoff(truth: np.ndarray, scores: np.ndarray) -> float:
    """The cut-off, for `score > cutoff`, with the most sensitivity plus specificity; NaN with one class.

    It lies midway between two scores, in the widest such gap, so that it has room on both sides.
    """
    levels = np.unique(scores)
    if truth.all() or not truth.any():
        return np.nan
    if len(levels) == 1:
        return float(levels[0])
    passed = [np.searchsorted(np.sort(scores[side]), levels[:-1], "right") for side in (~truth, truth)]
    youden = passed[0] * truth.sum() - passed[1] * (~truth).sum()  # in whole numbers, so that ties are exact
    best = np.argmax(np.where(youden == youden.max(), np.diff(levels), 0))
    return float(levels[best : best + 2].mean())


def roc_curve(truth: np.ndarray, scores: np.ndarray) -> dict[str, np.ndarray]:
    """The rates for `score > cutoff`, as the cut-off falls from the highest score to below the lowest."""
    cutoffs = np.append(np.unique(scores)[::-1], -np.inf)
    return {
        name: 1 - np.searchsorted(np.sort(scores[side]), cutoffs, "right") / side.sum()
        for name, side in (("false_positive_rate", ~truth), ("sensitivity", truth))
    }


def confusion(truth: np.ndarray, answers: np.ndarray) -> dict[str, dict[str, int]]:
    """The number of slices with each label, by their verdict."""
    return {
        label: {
            verdict: int(np.sum((truth == row) & (answers == column)))
            for column, verdict in enumerate(SLICE_LABELS)
        }
        for row, label in enumerate(SLICE_LABELS)
    }


def rates(truth: np.ndarray, answers: np.ndarray) -> dict[str, float]:
    """Sensitivity, specificity, predictive values and accuracy; NaN where one is undefined."""
    forward, backward = agreement(truth, answers), agreement(answers, truth)
    return {
        "sensitivity": forward["sensitivity"],
        "specificity": forward["specificity"],
        "ppv": backward["sensitivity"],
        "npv": backward["specificity"],
        "accuracy": np.mean(truth == answers),
    }


def cross_validated_answers(
    truth: np.ndarray, scores: np.ndarray, groups: Sequence[Hashable]
) -> np.ndarray | None:
    """Each group's answers at the cut-off that the other groups give; None if they cannot give one."""
    answers = np.zeros(len(truth), bool)
    for group in set(groups):
        own = np.array([other == group for other in groups])
        if np.isnan(cutoff := youden_cutoff(truth[~own], scores[~own])):
            return None
        answers[own] = scores[own] > cutoff
    return answers


def roc_figures(
    truth: np.ndarray, scores: np.ndarray, patients: Sequence[Hashable], cutoff: float
) -> dict[str, object]:
    """AUC with a 95% interval by patient, the rates at three cut-offs, and the counts at the first."""
    area = bootstrap_interval(lambda rows: auc(truth[rows], scores[rows]), patients)
    best = youden_cutoff(truth, scores)
    table = {"the model's": {"cutoff": cutoff, **rates(truth, scores > cutoff)}}
    if not np.isnan(best):
        table["Youden's here"] = {"cutoff": best, **rates(truth, scores > best)}
    if (answers := cross_validated_answers(truth, scores, patients)) is not None:
        table["cross-validated"] = {"cutoff": np.nan, **rates(truth, answers)}
    return {
        "slices": len(truth),
        "non_diagnostic": int(truth.sum()),
        "patients": len(set(patients)),
        "auc": area.value,
        "auc_interval": [area.low, area.high],
        "cutoffs": table,
        "confusion": confusion(truth, scores > cutoff),
        **({"roc_curve": roc_curve(truth, scores)} if truth.any() and not truth.all() else {}),
    }
