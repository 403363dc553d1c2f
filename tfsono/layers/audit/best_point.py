"""From the four scores of each point to one verdict for each frame."""

from typing import Any

import tensorflow as tf

from tfsono.layers.base import register
from tfsono.layers.classical.adapted import AdaptedLayer

_PUBLISHED_WEIGHTS = (1, 4, 2, 2)


def neighbours_mean(scores: tf.Tensor, points: tf.Tensor, found: tf.Tensor, reach_px: Any) -> tf.Tensor:
    """The Gaussian-weighted mean of the other points' `(batch, n, sets)` scores, and of one that scores 0.

    That one leaves a point with no neighbours without support.
    """
    x, y = tf.unstack(points / reach_px, 2, axis=2)
    closeness = tf.exp(-(tf.square(x[:, :, None] - x[:, None]) + tf.square(y[:, :, None] - y[:, None])) / 2)
    closeness *= tf.cast(found, tf.float32)[:, None] * (1 - tf.eye(tf.shape(points)[1]))
    return tf.matmul(closeness, scores) / (tf.reduce_sum(closeness, axis=2, keepdims=True) + 1)


@register
class BestPoint(AdaptedLayer):
    """Fuses each point's scores by a weighted mean. A frame takes the verdict and place of its best point.

    Weights: `fusion`, one for each feature set; `support`, the share of a score that comes from the
    point's neighbours; and `threshold`, above which the region is present.

    Call: `scores` and their `neighbours` means, both `(batch, n, 4)`, `points` and `found` give `present`,
    `confidence` and `point`, which is (-1, -1) for a frame with no points.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.fusion = self.add_state("fusion", len(_PUBLISHED_WEIGHTS))
        self.support, self.threshold = self.add_state("support"), self.add_state("threshold")
        self.fusion.assign(tf.constant(_PUBLISHED_WEIGHTS, tf.float32))
        self.threshold.assign(1.0)  # an unfitted model accuses no one
        self.built = True

    def fuse(self, scores: Any, neighbours: Any) -> tf.Tensor:
        supported = tf.subtract(neighbours, scores) * self.support + scores
        return tf.reduce_sum(supported * self.fusion, axis=-1) / tf.reduce_sum(self.fusion)

    def call(
        self, scores: tf.Tensor, neighbours: tf.Tensor, points: tf.Tensor, found: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        fused = tf.where(found, self.fuse(scores, neighbours), -1.0)
        best = tf.reduce_max(fused, axis=1)
        point = tf.gather(points, tf.argmax(fused, axis=1), batch_dims=1)
        confidence = tf.clip_by_value(best, 0.0, 1.0)
        return {
            "present": confidence > self.threshold,
            "confidence": confidence,
            "point": tf.where(best[:, None] < 0, -1.0, point),
        }
