"""Labelled frames as the audit's fine stage sees them, and the scores that frames take from their points."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.errors import InputError
from tfsono.zoo.audit.stages import AuditStages
from tfsono.zoo.core.frames import batches

EDGE_SHARE = 0.1  # a point this share of a box's longer side outside it is at its edge
_CLEAR_SHARE = 0.75  # and one this far outside sees little of the region
_ROWS_AT_ONCE = 2048

Example = tuple[np.ndarray, np.ndarray]  # a frame, and its (n, 4) xyxy boxes


def near_boxes(points: np.ndarray, boxes: np.ndarray, share: float = EDGE_SHARE) -> np.ndarray:
    """Which `(n, 2)` points lie in some box, widened by `share` of its longer side."""
    margins = share * (boxes[:, 2:] - boxes[:, :2]).max(axis=1, keepdims=True)
    inside = (points[:, None] >= boxes[:, :2] - margins) & (points[:, None] <= boxes[:, 2:] + margins)
    return inside.all(axis=2).any(axis=1)


def in_chunks(layer: Any, rows: np.ndarray) -> np.ndarray:
    return np.concatenate([layer(chunk) for chunk in np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1)])


def on_canvas(model: AuditStages, examples: Iterable[tuple[Any, Any]]) -> list[Example]:
    """The examples at the model's working size."""
    fit = tf.function(model.canvas, [model.input_signature()], autograph=False)
    placed = []
    for index, (image, given) in enumerate(examples):
        boxes = np.asarray(given, np.float32).reshape(-1, 4)
        if not (np.isfinite(boxes).all() and (boxes[:, 2:] > boxes[:, :2]).all()):
            raise InputError(f"frame {index} has a box with no area; boxes are (x0, y0, x1, y1)")
        canvas, placement = fit(next(batches([image], 1, "uint8")))
        placed.append((np.rint(canvas[0]).astype(np.uint8), placement.to_canvas(boxes[None]).numpy()[0]))
    return placed


@dataclass(frozen=True)
class PointSet:
    """Every point of interest of some frames, frame by frame."""

    features: np.ndarray
    points: np.ndarray
    frame: np.ndarray
    inside: np.ndarray  # in a box or at its edge
    clear: np.ndarray  # well away from every box
    has_region: np.ndarray  # for each frame

    @classmethod
    def of(cls, model: AuditStages, placed: Sequence[Example]) -> "PointSet":
        spec = tf.TensorSpec([1, *placed[0][0].shape], tf.uint8)
        rough = tf.function(
            lambda canvas: model.rough_stage(tf.cast(canvas, tf.float32)), [spec], autograph=False
        )
        parts = []
        for index, (canvas, boxes) in enumerate(placed):
            outputs = {key: value.numpy()[0] for key, value in rough(canvas[None]).items()}
            features, points = (outputs[key][outputs["found"]] for key in ("features", "points"))
            labels = near_boxes(points, boxes), ~near_boxes(points, boxes, _CLEAR_SHARE)
            parts.append((features, points, np.full(len(points), index), *labels, [len(boxes) > 0]))
        return cls(*(np.concatenate(part) for part in zip(*parts, strict=True)))

    def neighbours(self, model: AuditStages, scores: np.ndarray) -> np.ndarray:
        """What each point's neighbours in its frame score, `(points, sets)`."""
        specs = [tf.TensorSpec([None, scores.shape[1]]), tf.TensorSpec([None, 2])]
        mean = tf.function(
            lambda own, points: model.neighbours(own[None], points[None], tf.ones_like(own[None, :, 0]))[0],
            specs,
            autograph=False,
        )
        cuts = np.flatnonzero(np.diff(self.frame)) + 1
        return np.concatenate(list(map(mean, np.split(scores, cuts), np.split(self.points, cuts))))

    def fused_scores(self, model: AuditStages) -> np.ndarray:
        """Each point's final score, `(points, 1)`."""
        if not len(self.features):
            return np.zeros((0, 1), np.float32)
        scores = in_chunks(model.set_scores, self.features)
        return model.best_point.fuse(scores, self.neighbours(model, scores)).numpy()[:, None]

    def best(self, scores: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Each frame's highest `(points, variants)` score among some points; 0 where it has none."""
        frames, starts = np.unique(self.frame[among], return_index=True)
        best = np.zeros((len(self.has_region), scores.shape[1]), np.float32)
        best[frames] = np.maximum.reduceat(scores[among], starts)
        return best

    def trials(self, scores: np.ndarray, frames: Any = True) -> tuple[np.ndarray, np.ndarray]:
        """The best scores in the regions, and the best scores away from them, `(frames, variants)` each.

        Every frame stands for a negative once its region is set aside, so the labels need have none.
        """
        wanted = np.broadcast_to(frames, self.has_region.shape)
        return self.best(scores, self.inside)[self.has_region & wanted], self.best(scores, self.clear)[wanted]


def best_gm(positives: np.ndarray, negatives: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column of scores: the highest sqrt(sensitivity * specificity), and a cut-off that gives it."""
    scores = np.vstack([positives, negatives])
    order = np.argsort(scores, axis=0, kind="stable")
    ordered, is_positive = np.take_along_axis(scores, order, axis=0), order < len(positives)
    sensitivity = 1 - np.cumsum(is_positive, axis=0) / len(positives)
    specificity = np.cumsum(~is_positive, axis=0) / len(negatives)
    gm = np.sqrt(sensitivity * specificity)[:-1] * (np.diff(ordered, axis=0) > 0)  # a cut-off splits no tie
    row, columns = gm.argmax(axis=0), np.arange(scores.shape[1])
    return gm[row, columns], (ordered[row, columns] + ordered[row + 1, columns]) / 2
