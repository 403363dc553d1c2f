"""Looking at a part of each frame through a canvas, and carrying answers back to the frame."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfsono.layers.image.canvas import Placement, resampling_matrix


def centred_on(centre_xy: tf.Tensor, scale: tf.Tensor, size: Sequence[int]) -> Placement:
    """The placement that magnifies by `scale`, `(batch, 1 or 2)`, and puts `centre_xy` mid-canvas."""
    scale = scale * tf.ones(2)
    return Placement(scale, tf.constant([size[1] / 2, size[0] / 2]) - centre_xy * scale)


def frame_point(placement: Placement, canvas_xy: Any) -> tf.Tensor:
    return (canvas_xy - placement.shift) / placement.scale


def coarser(placement: Placement, stride: float, offset: float = 0.0) -> Placement:
    """The placement on a map whose cells are `stride` canvas pixels wide, and start at `offset`."""
    return Placement(placement.scale / stride, (placement.shift - offset) / stride)


def resample(planes: tf.Tensor, placement: Placement, size: Any) -> tf.Tensor:
    """Float `(batch, height, width)` frames as they lie on a canvas of `size`; 0 beyond their edges."""

    def matrix(axis: int) -> tf.Tensor:
        scale, shift = placement.scale[:, 1 - axis], placement.shift[:, 1 - axis]
        length = size[axis] if isinstance(size[axis], int) else tf.cast(size[axis], tf.float32)
        source_length = tf.shape(planes)[1 + axis]
        return resampling_matrix(-shift / scale, (length - shift) / scale, scale, source_length, length)

    canvas = tf.matmul(tf.matmul(matrix(0), planes), matrix(1), transpose_b=True)
    return tf.reshape(canvas, [-1, size[0], size[1]])


def restore(maps: tf.Tensor, placement: Placement, frame_size: tf.Tensor) -> tf.Tensor:
    """The way back: `(batch, *canvas size)` maps at the frames' size; 0 where the canvas did not reach."""
    return resample(maps, Placement(1 / placement.scale, -placement.shift / placement.scale), frame_size)


def moments(weights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Centre and standard deviation in (x, y) of `(batch, height, width)` weights; 0 where there are none."""
    centres, deviations = [], []
    for axis in (1, 2):
        profile = tf.reduce_sum(weights, axis)
        share = tf.math.divide_no_nan(profile, tf.reduce_sum(profile, 1, keepdims=True))
        place = tf.range(tf.cast(tf.shape(profile)[1], tf.float32)) + 0.5
        centres.append(tf.reduce_sum(share * place, 1))
        deviations.append(tf.sqrt(tf.reduce_sum(share * tf.square(place - centres[-1][:, None]), 1)))
    return tf.stack(centres, 1), tf.stack(deviations, 1)
