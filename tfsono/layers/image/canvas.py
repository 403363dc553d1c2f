"""Bringing frames of any size to the one size that a network takes, and boxes there and back."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfsono.layers.base import Float32Layer, register

# ITU-R BT.601 in OpenCV's fixed point, which float32 holds exactly: `predict` may convert with either.
_LUMA = (9798 / 2**15, 19235 / 2**15, 3735 / 2**15)
_BLACK_SHARE = 0.04  # of the brightest pixel; leaves room for JPEG noise in a border


class Placement(NamedTuple):
    """Where each frame lies on the canvas: `canvas_xy = frame_xy * scale + shift`, both `(batch, 2)`."""

    scale: tf.Tensor
    shift: tf.Tensor

    def to_canvas(self, boxes: tf.Tensor) -> tf.Tensor:
        return boxes * _per_corner(self.scale) + _per_corner(self.shift)

    def to_frame(self, boxes: tf.Tensor) -> tf.Tensor:
        return (boxes - _per_corner(self.shift)) / _per_corner(self.scale)


def _per_corner(xy: tf.Tensor) -> tf.Tensor:
    return tf.concat([xy, xy], axis=-1)[:, None]


def luminance(images: tf.Tensor) -> tf.Tensor:
    """`(batch, height, width, 1 or 3)` of any type to float32 `(batch, height, width)`."""

    def from_colour() -> tf.Tensor:
        pixels = tf.reshape(tf.cast(images, tf.float32), [-1, 3])
        return tf.reshape(
            tf.floor(tf.matmul(pixels, tf.constant(_LUMA)[:, None]) + 0.5), tf.shape(images)[:3]
        )

    def from_grey() -> tf.Tensor:
        return tf.squeeze(tf.cast(images, tf.float32), 3)

    if images.shape[-1] is None:
        return tf.cond(tf.shape(images)[-1] == 3, from_colour, from_grey)
    return from_colour() if images.shape[-1] == 3 else from_grey()


def lit_span(brightest: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """First and past-the-last index that is not black, from each row's or column's brightest pixel."""
    lit = brightest >= _BLACK_SHARE * tf.reduce_max(brightest, axis=1, keepdims=True)
    count = tf.cast(tf.shape(brightest)[1], tf.float32)
    index = tf.range(count)
    return tf.reduce_min(tf.where(lit, index, count), axis=1), tf.reduce_max(
        tf.where(lit, index + 1, 0.0), axis=1
    )


def resampling_matrix(
    start: tf.Tensor, stop: tf.Tensor, scale: tf.Tensor, source_length: tf.Tensor, length: Any
) -> tf.Tensor:
    """`(batch, length, source_length)` antialiased bilinear weights that centre `start..stop`."""
    start, stop, scale = (value[:, None, None] for value in (start, stop, scale))
    wanted = (tf.range(length, dtype=tf.float32)[:, None] + (0.5 - length / 2)) / scale + (start + stop) / 2
    source = tf.range(tf.cast(source_length, tf.float32)) + 0.5
    # A black border's pixels move out of every tap's reach, so that its width changes nothing.
    source = tf.where((source > start) & (source < stop), source, 1e9)
    sharpness = tf.minimum(scale, 1.0)
    weights = tf.nn.relu(1.0 - tf.abs(wanted * sharpness - source * sharpness))
    inside = tf.cast((wanted > start) & (wanted < stop), tf.float32)
    return weights * tf.math.divide_no_nan(inside, tf.reduce_sum(weights, axis=2, keepdims=True))


@register
class FitToCanvas(Float32Layer):
    """Turns frames grey, trims their black borders and resizes each to one canvas, centred on black.

    Each frame is treated alone, so a batch padded with black gives what its frames would give apart.

    Args:
        size: the canvas's `(height, width)`.
        max_stretch: how far the aspect ratio may change to fill the canvas; 1 keeps it.

    Call: `(batch, height, width, 1 or 3)` gives float32 `(batch, *size, 1)` in the input's grey levels,
    and a `Placement`.
    """

    def __init__(self, size: Sequence[int], max_stretch: float = 1.2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size, self.max_stretch = tuple(size), max_stretch

    def call(self, images: tf.Tensor) -> tuple[tf.Tensor, Placement]:
        height, width = self.size
        grey = luminance(images)
        top, bottom = lit_span(tf.reduce_max(grey, axis=2))
        left, right = lit_span(tf.reduce_max(grey, axis=1))
        filling = tf.stack([width / (right - left), height / (bottom - top)], axis=1)
        scale = tf.minimum(filling, self.max_stretch * tf.reduce_min(filling, axis=1, keepdims=True))
        shift = ([width, height] - tf.stack([left + right, top + bottom], axis=1) * scale) / 2
        rows = resampling_matrix(top, bottom, scale[:, 1], tf.shape(grey)[1], height)
        columns = resampling_matrix(left, right, scale[:, 0], tf.shape(grey)[2], width)
        canvas = tf.matmul(tf.matmul(rows, grey), columns, transpose_b=True)
        return tf.reshape(canvas, [-1, height, width, 1]), Placement(scale, shift)
