"""Sliding windows over `(batch, height, width)`, as shifted slices: pooling ops are slow on one channel."""

from collections.abc import Callable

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
