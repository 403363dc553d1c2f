"""Texture without brightness."""

import tensorflow as tf

from tfsono.layers.base import Float32Layer, register

WINDOW_PX = 7
_GAIN = 6.0  # brings a liver's texture to about unit variance


@register
class LocalContrast(Float32Layer):
    """Each pixel against the mean of the 7x7 pixels around it. Pixels of 0 are blanks, and count for nothing.

    Intensity scale and coil shading cancel. Unlike standardising each patch it is local, so a patch gives
    the same values alone as inside its slice.

    Call: `(batch, height, width, 1)` gives `(batch, height - 6, width - 6, 2)`: contrast, and 1 for a blank.
    """

    def call(self, pixels: tf.Tensor) -> tf.Tensor:
        pixels = tf.nn.relu(pixels)
        shown = tf.sign(pixels)
        mean = tf.math.divide_no_nan(window_mean(pixels, WINDOW_PX), window_mean(shown, WINDOW_PX))
        edge = WINDOW_PX // 2
        pixels, shown = (plane[:, edge:-edge, edge:-edge] for plane in (pixels, shown))
        contrast = tf.math.divide_no_nan(pixels - mean, pixels + mean) * shown
        return tf.concat([2 * _GAIN * contrast, 1 - shown], axis=-1)


def window_mean(planes: tf.Tensor, side: int, stride: int = 1) -> tf.Tensor:
    """The mean of each whole square window of `(batch, height, width, 1)`."""
    # Pooling is vectorised over channels, of which there is one: so rows, then columns, stand in for them.
    down = tf.nn.avg_pool2d(tf.transpose(planes, [0, 1, 3, 2]), (side, 1), (stride, 1), "VALID")
    across = tf.nn.avg_pool2d(tf.transpose(down, [0, 3, 2, 1]), (side, 1), (stride, 1), "VALID")
    return tf.transpose(across, [0, 3, 1, 2])
