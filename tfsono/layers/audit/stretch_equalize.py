"""Contrast enhancement that saturates both tails."""

from typing import Any

import tensorflow as tf

from tfsono.errors import InputError
from tfsono.layers.base import Float32Layer, register
from tfsono.layers.image.canvas import luminance


@register
class StretchEqualize(Float32Layer):
    """Sends each frame's darkest pixels to 0 and its brightest to 255, and equalises the rest over 1..254.

    Stretching the rest first, as the source does, keeps their order, so equalising gives the same without
    it. Pixels of one level stay together, so a tail may hold more than its share; a flat frame gives 0.

    Call: `(batch, height, width, 1 or 3)` in 0..255 gives whole float32 levels, `(batch, height, width, 1)`.
    """

    def __init__(self, tail_share: float = 0.1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not 0 <= tail_share < 0.5:
            raise InputError(f"tail_share is {tail_share}; give 0 or more, and under 0.5")
        self.tail_share = tail_share

    def call(self, images: tf.Tensor) -> tf.Tensor:
        grey = luminance(images)
        shape = tf.shape(grey)
        levels = tf.reshape(
            tf.cast(tf.clip_by_value(grey + 0.5, 0, 255), tf.int32), [-1, shape[1] * shape[2]]
        )
        counts = tf.raw_ops.DenseBincount(input=levels, size=256, weights=tf.zeros(0))
        tail = self.tail_share * tf.reduce_sum(counts, axis=1, keepdims=True)
        is_dark = tf.cumsum(counts, axis=1, exclusive=True) < tail
        is_bright = tf.cumsum(counts, axis=1, exclusive=True, reverse=True) < tail
        middle = tf.where(is_dark | is_bright, 0.0, counts)
        ranks = tf.math.divide_no_nan(
            tf.cumsum(middle, 1) - middle / 2, tf.reduce_sum(middle, 1, keepdims=True)
        )
        table = tf.where(is_dark, 0.0, tf.where(is_bright, 255.0, tf.round(1 + 253 * ranks)))
        return tf.reshape(tf.gather(table, levels, batch_dims=1), shape)[..., None]

    def compute_output_shape(self, images_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (*images_shape[:3], 1)
