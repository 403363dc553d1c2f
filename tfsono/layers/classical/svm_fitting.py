"""The scikit-learn side of the `SVM` layer."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from tfsono.layers.classical.folds import held_out_folds

CALIBRATION_FOLDS = 3
_MAX_GRAM_ROWS = 12_000  # 1.2 GB. One shared kernel matrix is many times faster than libsvm's own kernel.
_NEVER = (0.0, -100.0)  # the sigmoid of a class with no rows
_UNCALIBRATED = (2.0, 0.0)  # where too few rows allow no held-out scores: 0.88 at the margin


class MachineSettings(NamedTuple):
    """See `SVM`."""

    classes: int
    kernel: str
    cost: float
    gamma: float
    balanced: bool
    max_support: int


class Machines(NamedTuple):
    support: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray
    sigmoids: np.ndarray
    held_out_scores: np.ndarray


def fit_machines(settings: MachineSettings, rows: np.ndarray, labels: np.ndarray, groups: Any) -> Machines:
    """One machine and one sigmoid a class."""
    weights = compute_sample_weight("balanced" if settings.balanced else None, labels)

    def kernel(some: np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
        return pairwise_kernels(some, others, settings.kernel, filter_params=True, gamma=settings.gamma)

    gram = kernel(rows) if len(rows) <= _MAX_GRAM_ROWS else None

    def fit(used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Dual coefficients `(rows, classes)` and intercepts, from the `used` rows."""
        duals, intercepts = np.zeros((len(rows), settings.classes)), np.full(settings.classes, -1.0)
        data = rows[used] if gram is None else gram if len(used) == len(rows) else gram[np.ix_(used, used)]
        present = np.unique(labels[used])
        for index in present[len(present) <= 2 :]:
            machine = SVC(
                C=settings.cost,
                kernel=settings.kernel if gram is None else "precomputed",
                gamma=settings.gamma,
            )
            machine.fit(data, labels[used] == index, weights[used])
            duals[used[machine.support_], index] = machine.dual_coef_[0]
            intercepts[index] = machine.intercept_[0]
        if len(present) == 2:  # the two machines are each other's negative
            duals[:, present[0]], intercepts[present[0]] = -duals[:, present[1]], -intercepts[present[1]]
        return duals, intercepts

    def margins(some: np.ndarray, duals: np.ndarray) -> np.ndarray:
        support = duals.any(axis=1)
        chunks = np.array_split(some, len(some) // 2048 + 1)
        if not support.any():
            return np.zeros((len(some), settings.classes))
        return np.vstack([kernel(chunk, rows[support]) @ duals[support] for chunk in chunks])

    folds = held_out_folds(labels, groups, CALIBRATION_FOLDS)
    held_out = np.zeros((len(rows), settings.classes))
    for fold in np.unique(folds) if folds.any() else ():
        duals, intercepts = fit(np.flatnonzero(folds != fold))
        held_out[folds == fold] = margins(rows[folds == fold], duals) + intercepts
    sigmoids = [
        _sigmoid(held_out[:, index], labels == index, folds, weights) for index in range(settings.classes)
    ]

    duals, intercepts = fit(np.arange(len(rows)))
    kept = np.argsort(-np.abs(duals).sum(axis=1), kind="stable")[: np.count_nonzero(duals.any(axis=1))]
    if settings.kernel == "linear":
        coefficients = rows.T @ duals
    elif len(kept) <= settings.max_support:
        coefficients = duals[kept]
    else:  # the projection, in the kernel's space, of each machine on the vectors that stay
        kept = kept[: settings.max_support]
        ridge = 1e-3 * np.eye(len(kept))  # keeps the coefficients small enough for float16
        coefficients = solve(kernel(rows[kept]) + ridge, margins(rows[kept], duals), assume_a="pos")
    return Machines(rows[kept], coefficients, intercepts, np.transpose(sigmoids), held_out)


def _sigmoid(
    scores: np.ndarray, is_class: np.ndarray, folds: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """Platt's slope and offset, with his softened targets, which keep separable scores from diverging."""
    if not is_class.any():
        return _NEVER
    if min(len(np.unique(folds[side])) for side in (is_class, ~is_class)) < 2:
        return _UNCALIBRATED
    positives, negatives = weights[is_class].sum(), weights[~is_class].sum()
    targets = np.where(is_class, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    fit = LogisticRegression(C=1e6, tol=1e-6).fit(
        np.tile(scores, 2)[:, None],
        np.repeat([1, 0], len(scores)),
        np.concatenate([weights * targets, weights * (1 - targets)]),
    )
    # Held-out scores of very few rows can run the wrong way by chance, which must not turn the machine round.
    return (fit.coef_[0, 0], fit.intercept_[0]) if fit.coef_[0, 0] > 0 else _UNCALIBRATED
