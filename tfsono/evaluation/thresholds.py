"""Choosing the confidence from which each structure counts as found."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.special import expit, logit

from tfsono.anatomy import DEFAULT_PASS_MARK, REQUIRED_STRUCTURES, STRUCTURES
from tfsono.evaluation.agreement import agreement

_CANDIDATES = np.arange(0.05, 0.96, 0.01)
_SOFTNESS = 0.3  # in logits. Frames near a threshold count in part, so that no single frame places it
_ROUNDS = 3


def _found(confidence: np.ndarray, thresholds: np.ndarray | float) -> np.ndarray:
    return expit((logit(confidence) - logit(thresholds)) / _SOFTNESS)


def _best_candidate(kappa_at: Callable[[float], float], current: float) -> float:
    kappas = np.nan_to_num([kappa_at(candidate) for candidate in _CANDIDATES])
    # The slight pull leaves a threshold alone when the labels say nothing about it.
    return float(_CANDIDATES[np.argmax(kappas - 1e-3 * np.abs(_CANDIDATES - current))])


def fit_to_presence(confidence: np.ndarray, present: np.ndarray, current: np.ndarray) -> np.ndarray:
    """Each class's threshold at which "found" best agrees with "labelled"; both `(frames, classes)`."""

    def fit(label: int) -> float:
        return _best_candidate(
            lambda threshold: agreement(present[:, label], _found(confidence[:, label], threshold))["kappa"],
            current[label],
        )

    return np.array(
        [fit(label) if present[:, label].any() else current[label] for label in range(len(current))]
    )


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
        thresholds[label] = _best_candidate(partial(kappa_with, label), thresholds[label])
    return thresholds
