"""ROI Align (He et al., "Mask R-CNN", 2017)."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfsono.layers.base import Float32Layer, register


@register
class ROIAlign(Float32Layer):
    """Cuts each region into a grid and averages `samples` x `samples` bilinear samples in every cell.

    Nothing is rounded, so it sees where an edge lies inside a feature. Samples outside the map take the
    nearest edge's value. Shapes are those of `ROIMaxPooling`.
    """

    def __init__(
        self, cells: Sequence[int] = (7, 7), stride: int = 16, samples: int = 2, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.cells, self.stride, self.samples = tuple(cells), stride, samples

    def _weights(self, low: tf.Tensor, high: tf.Tensor, length: int, cells: int) -> tf.Tensor:
        """`(batch, n, cells, length)`: each feature's share in each cell, along one axis."""
        count = cells * self.samples
        along = tf.reshape((tf.range(count, dtype=tf.float32) + 0.5) / count, [cells, self.samples])
        where = tf.clip_by_value(
            low[..., None, None] + (high - low)[..., None, None] * along - 0.5, 0, length - 1
        )
        return tf.reduce_mean(
            tf.nn.relu(1 - tf.abs(where[..., None] - tf.range(length, dtype=tf.float32))), -2
        )

    def call(self, features: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
        x0, y0, x1, y1 = tf.unstack(boxes / self.stride, axis=-1)
        rows = self._weights(y0, y1, features.shape[1], self.cells[0])
        columns = self._weights(x0, x1, features.shape[2], self.cells[1])
        # The longer axis goes first, which keeps the intermediate small.
        strips = tf.einsum("bnjx,byxc->bnjyc", columns, features)
        return tf.einsum("bniy,bnjyc->bnijc", rows, strips)
