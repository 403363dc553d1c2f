"""Whether what a segmenter outlined is the thing that it was trained on."""

from typing import Any

import keras
import tensorflow as tf

from tfsono.layers.base import Float32Layer, register


@register
class Presence(Float32Layer):
    """A logistic regression for each class, fitted outside Keras. Until then every class is present.

    Call: `(batch, features)` gives probabilities `(batch, classes)`.
    """

    def __init__(self, features: int, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.features, self.classes = features, classes
        self.kernel = self.add_weight(
            name="kernel", shape=(features, classes), initializer="zeros", trainable=False
        )
        self.bias = self.add_weight(
            name="bias", shape=(classes,), initializer=keras.initializers.Constant(10.0), trainable=False
        )
        self.built = True

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(tf.matmul(features, self.kernel) + self.bias)
