"""Finding the skull's ellipse: roughly in a thumbnail, and then exactly in a crop."""

import math
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfsono import layers
from tfsono.layers.head.skull import Crop, Skull, moments
from tfsono.layers.image.canvas import Placement
from tfsono.layers.image.sampling import cell_places
from tfsono.zoo.backbones.blocks import output_initializer
from tfsono.zoo.backbones.resnet_blocks import resnet_stages
from tfsono.zoo.core.precision import precision_scope

THUMBNAIL_SIZE = (96, 128)
_STRIDE = 16
_CELLS = cell_places(*(side // _STRIDE for side in THUMBNAIL_SIZE)) * _STRIDE
_TYPICAL_RADIUS_PX = 32.0  # on the thumbnail

# The U-Net that outlines the skull in the crop, in `head_unet` and in the detectors that borrow it.
OUTLINE_SIZE, OUTLINE_DEPTHS, OUTLINE_WIDTHS = (128, 160), (1, 1, 2), (96, 64, 48, 24)
OUTLINE_MARGIN = 1.25  # leaves room for the finder's error


class Sighting(NamedTuple):
    """The finder's answer, with the thumbnail, the frame's place on it, and each cell's vote."""

    skull: Skull
    thumbnail: tf.Tensor
    placement: Placement
    logits: tf.Tensor
    votes: tf.Tensor


class SkullFinder(keras.Model):
    """Each cell of a thumbnail votes for a whole ellipse, so a skull that the scan cuts off is still whole.

    A vote is the centre's xy, the log of the mean radius, the log of the axes' ratio, and the cosine and
    sine of twice the angle. It runs in float32, since everything after it sees the crop that it chooses.

    Call: uint8 `(batch, height, width)` gives a `Sighting`, whether or not there is a head.
    """

    def __init__(self) -> None:
        super().__init__(name="skull_finder", dtype="float32")
        self.thumbnail = layers.Thumbnail(THUMBNAIL_SIZE)
        with precision_scope("float32"):
            picture = keras.Input((*THUMBNAIL_SIZE, 1))
            x = resnet_stages(layers.ContrastNormalization()(picture), (1, 1, 1), batch_norm=False)[-1]
            for name, size in (("reduce", 1), ("widen1", 3), ("widen2", 3)):
                x = keras.layers.Conv2D(
                    96, size, padding="same", activation="relu", kernel_initializer="he_normal", name=name
                )(x)
            x = keras.layers.Conv2D(7, 1, kernel_initializer=output_initializer(0.003), name="votes")(x)
            self.network = keras.Model(picture, keras.layers.Reshape((-1, 7))(x), name="network")
        self.built = True

    def call(self, grey: tf.Tensor) -> Sighting:
        thumbnail, placement = self.thumbnail(grey)
        logits, offsets, shapes = tf.split(self.network(thumbnail), [1, 2, 4], axis=-1)
        votes = tf.concat([_CELLS + offsets * _TYPICAL_RADIUS_PX, shapes], axis=-1)
        centre, log_radius, elongation, cos, sin = tf.split(_elected(logits, votes), [2, 1, 1, 1, 1], axis=1)
        log_axes = tf.clip_by_value(log_radius + tf.nn.relu(elongation) * [0.5, -0.5], -3.0, 2.0)
        skull = Skull(
            (centre - placement.shift) / placement.scale,
            _TYPICAL_RADIUS_PX * tf.exp(log_axes) / placement.scale,
            tf.atan2(sin, cos + 1e-6)[:, 0] / 2,
        )
        return Sighting(skull, thumbnail, placement, logits, votes)


def _elected(logits: tf.Tensor, votes: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.nn.softmax(logits[..., 0])[..., None] * votes, axis=1)


def finder_loss(sighting: Sighting, truth: Skull) -> tf.Tensor:
    """Each frame's loss: the cells inside the skull should have the say, and each should be right."""
    scale, shift = sighting.placement
    on_canvas = Skull(truth.centre * scale + shift, tf.maximum(truth.semi_axes * scale, 1.0), truth.angle)
    major, minor = tf.unstack(tf.math.log(on_canvas.semi_axes / _TYPICAL_RADIUS_PX), axis=1)
    shape = [(major + minor) / 2, major - minor, tf.cos(2 * truth.angle), tf.sin(2 * truth.angle)]
    wanted = tf.concat([on_canvas.centre, tf.stack(shape, axis=1)], axis=1)[:, None]
    per_radius = tf.exp(-shape[0]) / _TYPICAL_RADIUS_PX
    direction = tf.minimum(2 * shape[1], 0.5)  # a round skull has none
    ones = tf.ones_like(direction)
    weights = tf.stack([per_radius, per_radius, 2 * ones, ones, direction, direction], axis=1)[:, None]

    def errors(votes: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(weights * tf.abs(votes - wanted), axis=-1)

    say = tf.nn.softmax(-3 * on_canvas.radii(_CELLS) ** 2)
    return (
        0.3 * keras.losses.kl_divergence(say, tf.nn.softmax(sighting.logits[..., 0]))
        + 0.5 * tf.reduce_sum(say * errors(sighting.votes), axis=1)
        + errors(_elected(sighting.logits, sighting.votes)[:, None])[:, 0]
    )


def cover_of(logits: tf.Tensor) -> tf.Tensor:
    """`(batch, cells)`: how much of each cell is head. Faint false positives would swell the ellipse."""
    likelihood = tf.sigmoid(tf.reshape(logits, [-1, logits.shape[1] * logits.shape[2]]))
    return tf.clip_by_value((likelihood - 0.03) / 0.94, 0.0, 1.0)


def cells_in_frame(logits: tf.Tensor, crop: Crop) -> tuple[tf.Tensor, tf.Tensor]:
    """Where the cells of a crop's logits lie in the frame, `(batch, cells, 2)`, and one's area there."""
    stride = 2 * crop.middle[1] / logits.shape[1]
    return crop.frame_points(cell_places(*logits.shape[1:3]) * stride), crop.step[:, 0] * crop.step[
        :, 1
    ] * stride**2


def outlined_skull(logits: tf.Tensor, crop: Crop) -> Skull:
    """The ellipse with the area and moments of a U-Net's outline; the crop's own as the outline fades."""
    places, cell_area = cells_in_frame(logits, crop)
    cover, rough = cover_of(logits), tf.cast(crop.skull.radii(places) <= 1, tf.float32)
    usual_area = np.prod(logits.shape[1:3]) * math.pi / 4 / OUTLINE_MARGIN**2
    cover += rough * tf.nn.relu(1 - tf.reduce_sum(cover, axis=1, keepdims=True) / (0.2 * usual_area))
    centre, spread, cells = moments(cover, places)
    return Skull.from_moments(centre, spread, cells * cell_area)
