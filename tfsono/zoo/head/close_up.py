"""The plane head's second network in detectors that see the whole frame, as saved by release 0.1.0."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from tfsono import layers
from tfsono.zoo.backbones.blocks import upsampled_like
from tfsono.zoo.backbones.resnet_blocks import resnet_stages
from tfsono.zoo.core.precision import precision_scope

REACH = 1.25  # a window this many square roots of the head's area wide holds the brain, and little else


def build_network(size: Sequence[int], precision: str, batch_norm: bool = False) -> keras.Model:
    """A window's grey levels to one vector."""
    window = keras.Input((*size, 1))
    with precision_scope(precision):
        last = resnet_stages(layers.ContrastNormalization()(window), (1, 1, 2), batch_norm)[-1]
    return keras.Model(window, keras.layers.GlobalAveragePooling2D(dtype="float32")(last), name="network")


class CloseUp(keras.Model):
    """Finds the head in a detector's own features, so it works whatever classes the detector is tuned for.

    Call: the canvas, the trunk's last map and the overview's give a vector for the plane head.
    """

    def __init__(self, size: Sequence[int], maps: Sequence[keras.KerasTensor], precision: str) -> None:
        super().__init__(name="close_up")
        coarse, context = inputs = [keras.Input(x.shape[1:], dtype=x.dtype) for x in maps]
        near, far = (
            keras.layers.Conv2D(1, 1, name=name)(x) for name, x in (("near", coarse), ("far", context))
        )
        self.finder = keras.Model(inputs, near + upsampled_like(far, near), name="finder")
        self.window = layers.TurnedWindow(size, REACH)
        self.network = build_network(size, precision)
        self.built = True

    def head_cover(self, coarse: tf.Tensor, context: tf.Tensor) -> tf.Tensor:
        """How much of each cell is head. Faint false positives all over the frame would swell the window."""
        likelihood = tf.sigmoid(self.finder([coarse, context])[..., 0])
        return tf.stop_gradient(tf.clip_by_value((likelihood - 0.2) / 0.6, 0.0, 1.0))

    def call(self, canvas: tf.Tensor, coarse: tf.Tensor, context: tf.Tensor) -> tf.Tensor:
        window = self.window(canvas, self.head_cover(coarse, context))
        both_ways = self.network(tf.concat([window, tf.reverse(window, [2])], axis=0))
        return tf.add_n(tf.split(both_ways, 2)) / 2
