"""Keeping the plane head honest when it is tuned on labels that lack some planes."""

from typing import Any

import tensorflow as tf

from tfsono.anatomy import PLANES
from tfsono.layers.base import Float32Layer, register

_LABEL_SMOOTHING = 0.1  # clinicians often disagree on thalamic against ventricular


@register
class PlaneGuard(Float32Layer):
    """The plane loss, and a record of whether the plane head can be believed.

    The softmax runs over the planes that this training run has shown, so labels of one plane teach
    nothing and cannot collapse the head. If the features under the head move while some plane is never
    shown, the head is stale, and `trusted` turns false until a run shows them all.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        state = {"initializer": "zeros", "trainable": False}
        self.shown = self.add_weight(name="shown", shape=(len(PLANES),), aggregation="sum", **state)
        self.trusted = self.add_weight(name="trusted", shape=(), aggregation="only_first_replica", **state)
        self.built = True

    def start_run(self) -> None:
        self.shown.assign(tf.zeros(len(PLANES)))

    def record(self, planes: tf.Tensor, features_move: bool) -> None:
        """Count a training batch's plane labels (-1 for none)."""
        self.shown.assign_add(tf.reduce_sum(tf.one_hot(planes, len(PLANES)), axis=0))
        complete = tf.cast(tf.reduce_all(self.shown > 0), tf.float32)
        self.trusted.assign(complete if features_move else tf.maximum(complete, self.trusted))

    def call(self, logits: tf.Tensor, planes: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Each frame's loss; 0 where it has no plane label."""
        shown = tf.cast(self.shown > 0, tf.float32) if training else tf.ones(len(PLANES))
        log_probabilities = tf.nn.log_softmax(logits - 1e4 * (1 - shown))
        spread = tf.math.divide_no_nan(shown, tf.reduce_sum(shown))
        wanted = (1 - _LABEL_SMOOTHING) * tf.one_hot(planes, len(PLANES)) + _LABEL_SMOOTHING * spread
        return tf.where(planes >= 0, -tf.reduce_sum(wanted * log_probabilities, axis=1), 0.0)
