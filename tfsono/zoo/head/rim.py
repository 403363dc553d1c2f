"""The last, fine correction of the skull's ellipse, from a band along it that is unrolled into a strip.

In the U-Net's crop a late head's pixel is almost a millimetre. Across the strip it is a third of that.
"""

import math

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from tfsono.layers import ContrastNormalization
from tfsono.layers.head.skull import Skull, moments
from tfsono.layers.image.sampling import SUPERSAMPLING, pixel_places, pooled, samples_at
from tfsono.zoo.backbones.blocks import conv_block, output_initializer
from tfsono.zoo.backbones.resnet_blocks import PREFIX

TRAINING_JITTER = 0.017  # a little more than the U-Net's usual error
OFFSET_UNIT = 0.02  # of the radius; a typical offset
_ROWS, _COLUMNS = 48, 160  # outward, and along the outline
_WRAP_COLUMNS = 16  # repeated at each end, since the outline has none
_CONVOLUTIONS = ((48, (2, 2)), (48, (1, 1)), (64, (1, 2)), (64, (1, 1)))  # filters and strides
_STRIDE = 8  # along the outline
_SECTORS = _COLUMNS // _STRIDE
_REACH = 0.18  # of the radius, to either side of the outline


def _directions(columns: np.ndarray) -> np.ndarray:
    """Points of the unit circle, `(n, 2)`."""
    angles = columns * (2 * math.pi / _COLUMNS)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)


_SECTOR_DIRECTIONS = _directions(pixel_places(_SECTORS) * _STRIDE)
_STRIP_DIRECTIONS = _directions(pixel_places(_COLUMNS + 2 * _WRAP_COLUMNS, SUPERSAMPLING) - _WRAP_COLUMNS)
_STRIP_RADII = 1 + _REACH * (2 * pixel_places(_ROWS, SUPERSAMPLING) / _ROWS - 1)


def strip_of(grey: tf.Tensor, skull: Skull) -> tf.Tensor:
    """uint8 `(batch, height, width)` to the float32 strip that `rim_network` takes."""
    spokes = skull.points(_STRIP_DIRECTIONS[None]) - skull.centre[:, None]
    x, y = (
        skull.centre[:, axis, None, None] + _STRIP_RADII[:, None] * spokes[:, None, :, axis]
        for axis in (0, 1)
    )
    return pooled(samples_at(grey, x, y))


def rim_network() -> keras.Model:
    """A strip gives `(batch, sectors + 1)`: each sector's outward offset, and the logit of being a skull."""
    strip = keras.Input((_ROWS, _COLUMNS + 2 * _WRAP_COLUMNS, 1))
    x = conv_block(ContrastNormalization()(strip), 32, 5, f"{PREFIX}stem", stride=2)
    for index, (width, stride) in enumerate(_CONVOLUTIONS, start=1):
        x = conv_block(x, width, 3, f"{PREFIX}conv{index}", stride)
    x = layers.Cropping2D((0, _WRAP_COLUMNS // _STRIDE))(x)
    x = layers.Conv2D(96, (x.shape[1], 1), activation="relu", name=f"{PREFIX}sectors")(x)
    x = layers.Reshape((_SECTORS, -1))(x)
    is_skull = layers.Dense(1, dtype="float32", name="presence")(layers.GlobalAveragePooling1D()(x))
    # Where bone lies along the beam it leaves no echo, and the rest of the outline must say where it is.
    for index, reach in enumerate((2, _SECTORS // 4), start=1):
        around = layers.Concatenate(axis=1)([x[:, -2 * reach :], x, x[:, : 2 * reach]])
        x += layers.Conv1D(96, 5, dilation_rate=reach, activation="relu", name=f"around{index}")(around)
    offsets = layers.Dense(1, kernel_initializer=output_initializer(), dtype="float32", name="offsets")(x)
    answers = layers.Concatenate(axis=1, dtype="float32")([offsets[..., 0], is_skull])
    return keras.Model(strip, answers, name="rim")


def refined(network: keras.Model, grey: tf.Tensor, skull: Skull) -> tuple[Skull, tf.Tensor]:
    """The corrected ellipse and the logit of a skull, from reading the outline in both directions."""
    strips = strip_of(grey, skull)
    forward, backward = tf.split(network(tf.concat([strips, tf.reverse(strips, [2])], axis=0)), 2)
    offsets = (forward[:, :-1] + tf.reverse(backward[:, :-1], [1])) / 2
    return corrected(skull, offsets), (forward + backward)[:, -1:] / 2


def corrected(skull: Skull, offsets: tf.Tensor) -> Skull:
    """The ellipse nearest to the outline that `rim_network`'s offsets give."""
    growth = OFFSET_UNIT * offsets[..., None]
    shift = 2 * tf.reduce_mean(growth * _SECTOR_DIRECTIONS, axis=1, keepdims=True)
    growth -= tf.reduce_sum(shift * _SECTOR_DIRECTIONS, axis=2, keepdims=True)
    # Equal sectors are not equal parts of an ellipse's parameter: the longer spokes sweep more of it.
    radii = 1 + growth
    centre, spread, _ = moments(radii[..., 0] ** 2, skull.points(shift + radii * _SECTOR_DIRECTIONS))
    # The outline's variance along an axis is half of that semi-axis squared.
    determinant = spread[:, 0, 0] * spread[:, 1, 1] - spread[:, 0, 1] * spread[:, 0, 1]
    return Skull.from_moments(centre, spread, 2 * math.pi * tf.sqrt(determinant))


def true_offsets(skull: Skull, truth: Skull) -> tf.Tensor:
    """`(batch, sectors)`: what `corrected` needs to make `skull` into `truth`, if the two are close."""
    radii = tf.clip_by_value(truth.radii(skull.points(_SECTOR_DIRECTIONS[None])), 1 - _REACH, 1 + _REACH)
    return (1 / radii - 1) / OFFSET_UNIT


def offset_loss(wanted: tf.Tensor, offsets: tf.Tensor) -> tf.Tensor:
    """Each frame's error along the outline, and that of its mean, which is the circumference's."""
    errors = offsets - wanted
    return tf.reduce_mean(tf.abs(errors), axis=1) + 0.5 * tf.abs(tf.reduce_mean(errors, axis=1))
