"""Choosing the confidence from which each structure counts as found."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from tfsono.anatomy import DEFAULT_PASS_MARK, REQUIRED_STRUCTURES, STANDARD_PLANE, STRUCTURES
from tfsono.evaluation.agreement import agreement

_CANDIDATES = np.arange(5, 96) / 100
_SOFTNESS = 0.3  # in logits. Frames near a threshold count in part, so that no single frame places it
_ROUNDS = 3
_ODDS = 2 ** np.arange(-2, 2.01, 0.25)
_PRECISION_FIRST = 0.5  # the beta of an F-score: a wrong pass costs more than a needless repeat
_AS_GOOD = 0.01  # of kappa: well inside the noise of a few hundred frames


def _found(confidence: np.ndarray, thresholds: np.ndarray | float) -> np.ndarray:
    return expit((logit(confidence) - logit(thresholds)) / _SOFTNESS)


def fit_to_presence(
    confidence: np.ndarray, present: np.ndarray, current: np.ndarray, as_good: float = _AS_GOOD
) -> np.ndarray:
    """Each class's threshold at which "found" agrees with "labelled"; both `(frames, classes)`.

    Of those that are about as good it takes the lowest: a good frame fails on any one missed structure.
    """

    def fit(label: int) -> float:
        found = [_found(confidence[:, label], threshold) for threshold in _CANDIDATES]
        kappas = np.array([agreement(present[:, label], answers)["kappa"] for answers in found])
        return _CANDIDATES[np.argmax(kappas >= kappas.max() - as_good)]

    is_telling = [column.any() and not column.all() for column in present.T]
    return np.array([fit(label) if is_telling[label] else old for label, old in enumerate(current)])


def fit_standard_plane_odds(probabilities: np.ndarray, planes: np.ndarray) -> float:
    """The factor on the transthalamic plane's odds that tells it best from the others, by the F0.5 score.

    It is for frames that show the structures, where the plane decides the verdict.
    """
    probabilities, is_standard = probabilities[planes >= 0], planes[planes >= 0] == STANDARD_PLANE
    if is_standard.all() or not is_standard.any():
        return 1.0
    own, rival = (
        probabilities[:, STANDARD_PLANE],
        np.delete(probabilities, STANDARD_PLANE, axis=1).max(axis=1),
    )
    passes = _found(own / (own + rival), 1 / (1 + _ODDS[:, None]))
    scores = passes @ is_standard / (_PRECISION_FIRST**2 * is_standard.sum() + passes.sum(axis=1))
    return round(float(_ODDS[np.argmax(scores)]), 3)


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
