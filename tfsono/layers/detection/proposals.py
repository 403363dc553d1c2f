"""From the proposal network's raw output to the regions that the second stage looks at."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfsono import boxes as box_ops
from tfsono.layers.base import Float32Layer, register
from tfsono.layers.detection.suppression import NonMaxSuppression

_MIN_SIDE_PX = 2.0


@register
class Proposals(Float32Layer):
    """Decodes offsets, clips boxes to the canvas, drops the tiny ones, suppresses, and keeps the best.

    Call: objectness `(batch, n)` in 0..1, offsets `(batch, n, 4)` and anchors `(n, 4)` give boxes
    `(batch, regions, 4)` and their objectness, which is 0 for padding. No gradient passes.
    """

    def __init__(
        self,
        canvas_size: Sequence[int],
        regions: int,
        candidates: int,
        iou_threshold: float = 0.7,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.canvas_size, self.regions = tuple(canvas_size), regions
        self.suppress = NonMaxSuppression(iou_threshold, candidates)

    def call(
        self, objectness: tf.Tensor, offsets: tf.Tensor, anchors: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        boxes = box_ops.clip(box_ops.decode(tf.stop_gradient(offsets), anchors), *self.canvas_size)
        large_enough = tf.reduce_min(box_ops.sizes(boxes), axis=-1) >= _MIN_SIDE_PX
        boxes, scores = self.suppress(boxes, tf.where(large_enough, tf.stop_gradient(objectness), 0.0))
        scores, order = tf.math.top_k(scores, min(self.regions, scores.shape[1]))
        return tf.gather(boxes, order, batch_dims=1), scores
