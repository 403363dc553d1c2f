"""Box arithmetic. A box is `(x0, y0, x1, y1)` on the last axis; a pixel spans one unit."""

import math

import tensorflow as tf

# Offsets that would grow a box more than this are cut, so that `exp` cannot overflow.
_MAX_LOG_GROWTH = math.log(64.0)
_TINY = 1e-6


def centers(boxes: tf.Tensor) -> tf.Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sizes(boxes: tf.Tensor) -> tf.Tensor:
    """Width and height."""
    return boxes[..., 2:] - boxes[..., :2]


def from_centers(center: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return tf.concat([center - size / 2, center + size / 2], axis=-1)


def clip(boxes: tf.Tensor, height: float | tf.Tensor, width: float | tf.Tensor) -> tf.Tensor:
    return tf.clip_by_value(boxes, 0.0, tf.cast(tf.stack([width, height, width, height]), boxes.dtype))


def iou(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Intersection over union of every pair: `(..., n, 4)` and `(..., m, 4)` give `(..., n, m)`."""
    ax0, ay0, ax1, ay1 = tf.split(first, 4, axis=-1)
    bx0, by0, bx1, by1 = tf.split(tf.linalg.matrix_transpose(second), 4, axis=-2)
    overlap_width = tf.nn.relu(tf.minimum(ax1, bx1) - tf.maximum(ax0, bx0))
    overlap_height = tf.nn.relu(tf.minimum(ay1, by1) - tf.maximum(ay0, by0))
    overlap = overlap_width * overlap_height
    union = (ax1 - ax0) * (ay1 - ay0) + (bx1 - bx0) * (by1 - by0) - overlap
    return overlap / tf.maximum(union, _TINY)


def encode(boxes: tf.Tensor, references: tf.Tensor) -> tf.Tensor:
    """The R-CNN offsets `(dx, dy, log dw, log dh)` that turn `references` into `boxes`."""
    reference_size = tf.maximum(sizes(references), _TINY)
    shift = (centers(boxes) - centers(references)) / reference_size
    return tf.concat([shift, tf.math.log(tf.maximum(sizes(boxes), _TINY) / reference_size)], axis=-1)


def decode(offsets: tf.Tensor, references: tf.Tensor) -> tf.Tensor:
    """The inverse of `encode`."""
    reference_size = sizes(references)
    center = centers(references) + offsets[..., :2] * reference_size
    return from_centers(center, reference_size * tf.exp(tf.minimum(offsets[..., 2:], _MAX_LOG_GROWTH)))
