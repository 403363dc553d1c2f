"""Fitting the audit: the rough stage's two estimates, a classifier for each set, the fusion, the cut-off."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from tfsono.errors import InputError
from tfsono.layers.audit.point_expert import CANDIDATES, KINDS
from tfsono.layers.classical.folds import held_out_folds
from tfsono.zoo.audit.points import Example, PointSet, best_gm, in_chunks, on_canvas
from tfsono.zoo.audit.stages import AuditStages

FOLDS = 5
_SUPPORT_SHARES = (0.0, 0.2, 0.4, 0.6)
_SPECKLE_FRAMES = 40
_SCORES_AT_ONCE = 2**23


def fit_audit(model: AuditStages, examples: Iterable[tuple[Any, Any]], groups: Any = None) -> float:
    """Fit every weight of `model`, and return the GM of held-out frames."""
    placed, settings = on_canvas(model, examples), model.settings
    has_region = np.array([len(boxes) > 0 for _, boxes in placed], int)
    if has_region.sum() < 2:
        raise InputError(f"the audit needs a box in at least two frames, and {has_region.sum()} have one")
    folds = held_out_folds(has_region, groups, FOLDS)
    if settings.estimate_speckle:
        model.speckle_filter.adapt(
            canvas[None] for canvas, _ in placed[:: len(placed) // _SPECKLE_FRAMES + 1]
        )
    if settings.estimate_scale:
        model.interest_points.adapt(np.vstack([boxes for _, boxes in placed]))
    if settings.mirror:
        placed, folds = [*placed, *map(_mirrored, placed)], np.tile(folds, 2)
    with threadpool_limits(1):  # hundreds of tiny fits, in which threads would only wait for each other
        return fit_fine_stage(model, PointSet.of(model, placed), folds)


def _mirrored(example: Example) -> Example:
    canvas, boxes = example
    width = canvas.shape[1]
    return canvas[:, ::-1], boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [width, 0, width, 0]


def resampled(inside: np.ndarray, among: np.ndarray, limit: int, rng: np.random.Generator) -> np.ndarray:
    """Training rows: positives twice, and a random half of the negatives, both thinned to fit `limit`."""
    positives, negatives = (rng.permutation(np.flatnonzero(among & side)) for side in (inside, ~inside))
    if not len(positives) or not len(negatives):
        raise InputError(
            "the rough stage found too few points in and out of the boxes to learn from; label more patients"
        )
    positives = np.tile(positives, 2)[: limit // 3]
    return np.concatenate([positives, negatives[: min((len(negatives) + 1) // 2, limit - len(positives))]])


def fit_fine_stage(model: AuditStages, points: PointSet, folds: np.ndarray) -> float:
    """`folds` numbers each frame; one with a negative number is left out."""
    rng = np.random.default_rng(model.settings.seed)
    point_folds, labels = folds[points.frame], points.inside.astype(int)
    used = point_folds >= 0
    held_out_parts = [point_folds == fold for fold in np.unique(point_folds[used])]
    *samples, final_sample = (
        resampled(points.inside, used & ~part, model.settings.max_training_points, rng)
        for part in (*held_out_parts, np.zeros_like(used))
    )
    candidates = CANDIDATES if model.settings.tune_classifiers else CANDIDATES[: len(KINDS)]
    scores = []
    for expert, rows in zip(model.experts, map(np.asarray, model.feature_sets(points.features)), strict=True):
        held_out = np.zeros((len(rows), len(candidates)), np.float32)
        for part, sample in zip(held_out_parts, samples, strict=True):
            expert.adapt_reduction(rows[sample], labels[sample])
            reduced = expert.reduced(rows).numpy()
            for column, candidate in enumerate(candidates):
                classifier = expert.adapt_classifier(reduced[sample], labels[sample], candidate)
                held_out[part, column] = in_chunks(classifier, reduced[part])[:, 1]
        choice = int(best_gm(held_out[used & points.inside], held_out[used & ~points.inside])[0].argmax())
        expert.adapt(rows[final_sample], labels[final_sample], choice)
        scores.append(held_out[:, choice])
    return fit_fusion(model, points, np.transpose(scores), folds >= 0)


def fusion_gm(
    points: PointSet, scores: np.ndarray, weights: np.ndarray, frames: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The GM of these frames, and its cut-off, for each row of fusion `weights`."""
    shares = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    chunks = np.array_split(shares, min(len(shares), len(shares) * len(scores) // _SCORES_AT_ONCE + 1))
    gms, cutoffs = zip(*(best_gm(*points.trials(scores @ chunk.T, frames)) for chunk in chunks), strict=True)
    return np.concatenate(gms), np.concatenate(cutoffs)


def fit_fusion(model: AuditStages, points: PointSet, scores: np.ndarray, frames: np.ndarray) -> float:
    """Search whole weights from 0 to 9, then the neighbours' share, on held-out `(points, sets)` scores."""
    grid = np.array(list(itertools.product(range(10), repeat=scores.shape[1])))
    grid = grid[np.gcd.reduce(grid, axis=1) == 1]  # the others are multiples of these
    weights = grid[[fusion_gm(points, scores, grid, frames)[0].argmax()]]
    neighbours = points.neighbours(model, scores)
    shares: Sequence[float] = _SUPPORT_SHARES if model.settings.neighbour_support else (0.0,)
    trials = np.array(
        [fusion_gm(points, scores + share * (neighbours - scores), weights, frames) for share in shares]
    )[..., 0]
    best = int(trials[:, 0].argmax())
    model.best_point.fusion.assign(weights[0].astype(np.float32))
    model.best_point.support.assign(shares[best])
    model.best_point.threshold.assign(trials[best, 1])
    return float(trials[best, 0])
