"""The audit against labelled frames: the rough stage, the verdicts, the places, and single classifiers."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import mannwhitneyu
from threadpoolctl import threadpool_limits

from tfsono import layers
from tfsono.data.labels import LabelledFrame, box_classes, read_boxes
from tfsono.data.labels.splits import patients_of, select_if_split
from tfsono.data.readers import read_image
from tfsono.data.sector import find_sector
from tfsono.errors import InputError
from tfsono.evaluation.intervals import bootstrap_interval
from tfsono.layers.audit.contours import find_outline
from tfsono.layers.classical.folds import held_out_folds
from tfsono.zoo.audit.fitting import fit_fine_stage, fusion_gm, resampled
from tfsono.zoo.audit.genital_region import GenitalRegion
from tfsono.zoo.audit.points import Example, PointSet, best_gm, in_chunks, near_boxes, on_canvas

VARIANTS = 50
_COMPARISON_POINTS = 900  # 150 classifiers are fitted
_FEWEST_TO_COMPARE = 20  # frames with the region


def examples_of(frames: Sequence[LabelledFrame], class_name: str) -> Iterator[Example]:
    """Each frame's scan, without the screen around it, as `tfsono audit` sees it; and its boxes there."""
    for frame in frames:
        pixels = read_image(frame.image)
        sector = find_sector(pixels)
        wanted = [name.casefold() == class_name.casefold() for name in frame.names]
        yield sector.crop(pixels), frame.boxes[wanted] - sector.box[:2] * 2


def _labelled(model: GenitalRegion, labels: Path, split: str) -> tuple[list[Example], list[str]]:
    """The examples at the model's working size, and their patients."""
    frames = select_if_split(read_boxes(labels), split)
    if not (names := box_classes(frames)):
        raise InputError(f"{labels}: there are no boxes to measure against")
    # A model keeps no name, so of several classes it is measured on the one that it points at most often.
    name = (
        names[0] if len(names) == 1 else max(names, key=lambda name: _hits(model, examples_of(frames, name)))
    )
    return on_canvas(model, examples_of(frames, name)), patients_of(frames)


def _hits(model: GenitalRegion, examples: Iterable[Example]) -> int:
    return sum(
        int(near_boxes(model.predict([scan])["point"], boxes)[0]) for scan, boxes in examples if len(boxes)
    )


def compare_preprocessing(model: GenitalRegion, placed: Sequence[Example]) -> dict[str, dict[str, float]]:
    """The rough stage on the frames that show the region, with and without each step that precedes it."""
    rows: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for canvas, boxes in (example for example in placed if len(example[1])):
        pictures = model.filtered(canvas[None].astype(np.float32))
        variants = {
            "none": pictures["original"],
            "speckle_filter": pictures["filtered"],
            "equalization": model.stretch_equalize(pictures["original"]),
            "both": pictures["stretched"],
        }
        for name, picture in variants.items():
            outline = find_outline(np.rint(picture[0, ..., 0]).astype(np.uint8), model.settings.max_points)
            rows[name].append((len(outline.points), near_boxes(outline.points + 0.5, boxes).sum()))
    counts = {name: np.transpose(pairs) for name, pairs in rows.items()}
    return {
        name: {
            "rough_stage_hits": np.mean(inside > 0),
            "points_a_frame": points.mean(),
            "share_of_points_in_region": inside.sum() / max(points.sum(), 1),
        }
        for name, (points, inside) in counts.items()
    }


def frame_figures(model: GenitalRegion, points: PointSet, patients: Sequence[Any]) -> dict[str, Any]:
    """Rates at the model's threshold, with 95% intervals by patient. A frame with no box is a negative."""
    scores, positive = points.fused_scores(model), points.has_region
    confidence, in_region = (
        points.best(scores, among)[:, 0] for among in (np.ones_like(points.inside), points.inside)
    )
    present = confidence > model.threshold
    reached = np.isin(np.arange(len(positive)), points.frame[points.inside])

    def rates(rows: np.ndarray) -> list[float]:
        def share(hits: np.ndarray, among: np.ndarray) -> float:
            return hits[rows][among[rows]].mean() if among[rows].any() else np.nan

        sensitivity, specificity = share(present, positive), share(~present, ~positive)
        located = share(in_region == confidence, present & positive)
        return [
            share(reached, positive),
            sensitivity,
            specificity,
            np.sqrt(sensitivity * specificity),
            located,
        ]

    names = ("rough_stage_hits", "sensitivity", "specificity", "gm", "located_in_box_or_at_edge")
    bounds = np.transpose(bootstrap_interval(rates, patients)).tolist()
    return {
        "positive_frames": int(positive.sum()),
        "negative_frames": int((~positive).sum()),
        "points_a_frame": len(scores) / len(positive),
        "share_of_points_in_region": points.inside.sum() / max(positive[points.frame].sum(), 1),
        "rates": {
            name: dict(zip(("value", "low", "high"), row, strict=True))
            for name, row in zip(names, bounds, strict=True)
        },
    }


def _single_classifiers() -> dict[str, list[Any]]:
    """`VARIANTS` settings of each."""
    pairs = list(itertools.product(range(5), range(VARIANTS // 5)))
    return {
        "rbf_network": [layers.RBFNetwork(16 + 16 * size, 0.2 * 1.5**width) for size, width in pairs],
        "backprop_network": [
            layers.BackpropNetwork(4 + 4 * size, 0.3 * 1.8**penalty, 30) for size, penalty in pairs
        ],
        "svm": [
            layers.SVM(2, cost=0.3 * 3**cost, gamma=4e-4 * 1.5**gamma, max_support=_COMPARISON_POINTS)
            for cost, gamma in pairs
        ],
    }


def compare_with_single_classifiers(
    model: GenitalRegion, points: PointSet, patients: Sequence[Any]
) -> dict[str, Any]:
    """The source's comparison: 50 GM values for the ensemble and for each classifier on all 245 features.

    All are fitted afresh on half of the patients and scored on the other half, each at its best cut-off.
    The 50 values share their frames, so the Mann-Whitney p speaks of settings, not of other patients.
    """
    rng = np.random.default_rng(model.settings.seed)
    folds = held_out_folds(points.has_region.astype(int), patients, 4)
    tested = folds % 2 == 1
    ensemble = model.copy(max_training_points=_COMPARISON_POINTS)
    fit_fine_stage(ensemble, points, np.where(tested, -1, folds))
    weights = rng.integers(1, 10, (VARIANTS, len(ensemble.experts)))
    gms = {"ensemble": fusion_gm(points, in_chunks(ensemble.set_scores, points.features), weights, tested)[0]}

    is_tested = tested[points.frame]
    sample = resampled(points.inside, ~is_tested, _COMPARISON_POINTS, rng)
    rows = np.hstack(model.feature_sets(points.features))
    rows = (rows - rows[sample].mean(axis=0)) / (rows[sample].std(axis=0) + 1e-6)
    for name, classifiers in _single_classifiers().items():
        scores = np.zeros((len(rows), VARIANTS), np.float32)
        for column, classifier in zip(scores.T, classifiers, strict=True):
            classifier.adapt(rows[sample], points.inside[sample].astype(int))
            column[is_tested] = in_chunks(classifier, rows[is_tested])[:, 1]
        gms[name] = best_gm(*points.trials(scores, tested))[0]
    return {
        name: {
            "mean_gm": values.mean(),
            "sd": values.std(ddof=1),
            "mann_whitney_p": None if name == "ensemble" else mannwhitneyu(gms["ensemble"], values).pvalue,
        }
        for name, values in gms.items()
    }


def evaluate(model: GenitalRegion, labels: Path, split: str) -> dict[str, Any]:
    placed, patients = _labelled(model, labels, split)
    points = PointSet.of(model, placed)
    figures = frame_figures(model, points, patients)
    figures["preprocessing"] = compare_preprocessing(model, placed)
    try:
        if figures["positive_frames"] < _FEWEST_TO_COMPARE:
            raise InputError(f"it needs the region in at least {_FEWEST_TO_COMPARE} frames")
        with threadpool_limits(1):
            return figures | {"comparison": compare_with_single_classifiers(model, points, patients)}
    except InputError as error:
        return figures | {"comparison": f"left out: {error}"}


def refit(model: GenitalRegion, labels: Path, split: str) -> None:
    """Move the threshold to the best GM between these frames with the region and those without."""
    points = PointSet.of(model, _labelled(model, labels, split)[0])
    if points.has_region.all() or not points.has_region.any():
        raise InputError(f"{labels}: a threshold needs frames with the region and frames without")
    confidence = points.best(points.fused_scores(model), np.ones_like(points.inside))
    model.best_point.threshold.assign(
        best_gm(confidence[points.has_region], confidence[~points.has_region])[1][0]
    )
