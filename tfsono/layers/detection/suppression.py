"""Greedy non-maximum suppression from plain tensor operations, so that it also runs in LiteRT."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfsono import boxes as box_ops
from tfsono.layers.base import Float32Layer, register

# Boxes this close to a survivor describe the same object, and may refine its edges.
_VOTE_IOU = 0.5


@register
class NonMaxSuppression(Float32Layer):
    """Sorts boxes by score, and sets to 0 the score of each that a better survivor overlaps.

    Args:
        iou_threshold: overlap above which the weaker box goes.
        candidates: how many of the best boxes are considered.
        vote: move each box to the score-weighted mean of its near twins.

    Call: boxes `(sets, n, 4)` and scores `(sets, n)` of at least 0 give the same with
    `min(n, candidates)` for `n`.
    """

    def __init__(self, iou_threshold: float, candidates: int, vote: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.iou_threshold, self.candidates, self.vote = iou_threshold, candidates, vote

    def call(self, boxes: tf.Tensor, scores: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        count = min(self.candidates, scores.shape[1])
        scores, order = tf.math.top_k(scores, count)
        boxes = tf.gather(boxes, order, batch_dims=1)
        overlap = box_ops.iou(boxes, boxes)
        rank = np.arange(count)
        beats = tf.cast((overlap > self.iou_threshold) & tf.less(rank[:, None], rank), tf.float32)

        # Greedy suppression is the one fixed point of "survive unless a survivor beats you". Each round
        # settles at least one more box, and real scenes settle in a handful.
        def settle(alive: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            now_alive = tf.cast(tf.matmul(alive, beats) < 0.5, tf.float32)
            return tf.ensure_shape(now_alive, alive.shape), tf.reduce_any(now_alive != alive)

        alive, _ = tf.while_loop(lambda _, changed: changed, settle, (tf.ones_like(scores)[:, None], True))
        if self.vote:
            votes = tf.nn.relu(overlap - _VOTE_IOU) * scores[:, None] + 1e-12 * tf.eye(count)
            boxes = tf.matmul(votes, boxes) / tf.reduce_sum(votes, axis=2, keepdims=True)
        return boxes, scores * alive[:, 0]
