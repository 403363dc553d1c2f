"""Contrast enhancement before detection."""

import tensorflow as tf

from tfsono.layers.base import Float32Layer, register

_GAMMA = 0.7  # lifts the dark inside of the skull
_TISSUE_SHARE = 0.01  # of the brightest pixel; below it lies the black around the scan sector
_MIN_SPREAD = 0.02  # keeps a blank frame's noise from being blown up


@register
class ContrastNormalization(Float32Layer):
    """Lifts the shadows, then gives each frame's tissue zero mean and unit variance, whatever the gain.

    Call: `(batch, height, width, 1)` in 0..255 gives the same shape.
    """

    def call(self, canvas: tf.Tensor) -> tf.Tensor:
        frame_axes = {"axis": (1, 2, 3), "keepdims": True}
        # LiteRT compares equal shapes ten times as fast as it compares with one number.
        at_least_tissue = tf.maximum(canvas, _TISSUE_SHARE * tf.reduce_max(canvas, **frame_axes))
        tissue = tf.cast(tf.equal(canvas, at_least_tissue), tf.float32)
        share = tissue / tf.reduce_sum(tissue, **frame_axes)
        lifted = tf.exp(_GAMMA * tf.math.log(canvas / 255.0 + 1e-4))  # `pow` is not vectorised
        centred = lifted - tf.reduce_sum(lifted * share, **frame_axes)
        return centred * tf.math.rsqrt(
            tf.reduce_sum(centred * centred * share, **frame_axes) + _MIN_SPREAD**2
        )
