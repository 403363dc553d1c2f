"""Dropping detections that no fetal head could hold."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfsono import boxes as box_ops
from tfsono.layers.base import Float32Layer, register

# LS and CP are paired: our labels box the far one, and other users' box both.
_MOST_IN_A_HEAD = {"T": 1, "CSP": 1, "TV": 1, "LS": 2, "CP": 2}
# Distance from the thalami's centre, in their own mean side: the training labels' range, widened.
_DISTANCE_FROM_THALAMI = {"TV": (0.0, 0.45), "CSP": (0.5, 1.4), "LS": (0.75, 2.2), "CP": (0.55, 1.7)}
_SURE = 0.5  # a landmark less confident than this overrules nothing


@register
class AnatomicalPriors(Float32Layer):
    """Sets to 0 the score of detections in impossible layouts. Other classes pass untouched.

    The third ventricle lies between the thalami, and the other structures at known distances from them.
    The cavum lies in front of the thalami and the plexus behind, so the two are on opposite sides. A head
    has one cavum, one third ventricle, one pair of thalami, and two each of the others. A landmark
    overrules only detections that are less confident than itself.

    Args:
        one_per_hemisphere: whether the second sulcus or plexus must lie across the midline from the first.

    Call: boxes `(batch, classes, n, 4)` and scores `(batch, classes, n)`, best first, give scores. In a level
    crop, `midline_y` parts the hemispheres where the thalami are not sure enough to.
    """

    def __init__(self, classes: Sequence[str], one_per_hemisphere: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classes, self.one_per_hemisphere = tuple(classes), one_per_hemisphere

    def call(self, boxes: tf.Tensor, scores: tf.Tensor, midline_y: float | None = None) -> tf.Tensor:
        if "T" in self.classes:
            scores = tf.where(self._misplaced(boxes, scores), 0.0, scores)
            if self.one_per_hemisphere:
                scores = tf.where(self._doubled(boxes, scores, midline_y), 0.0, scores)
        most = tf.constant(
            [[_MOST_IN_A_HEAD.get(name, scores.shape[2])] for name in self.classes], tf.float32
        )
        return tf.where(tf.cumsum(tf.sign(scores), axis=2) <= most, scores, 0.0)

    def _best(self, values: tf.Tensor, name: str) -> tf.Tensor:
        index = self.classes.index(name)
        return values[:, index : index + 1, :1]

    def _doubled(self, boxes: tf.Tensor, scores: tf.Tensor, midline_y: float | None) -> tf.Tensor:
        """Paired structures on the same side as the best of their class."""
        offset = box_ops.centers(boxes) - box_ops.centers(self._best(boxes, "T"))
        rank = tf.cumsum(tf.sign(scores), axis=2) * tf.sign(scores)
        first = tf.reduce_sum(tf.cast(tf.equal(rank, 1), tf.float32)[..., None] * offset, 2, keepdims=True)
        across = first  # without a cavum to show the midline, the first lies about square to it
        if "CSP" in self.classes:
            x, y = tf.unstack(self._best(offset, "CSP"), axis=-1)
            across = tf.where(self._best(scores, "CSP")[..., None] > _SURE, tf.stack([-y, x], axis=-1), first)
        same_side = tf.reduce_sum(offset * across, axis=-1) * tf.reduce_sum(first * across, axis=-1) > 0
        has_thalami = self._best(scores, "T") > _SURE
        same_side &= has_thalami
        if midline_y is not None:
            below = box_ops.centers(boxes)[..., 1] - midline_y
            first_below = tf.reduce_sum(tf.cast(tf.equal(rank, 1), tf.float32) * below, 2, keepdims=True)
            same_side |= ~has_thalami & (below * first_below > 0)
        is_paired = tf.constant([[_MOST_IN_A_HEAD.get(name) == 2] for name in self.classes])
        return is_paired & same_side & (rank > 1)

    def _misplaced(self, boxes: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        def overruled_by(name: str) -> tf.Tensor:
            return self._best(scores, name) > tf.maximum(scores, _SURE)

        thalami = self._best(boxes, "T")
        side = tf.reduce_mean(box_ops.sizes(thalami), axis=-1, keepdims=True)
        offset = (box_ops.centers(boxes) - box_ops.centers(thalami)) / tf.maximum(side, 1.0)
        distance = tf.sqrt(tf.reduce_sum(offset * offset, axis=-1))
        limits = tf.constant([_DISTANCE_FROM_THALAMI.get(name, (0.0, 1e9)) for name in self.classes])
        misplaced = (distance < limits[:, :1]) | (distance > limits[:, 1:])
        if {"CSP", "CP"} <= set(self.classes):
            for name, opposite in (("CSP", "CP"), ("CP", "CSP")):
                same_side = tf.reduce_sum(offset * self._best(offset, opposite), axis=-1) > 0
                is_class = tf.constant([[other == name] for other in self.classes])
                misplaced |= is_class & same_side & overruled_by(opposite)
        return misplaced & overruled_by("T")
