"""Cutting an oval object out of a picture, level and at one size."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.layers.base import Float32Layer, register

_LEAST_SHARE = 0.04  # of the picture; as the object fades below it, the window widens to the default
_DEFAULT_SHARE = 0.4


@register
class TurnedWindow(Float32Layer):
    """Centres a window on an object, scales it to the object's area, and turns it level with its axis.

    The turn is at most 45 degrees, so up stays up. The window moves smoothly with the weights, and is
    a central one where they are all 0.

    Args:
        size: the output's `(height, width)`.
        reach: the window's width, in square roots of the object's area.

    Call: pictures `(batch, height, width, 1)`, and how much of each cell of a coarser grid the object
    covers, `(batch, rows, columns)`, give `(batch, *size, 1)`; 0 beyond the picture.
    """

    def __init__(self, size: Sequence[int], reach: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size, self.reach = tuple(size), reach

    def call(self, pictures: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        share = tf.reduce_mean(weights, (1, 2), keepdims=True)
        weights += _DEFAULT_SHARE * tf.nn.relu(1 - share / _LEAST_SHARE)
        cell_y, cell_x = _places(weights.shape[1:]) * np.float32(pictures.shape[2] / weights.shape[2])

        def mean(values: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(values * weights, (1, 2), True) / tf.reduce_sum(weights, (1, 2), True)

        centre_x, centre_y = mean(cell_x), mean(cell_y)
        x, y = cell_x - centre_x, cell_y - centre_y
        # The last term leaves a round object, which has no axis, as it is.
        turn = tf.atan2(2 * mean(x * y), tf.abs(mean(x * x - y * y)) + 0.02 * mean(x * x + y * y)) / 2
        area = tf.reduce_mean(weights, (1, 2), True) * (pictures.shape[1] * pictures.shape[2])
        step = self.reach * tf.sqrt(area) / self.size[1]
        cos, sin = step * tf.cos(turn), step * tf.sin(turn)
        down, across = _places(self.size)
        return _sampled(pictures, centre_x + cos * across - sin * down, centre_y + sin * across + cos * down)


def _places(size: Sequence[int]) -> np.ndarray:
    """`(2, height, width)`: each pixel's y and x, from the middle."""
    return np.array(
        np.meshgrid(*(np.arange(side) - (side - 1) / 2 for side in size), indexing="ij"), np.float32
    )


def _sampled(pictures: tf.Tensor, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """Bilinear samples at places counted from the middle. TensorFlow's own warp does not run in LiteRT."""
    height, width = pictures.shape[1] + 3, pictures.shape[2] + 3
    pixels = tf.reshape(tf.pad(pictures, [[0, 0], [1, 2], [1, 2], [0, 0]]), [-1])
    x = tf.clip_by_value(x + (width / 2 - 1), 0, width - 2)
    y = tf.clip_by_value(y + (height / 2 - 1), 0, height - 2)
    left, top = tf.floor(x), tf.floor(y)
    first = tf.range(tf.shape(pictures)[0])[:, None, None] * (height * width)
    corner = first + tf.cast(top * width + left, tf.int32)

    def along_row(index: tf.Tensor) -> tf.Tensor:
        start = tf.gather(pixels, index)
        return start + (x - left) * (tf.gather(pixels, index + 1) - start)

    upper = along_row(corner)
    return (upper + (y - top) * (along_row(corner + width) - upper))[..., None]
