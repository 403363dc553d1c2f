"""How well a frame is exposed and focused."""

import tensorflow as tf

from tfsono.layers.base import Float32Layer, register

_CELLS = 4  # a side. Each is judged alone, so that a shadow is not averaged away
# The first percentile of each measure over the transthalamic training frames.
_DIM_LEVEL = 13.0
_SOFT_DETAIL = 0.89


@register
class Clarity(Float32Layer):
    """A number from 0 to 1 that falls as the middle of a frame gets darker, shadowed or blurred.

    A detector is trained to see through those faults, so its confidence does not show them.

    Call: `(batch, height, width, 1)` in 0..255 gives `(batch,)`.
    """

    def call(self, canvas: tf.Tensor) -> tf.Tensor:
        _, height, width, _ = canvas.shape
        middle = canvas[:, height // 4 : height - height // 4, width // 4 : width - width // 4]
        cell = [side // _CELLS for side in middle.shape[1:3]]
        level = tf.nn.avg_pool2d(middle, cell, cell, "VALID")
        exposure = tf.reduce_mean(level * tf.math.rsqrt(level * level + _DIM_LEVEL**2), axis=(1, 2, 3))
        # Along the beam, where ultrasound is sharpest: blur takes more from curvature than from slope.
        slope = middle[:, 1:] - middle[:, :-1]
        curvature = slope[:, 1:] - slope[:, :-1]
        detail = tf.reduce_mean(tf.abs(curvature), axis=(1, 2, 3)) / (
            tf.reduce_mean(tf.abs(slope), axis=(1, 2, 3)) + 1e-6
        )
        return exposure * tf.tanh(tf.square(detail / _SOFT_DETAIL))
