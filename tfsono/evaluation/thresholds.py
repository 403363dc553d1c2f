"""Choosing the confidence from which each structure counts as found."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from tfsono.anatomy import BRAIN_PLANES, DEFAULT_PASS_MARK, REQUIRED_STRUCTURES, STANDARD_PLANE, STRUCTURES
from tfsono.evaluation.agreement import agreement, plane_f1

_CANDIDATES = np.arange(0.05, 0.96, 0.01)
_SOFTNESS = 0.3  # in logits. Frames near a threshold count in part, so that no single frame places it
_ROUNDS = 3
_ODDS = np.arange(1, 4.01, 0.25)
_AS_GOOD = 0.01  # of kappa or F1: well inside the noise of a few hundred frames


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


def fit_standard_plane_odds(probabilities: np.ndarray, planes: np.ndarray) -> float:
    """The largest factor on the transthalamic plane's odds that keeps macro F1 about as good.

    Clinicians also call "transthalamic" many frames that show the ventricle, so a head that follows the
    majority turns away the most complete frames.
    """
    brain = np.isin(planes, BRAIN_PLANES)
    if len(set(planes[brain])) < len(BRAIN_PLANES):
        return 1.0
    is_standard = np.arange(probabilities.shape[1]) == STANDARD_PLANE
    answers = [(probabilities[brain] * np.where(is_standard, factor, 1)).argmax(axis=1) for factor in _ODDS]
    scores = np.array([plane_f1(planes[brain], answer) for answer in answers])
    return float(_ODDS[scores >= scores.max() - _AS_GOOD].max())


def fit_to_verdicts(
    confidence: np.ndarray,
    right_plane: np.ndarray,
    passed: np.ndarray,
    classes: Sequence[str],
    current: np.ndarray,
) -> np.ndarray:
    """The thresholds at which the verdict agrees best with a user's own, moved one structure at a time."""
    optional = [classes.index(name) for name in STRUCTURES if name not in REQUIRED_STRUCTURES]
    required = [classes.index(name) for name in REQUIRED_STRUCTURES]
    # The `needed`-th most surely found of the optional structures is the one that reaches the pass mark.
    needed = DEFAULT_PASS_MARK - len(required)
    thresholds = np.array(current, float)

    def kappa_with(label: int, threshold: float) -> float:
        found = _found(confidence, np.where(np.arange(len(classes)) == label, threshold, thresholds))
        weakest = np.minimum(found[:, required].min(axis=1), np.sort(found[:, optional])[:, -needed])
        return agreement(passed, right_plane * weakest)["kappa"]

    for label in (required + optional) * _ROUNDS:
        kappas = np.nan_to_num([kappa_with(label, candidate) for candidate in _CANDIDATES])
        # The slight pull leaves a threshold alone when the verdicts say nothing about it.
        thresholds[label] = _CANDIDATES[np.argmax(kappas - 1e-3 * np.abs(_CANDIDATES - thresholds[label]))]
    return thresholds
