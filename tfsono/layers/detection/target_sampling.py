"""Deciding which anchors or regions a training step learns from, and what each should say."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfsono import boxes as box_ops
from tfsono.layers.base import Float32Layer, register


class Sample(NamedTuple):
    """The chosen candidates. Every field is `(batch, count)`, and `boxes` has a last axis of 4."""

    index: tf.Tensor
    boxes: tf.Tensor  # the true box that each overlaps most
    labels: tf.Tensor  # its class, or -1 for background
    used: tf.Tensor  # false for padding

    @property
    def foreground(self) -> tf.Tensor:
        return self.labels >= 0


def _best(priority: tf.Tensor, allowed: tf.Tensor, count: int) -> tuple[tf.Tensor, tf.Tensor]:
    value, index = tf.math.top_k(tf.where(allowed, priority, -1.0), min(count, priority.shape[1]))
    return index, value >= 0


@register
class TargetSampler(Float32Layer):
    """Matches candidates to true boxes, and keeps the best foreground and the hardest background.

    It draws no random numbers, so a frame's loss is the same on any device and in any batch.

    Args:
        foreground_iou: overlap from which a candidate is foreground.
        background_iou: overlap below which it is background; those between are left out.
        foreground_count, background_count: how many of each a frame gives at most.
        forced: each true box also claims this many of its best candidates, so that thin ones are learnt.

    Call: candidates `(batch, n, 4)`, their objectness `(batch, n)` (negative for padding), true boxes
    `(batch, m, 4)` and labels `(batch, m)` (-1 for padding) give a `Sample`.
    """

    def __init__(
        self,
        foreground_iou: float,
        background_iou: float,
        foreground_count: int,
        background_count: int,
        forced: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.foreground_iou, self.background_iou = foreground_iou, background_iou
        self.foreground_count, self.background_count, self.forced = foreground_count, background_count, forced

    def call(
        self, candidates: tf.Tensor, objectness: tf.Tensor, boxes: tf.Tensor, labels: tf.Tensor
    ) -> Sample:
        overlap = tf.where(labels[..., None] >= 0, box_ops.iou(boxes, candidates), 0.0)
        if self.forced:
            claimed = (overlap >= tf.math.top_k(overlap, self.forced).values[..., -1:]) & (overlap > 0)
            overlap += tf.cast(claimed, tf.float32)
        best_overlap = tf.reduce_max(overlap, axis=1)
        real = objectness >= 0
        front, front_used = _best(
            best_overlap, real & (best_overlap >= self.foreground_iou), self.foreground_count
        )
        back, back_used = _best(
            objectness, real & (best_overlap < self.background_iou), self.background_count
        )
        index = tf.concat([front, back], axis=1)
        match = tf.gather(tf.argmax(overlap, axis=1, output_type=tf.int32), index, batch_dims=1)
        foreground = tf.concat([front_used, tf.zeros_like(back_used)], axis=1)
        return Sample(
            index=index,
            boxes=tf.gather(boxes, match, batch_dims=1),
            labels=tf.where(foreground, tf.gather(labels, match, batch_dims=1), -1),
            used=tf.concat([front_used, back_used], axis=1),
        )
