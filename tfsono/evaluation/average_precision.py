"""Average precision of boxes by COCO's rules, equal to pycocotools, in NumPy.

matches = match_detections(truths, detections, num_classes=5)
matches.ap50()                      # one figure a class; NaN for a class with no true box
matches.mean_ap50()
matches.resample(image_indices)     # for a bootstrap: nothing is matched again
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tfsono.errors import InputError

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALL_LEVELS = np.linspace(0, 1, 101)


class Truth(NamedTuple):
    """One image's true xyxy boxes and class indices (-1 is padding). Crowd boxes are ignored."""

    boxes: ArrayLike
    labels: ArrayLike
    crowd: ArrayLike | None = None


class Detections(NamedTuple):
    """One image's detected xyxy boxes, class indices (-1 is padding) and confidences."""

    boxes: ArrayLike
    labels: ArrayLike
    confidence: ArrayLike


class Curve(NamedTuple):
    """Precision and recall at IoU 0.5 when detections are kept down to each confidence, highest first."""

    confidence: np.ndarray
    precision: np.ndarray
    recall: np.ndarray


class _ClassMatches(NamedTuple):
    """One class's detections over all images, most confident first."""

    image: np.ndarray
    confidence: np.ndarray
    hit: np.ndarray  # (IoU thresholds, detections). One on a crowd box is neither a hit nor a false alarm.
    false_alarm: np.ndarray


@dataclass(frozen=True, eq=False)
class Matches:
    """Which detections found a true box. Every figure is NaN for a class with no true box."""

    _classes: tuple[_ClassMatches, ...]
    _truths_by_image: np.ndarray
    _image_weights: np.ndarray

    @property
    def truth_counts(self) -> np.ndarray:
        """The number of true boxes of each class."""
        return self._image_weights @ self._truths_by_image

    def resample(self, image_indices: ArrayLike) -> "Matches":
        """The matches of these images alone; an image listed twice counts twice."""
        weights = np.bincount(np.asarray(image_indices, int), minlength=len(self._image_weights))
        return replace(self, _image_weights=weights)

    def ap50(self) -> np.ndarray:
        """Each class's average precision at IoU 0.5."""
        return np.array([self._average_precision(label, 0) for label in range(len(self._classes))])

    def ap50_95(self) -> np.ndarray:
        """Each class's average precision, averaged over IoU 0.5, 0.55, ... 0.95."""
        levels, labels = range(len(IOU_THRESHOLDS)), range(len(self._classes))
        return np.mean(
            [[self._average_precision(label, level) for label in labels] for level in levels], axis=0
        )

    def mean_ap50(self) -> float:
        """The mean of `ap50` over the classes that have true boxes."""
        return self._mean_over_classes(self.ap50())

    def mean_ap50_95(self) -> float:
        """The mean of `ap50_95` over the classes that have true boxes."""
        return self._mean_over_classes(self.ap50_95())

    def curve(self, label: int) -> Curve:
        """One class's precision-recall curve, with one point for each distinct confidence."""
        points = self._running_curve(label, 0)
        last_of_tie = np.diff(points.confidence, append=-np.inf) != 0
        return Curve(*(values[last_of_tie] for values in points))

    def precision_recall(self, thresholds: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Each class's precision and recall at IoU 0.5, keeping detections at or above its threshold.

        Precision is NaN where nothing is kept.
        """
        precision, recall = np.full(len(self._classes), np.nan), np.where(self.truth_counts, 0, np.nan)
        for label, threshold in enumerate(np.broadcast_to(thresholds, len(self._classes))):
            points = self._running_curve(label, 0)
            if kept := np.count_nonzero(points.confidence >= threshold):
                precision[label], recall[label] = points.precision[kept - 1], points.recall[kept - 1]
        return precision, recall

    def _mean_over_classes(self, values: np.ndarray) -> float:
        present = self.truth_counts > 0
        return float(values[present].mean()) if present.any() else float("nan")

    def _running_curve(self, label: int, iou_level: int) -> Curve:
        found = self._classes[label]
        weights = self._image_weights[found.image] * (found.hit[iou_level] | found.false_alarm[iou_level])
        counted = weights > 0
        hits = np.cumsum((weights * found.hit[iou_level])[counted])
        recall = hits / (self.truth_counts[label] or np.nan)
        return Curve(found.confidence[counted], hits / np.cumsum(weights[counted]), recall)

    def _average_precision(self, label: int, iou_level: int) -> float:
        if not self.truth_counts[label]:
            return np.nan
        points = self._running_curve(label, iou_level)
        best_from_here_on = np.maximum.accumulate(np.append(points.precision, 0)[::-1])[::-1]
        return best_from_here_on[np.searchsorted(points.recall, RECALL_LEVELS)].mean()


def match_detections(
    truths: Sequence[Truth],
    detections: Sequence[Detections],
    num_classes: int,
    *,
    max_detections: int = 100,
) -> Matches:
    """Match each image's detections to its true boxes, at all ten IoU thresholds.

    Args:
        truths: One for each image.
        detections: One for each image, in the same order.
        num_classes: Labels run from 0 to this, less one.
        max_detections: How many of the most confident detections count, for each image and class.
    """
    if len(truths) != len(detections):
        raise InputError(f"{len(truths)} images have truths but {len(detections)} have detections")
    no_outcomes = np.zeros((len(IOU_THRESHOLDS), 0), bool)
    parts = [
        [_ClassMatches(np.zeros(0, int), np.zeros(0), no_outcomes, no_outcomes)] for _ in range(num_classes)
    ]
    truths_by_image = np.zeros((len(truths), num_classes), int)
    for image, (truth, found) in enumerate(zip(truths, detections, strict=True)):
        true_boxes, true_labels = _as_arrays(truth, num_classes, image)
        boxes, labels = _as_arrays(found, num_classes, image)
        confidence = np.asarray(found.confidence, float)
        crowd = np.zeros(len(true_labels), bool) if truth.crowd is None else np.asarray(truth.crowd, bool)
        truths_by_image[image] = np.bincount(true_labels[~crowd & (true_labels >= 0)], minlength=num_classes)
        overlaps = _overlaps(boxes, true_boxes, crowd)
        by_confidence = np.argsort(-confidence, kind="stable")
        for label in np.unique(labels[labels >= 0]):
            rows, columns = (
                by_confidence[labels[by_confidence] == label][:max_detections],
                true_labels == label,
            )
            hit, matched = _match_greedily(overlaps[rows][:, columns], crowd[columns])
            outcome = _ClassMatches(np.full(len(rows), image), confidence[rows], hit, ~matched)
            parts[label].append(outcome)
    return Matches(tuple(map(_merge, parts)), truths_by_image, np.ones(len(truths), int))


def _as_arrays(boxed: Truth | Detections, num_classes: int, image: int) -> tuple[np.ndarray, np.ndarray]:
    boxes, labels = np.asarray(boxed.boxes, float).reshape(-1, 4), np.asarray(boxed.labels, int)
    if labels.shape != (len(boxes),) or (labels >= num_classes).any():
        raise InputError(
            f"image {image}: give one label below {num_classes} for each of its {len(boxes)} boxes"
        )
    return boxes, labels


def _areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)


def _overlaps(boxes: np.ndarray, true_boxes: np.ndarray, crowd: np.ndarray) -> np.ndarray:
    """IoU of each detection with each true box; with a crowd box, the share of the detection inside it."""
    sides = np.minimum(boxes[:, None, 2:], true_boxes[:, 2:]) - np.maximum(
        boxes[:, None, :2], true_boxes[:, :2]
    )
    shared = np.maximum(sides, 0).prod(axis=2)
    own = _areas(boxes)[:, None]
    union = np.where(crowd, own, own + _areas(true_boxes) - shared)
    return np.divide(shared, union, out=np.zeros_like(shared), where=shared > 0)


def _match_greedily(overlaps: np.ndarray, crowd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each IoU threshold and detection: whether it took a box that counts, and whether it took any."""
    hit = np.zeros((len(IOU_THRESHOLDS), len(overlaps)), bool)
    matched = np.zeros_like(hit)
    taken = np.zeros((len(IOU_THRESHOLDS), len(crowd)), bool)
    for row in np.flatnonzero((overlaps >= IOU_THRESHOLDS[0]).any(axis=1)):
        candidates = (overlaps[row] >= IOU_THRESHOLDS[:, None]) & (crowd | ~taken)
        hit[:, row], matched[:, row] = (candidates & ~crowd).any(axis=1), candidates.any(axis=1)
        candidates &= ~(crowd & hit[:, row, None])
        # Of true boxes with equal overlap, pycocotools takes the last.
        best = len(crowd) - 1 - (candidates * overlaps[row])[:, ::-1].argmax(axis=1)
        taken[matched[:, row], best[matched[:, row]]] = True
    return hit, matched


def _merge(parts: list[_ClassMatches]) -> _ClassMatches:
    joined = _ClassMatches(*(np.concatenate(values, axis=-1) for values in zip(*parts, strict=True)))
    order = np.argsort(-joined.confidence, kind="stable")
    return _ClassMatches(*(values[..., order] for values in joined))
