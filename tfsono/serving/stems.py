"""A faster form of the convolution that a grey picture meets first, with the same answers.

LiteRT's int8 kernels take eight channels at a time, and so waste seven eighths of their work on one. Here
eight pixels of a row stand in for the channels, and each step gives four pixels of the output.
"""

from functools import partial

import keras
import numpy as np
import tensorflow as tf

_PIXELS = 8
_STRIDE = 2
_OUTPUTS = _PIXELS // _STRIDE


def widen_stems(model: keras.Model) -> None:
    """Change how `model`'s layers run. It no longer trains, so give it a copy."""
    for layer in model.layers:
        if isinstance(layer, keras.Model):
            widen_stems(layer)
        elif isinstance(layer, keras.layers.ZeroPadding2D) and layer.input.shape[-1] == 1:
            layer.call = partial(_padded, layer.padding)
        elif _is_stem(layer):
            layer.call = partial(_convolved, layer)


def _is_stem(layer: keras.Layer) -> bool:
    if not isinstance(layer, keras.layers.Conv2D):
        return False
    _, columns, channels, _ = layer.kernel.shape
    is_plain = layer.use_bias and layer.padding == "valid" and layer.strides == (_STRIDE, _STRIDE)
    return is_plain and channels == 1 and columns <= _PIXELS + _STRIDE


def _padded(padding: tuple[tuple[int, int], ...], picture: tf.Tensor) -> tf.Tensor:
    """With a last axis of 1, LiteRT would pad pixel by pixel."""
    return tf.expand_dims(tf.pad(tf.squeeze(picture, 3), [(0, 0), *padding]), 3)


def _convolved(layer: keras.layers.Conv2D, picture: tf.Tensor) -> tf.Tensor:
    with tf.init_scope():
        kernel, bias = layer.get_weights()
    rows, columns, _, filters = kernel.shape
    wide = np.zeros((rows, 2 * _PIXELS, _OUTPUTS, filters), np.float32)
    for place in range(_OUTPUTS):
        wide[:, _STRIDE * place : _STRIDE * place + columns, place] = kernel[:, :, 0]
    _, height, width, _ = picture.shape
    output_width = (width - columns) // _STRIDE + 1
    steps = -(-output_width // _OUTPUTS)
    grouped = tf.pad(tf.squeeze(picture, 3), [(0, 0), (0, 0), (0, (steps + 1) * _PIXELS - width)])
    grouped = tf.reshape(grouped, [-1, height, steps + 1, _PIXELS])
    sums = tf.nn.conv2d(grouped, wide.reshape(rows, 2, _PIXELS, -1), (_STRIDE, 1), "VALID")
    found = layer.activation(sums + np.tile(bias, _OUTPUTS))
    return tf.reshape(found, [-1, found.shape[1], steps * _OUTPUTS, filters])[:, :, :output_width]
