"""How well a frame is exposed and focused."""

import tensorflow as tf

from tfsono.layers.base import Float32Layer, register


@register
class Clarity(Float32Layer):
    def call(self, canvas: tf.Tensor) -> tf.Tensor:
        return tf.ones(tf.shape(canvas)[:1])
