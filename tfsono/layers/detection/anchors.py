"""Reference boxes, repeated at every cell of a feature map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.layers.base import Float32Layer, register


@register
class Anchors(Float32Layer):
    """Centres one box of each `(width, height)` in `sizes` on every cell of a map with the given stride.

    Call: `(batch, rows, columns, channels)` gives xyxy `(rows * columns * len(sizes), 4)`, sizes fastest.
    """

    def __init__(self, sizes: Sequence[Sequence[float]], stride: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sizes, self.stride = tuple(map(tuple, sizes)), stride

    def call(self, features: tf.Tensor) -> tf.Tensor:
        rows, columns = features.shape[1:3]
        center = (np.stack(np.meshgrid(range(columns), range(rows)), axis=-1)[:, :, None] + 0.5) * self.stride
        half = np.array(self.sizes) / 2
        return tf.constant(np.concatenate([center - half, center + half], axis=-1).reshape(-1, 4), tf.float32)
