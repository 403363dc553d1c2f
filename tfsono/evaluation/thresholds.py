"""Choosing the confidence from which each structure counts as found."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit, softmax

from tfsono.anatomy import (
    BRAIN_PLANES,
    DEFAULT_PASS_MARK,
    PLANES,
    REQUIRED_STRUCTURES,
    STANDARD_PLANE,
    STRUCTURES,
)
from tfsono.evaluation.agreement import agreement

_CANDIDATES = np.arange(5, 96) / 100
_SOFTNESS = 0.3  # in logits. Frames near a threshold count in part, so that no single frame places it
_ROUNDS = 3
_ODDS = 2 ** np.arange(-2, 2.01, 0.25)
_PRECISION_FIRST = 0.5  # the beta of an F-score: a wrong pass costs more than a needless repeat
_AS_GOOD = 0.02  # of kappa or F1: well inside the noise of a few hundred frames


def _found(confidence: np.ndarray, thresholds: np.ndarray | float) -> np.ndarray:
    return expit((logit(confidence) - logit(thresholds)) / _SOFTNESS)


def fit_to_presence(confidence: np.ndarray, present: np.ndarray, current: np.ndarray) -> np.ndarray:
    """Each class's threshold at which "found" agrees with "labelled"; both `(frames, classes)`.

    Of those that are about as good it takes the lowest: a good frame fails on any one missed structure.
    """

    def fit(label: int) -> float:
        found = [_found(confidence[:, label], threshold) for threshold in _CANDIDATES]
        kappas = np.array([agreement(present[:, label], answers)["kappa"] for answers in found])
        return _CANDIDATES[np.argmax(kappas >= kappas.max() - _AS_GOOD)]

    is_telling = [column.any() and not column.all() for column in present.T]
    return np.array([fit(label) if is_telling[label] else old for label, old in enumerate(current)])


def fit_standard_plane_odds(
    probabilities: np.ndarray, planes: np.ndarray, has_structures: np.ndarray
) -> float:
    """The mildest factor on the transthalamic plane's odds among those with about the best sum of two scores.

    One is the macro F1 of the brain planes. The other is the F0.5 of that plane among the frames that show
    its structures, where the plane decides the verdict. Frames near a tie count in part.
    """
    truth = np.eye(len(PLANES))[planes]
    if not truth[:, BRAIN_PLANES].any(axis=0).all():
        return 1.0

    def merit(odds: float) -> float:
        logits = np.log(probabilities + 1e-9) + np.log(odds) * np.eye(len(PLANES))[STANDARD_PLANE]
        answers = softmax(logits / _SOFTNESS, axis=1)
        f1 = _f_scores(truth, answers, 1.0)[list(BRAIN_PLANES)].mean()
        return (
            f1 + _f_scores(truth[has_structures], answers[has_structures], _PRECISION_FIRST)[STANDARD_PLANE]
        )

    merits = np.array([merit(odds) for odds in _ODDS])
    good = _ODDS[merits >= merits.max() - _AS_GOOD]
    return round(float(good[np.abs(np.log(good)).argmin()]), 3)


def _f_scores(truth: np.ndarray, answers: np.ndarray, beta: float) -> np.ndarray:
    return (1 + beta**2) * (truth * answers).sum(axis=0) / ((beta**2 * truth + answers).sum(axis=0) + 1e-9)


def fit_to_verdicts(
    confidence: np.ndarray,
    otherwise_standard: np.ndarray,
    passed: np.ndarray,
    classes: Sequence[str],
    current: np.ndarray,
    pass_mark: int = DEFAULT_PASS_MARK,
) -> np.ndarray:
    """The thresholds at which the verdict agrees best with a user's own, moved one structure at a time."""
    optional = [classes.index(name) for name in STRUCTURES if name not in REQUIRED_STRUCTURES]
    required = [classes.index(name) for name in REQUIRED_STRUCTURES]
    # The `needed`-th most surely found of the optional structures is the one that reaches the pass mark.
    needed = pass_mark - len(required)
    thresholds = np.array(current, float)

    def kappa_with(label: int, threshold: float) -> float:
        found = _found(confidence, np.where(np.arange(len(classes)) == label, threshold, thresholds))
        weakest = found[:, required].min(axis=1)
        if needed > 0:
            weakest = np.minimum(weakest, np.sort(found[:, optional])[:, -needed])
        return agreement(passed, otherwise_standard * weakest)["kappa"]

    for label in (required + optional) * _ROUNDS:
        kappas = np.nan_to_num([kappa_with(label, candidate) for candidate in _CANDIDATES])
        # The slight pull leaves a threshold alone when the verdicts say nothing about it.
        thresholds[label] = _CANDIDATES[np.argmax(kappas - 1e-3 * np.abs(_CANDIDATES - thresholds[label]))]
    return thresholds
