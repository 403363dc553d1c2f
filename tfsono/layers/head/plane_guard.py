"""Keeping the plane head honest when the features under it change."""

from collections.abc import Iterable
from typing import Any

import keras
import tensorflow as tf

from tfsono.anatomy import MEASURING_PLANE, PLANES
from tfsono.layers.base import Float32Layer, register

_LABEL_SMOOTHING = 0.1  # clinicians often disagree on thalamic against ventricular
_RECENT_FRAMES = 300
_ENOUGH_FRAMES = 12.0  # of a plane, among the recent ones
# `trusted` holds one of these, or else the fingerprint of the weights that the plane head was trained on.
_NEVER_TRAINED, _FOR_ANY_WEIGHTS = 0.0, 1.0
_VALUES_A_WEIGHT = 64


def fingerprint(weights: Iterable[keras.Variable]) -> tf.Tensor:
    """A whole number above 1 that any training changes. Storing the weights as float16 does not."""
    values = tf.concat([tf.reshape(weight.value, [-1])[:_VALUES_A_WEIGHT] for weight in weights], axis=0)
    bits = tf.cast(tf.bitcast(tf.cast(values, tf.float16), tf.int16), tf.int64)
    return tf.cast(tf.reduce_sum(bits) % 2**23 + 2, tf.float32)


@register
class PlaneGuard(Float32Layer):
    """The plane loss, and a record of the features for which the plane head can be believed.

    The softmax runs over the planes that training has lately shown often enough, so a few labels, or those
    of one plane, cannot collapse the head. Only a step that has seen enough of all four vouches for the
    weights under the head. However else those change, their fingerprint no longer matches.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        state = {"initializer": "zeros", "trainable": False}
        self.shown = self.add_weight(name="shown", shape=(len(PLANES),), aggregation="sum", **state)
        self.trusted = self.add_weight(name="trusted", shape=(), aggregation="only_first_replica", **state)
        self.built = True

    def start_run(self) -> None:
        self.shown.assign(tf.zeros(len(PLANES)))

    def start_epoch(self) -> None:
        """A handful of frames does not become enough by being seen again."""
        self.shown.assign(tf.where(self.shown >= _ENOUGH_FRAMES, self.shown, 0.0))

    def record(self, planes: tf.Tensor) -> None:
        """Count a training batch's plane labels (-1 for none). A head that knows nothing takes any number."""
        worth = tf.where(self.trusted == _NEVER_TRAINED, 4 * _ENOUGH_FRAMES, 1.0)
        fading = tf.minimum(tf.cast(tf.size(planes), tf.float32) / _RECENT_FRAMES, 0.5)
        counts = tf.reduce_sum(tf.one_hot(planes, len(PLANES)), axis=0)
        self.shown.assign_add(worth * counts - fading * self.shown)

    def is_from_old_file(self) -> tf.Tensor:
        """Files from before there were fingerprints say only that the head fits the weights as they are."""
        return self.trusted == _FOR_ANY_WEIGHTS

    def adopt(self, features: tf.Tensor) -> None:
        self.trusted.assign(tf.where(self.is_from_old_file(), features, self.trusted))

    def vouch_if_complete(self, features: tf.Tensor) -> None:
        self.trusted.assign(tf.where(tf.reduce_all(self.shown >= _ENOUGH_FRAMES), features, self.trusted))

    def call(self, logits: tf.Tensor, planes: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Each frame's loss; 0 where it has no plane label, or one that is too rare."""
        shown = tf.cast(self.shown >= _ENOUGH_FRAMES, tf.float32) if training else tf.ones(len(PLANES))
        log_probabilities = tf.nn.log_softmax(logits - 1e4 * (1 - shown))
        # A frame that is of either measuring plane teaches neither against the other.
        either = tf.stop_gradient(tf.pad(tf.nn.softmax(logits[:, :2]), [[0, 0], [0, len(PLANES) - 2]]))
        label = tf.where(planes[:, None] == MEASURING_PLANE, either, tf.one_hot(planes, len(PLANES))) * shown
        spread = tf.reduce_sum(label, axis=1, keepdims=True) * tf.math.divide_no_nan(
            shown, tf.reduce_sum(shown)
        )
        wanted = (1 - _LABEL_SMOOTHING) * label + _LABEL_SMOOTHING * spread
        return -tf.reduce_sum(wanted * log_probabilities, axis=1)
