"""Sliding windows over `(batch, height, width)`, as shifted slices: pooling ops are slow on one channel."""

from collections.abc import Callable
from functools import reduce

import tensorflow as tf

Combine = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


def window_extreme(pixels: tf.Tensor, size: int, extreme: Combine) -> tf.Tensor:
    """`tf.minimum` or `tf.maximum` over each whole square window; each side shrinks by `size - 1`."""
    covered = 1
    while covered < size:
        step = min(covered, size - covered)
        pixels = extreme(pixels[:, step:], pixels[:, :-step])
        pixels = extreme(pixels[:, :, step:], pixels[:, :, :-step])
        covered += step
    return pixels


def pad_frames(pixels: tf.Tensor, margin: int, mode: str = "CONSTANT") -> tf.Tensor:
    return tf.pad(pixels, [[0, 0], [margin, margin], [margin, margin]], mode)


def window_sum(pixels: tf.Tensor, size: int) -> tf.Tensor:
    """The sum over each whole square window; each side shrinks by `size - 1`."""
    return _run_sum(_run_sum(pixels, size, 1), size, 2)


def _run_sum(pixels: tf.Tensor, size: int, axis: int) -> tf.Tensor:
    if size == 1:
        return pixels
    before, half, odd = (slice(None),) * axis, size // 2, size % 2
    halves = _run_sum(pixels, half, axis)
    total = halves[*before, : -half - odd] + halves[*before, half : -odd or None]
    return total + pixels[*before, size - 1 :] if odd else total


def median_3x3(pixels: tf.Tensor) -> tf.Tensor:
    """Each side shrinks by 2. Columns are sorted once, and shared by the three windows that hold them."""

    def middle(first: tf.Tensor, second: tf.Tensor, third: tf.Tensor) -> tf.Tensor:
        return tf.maximum(tf.minimum(first, second), tf.minimum(tf.maximum(first, second), third))

    def across(values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        return values[:, :, :-2], values[:, :, 1:-1], values[:, :, 2:]

    column = pixels[:, :-2], pixels[:, 1:-1], pixels[:, 2:]
    return middle(
        reduce(tf.maximum, across(reduce(tf.minimum, column))),
        reduce(tf.minimum, across(reduce(tf.maximum, column))),
        middle(*across(middle(*column))),
    )
