"""Cutting the region of interest out of a scanner's screen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.layers.base import Float32Layer, register
from tfsono.layers.image.canvas import lit_span, luminance, resampling_matrix
from tfsono.layers.image.sampling import SUPERSAMPLING, pixel_places, pooled, without_markings
from tfsono.layers.image.sliding import window_extreme

_GRID = (72, 96)
_THINNEST_TISSUE = 4  # grid steps; lettering, rulers and the grey bar are thinner
_BLACK_LEVEL = 2.0  # JPEG noise around the sector
_MOSTLY_SCAN = 0.75  # of a frame's area
_WINDOW_RADIUS, _WINDOW_FADE = 1.2, 0.1  # in half sides; a corner lies at 1.41


@register
class SectorCrop(Float32Layer):
    """Finds the scan sector, resizes it to one size and blanks its corners, where lettering sits.

    The box is the tissue's centre of brightness, plus and minus `reach` standard deviations. Unlike a
    bounding box, it hardly moves with text, borders of any flat grey, or gain.

    Args:
        size: the output's `(height, width)`.
        reach: 1.73 spans an evenly bright rectangle; less zooms in.

    Call: `(batch, height, width, 1 or 3)` gives float32 `(batch, *size, 1)` in the input's grey levels.
    `boxes`, `(batch, 4)` xyxy, take the place of the found ones wherever they have an area.
    """

    def __init__(self, size: Sequence[int] = (256, 256), reach: float = 1.6, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size, self.reach = tuple(size), reach

    def call(self, images: tf.Tensor, boxes: tf.Tensor | None = None) -> tf.Tensor:
        grey = luminance(images)
        return self.blank_corners(self.cut(grey, self.find(grey, boxes)))

    def find(self, grey: tf.Tensor, given: tf.Tensor | None = None) -> tf.Tensor:
        """Each `(height, width)` frame's box, xyxy."""
        weights = tf.sqrt(_tissue(grey)) + 1e-6  # a blank frame is taken whole
        left, right = self._span(tf.reduce_sum(weights, axis=1), tf.shape(grey)[2])
        top, bottom = self._span(tf.reduce_sum(weights, axis=2), tf.shape(grey)[1])
        found = tf.stack([left, top, right, bottom], axis=1)
        if given is None:
            return found
        return tf.where(tf.reduce_all(given[:, 2:] > given[:, :2], axis=1, keepdims=True), given, found)

    def bounds(self, grey: tf.Tensor) -> tf.Tensor:
        """Each frame's box around all its tissue, xyxy. A frame that is mostly scan is taken whole."""
        lit = tf.sign(_tissue(grey))
        (left, right), (top, bottom) = (_lit_shares(tf.reduce_mean(lit, axis)) for axis in (1, 2))
        is_screen = (right - left) * (bottom - top) < _MOSTLY_SCAN
        shares = tf.where(is_screen[:, None], tf.stack([left, top, right, bottom], axis=1), [0.0, 0, 1, 1])
        return shares * frame_ends(grey)

    def _span(self, profile: tf.Tensor, length_px: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        count = profile.shape[1]
        places = np.arange(count, dtype=np.float32) + _THINNEST_TISSUE / 2
        shares = profile / tf.reduce_sum(profile, axis=1, keepdims=True)
        centre = tf.reduce_sum(shares * places, axis=1)
        variance = tf.reduce_sum(shares * tf.square(places - centre[:, None]), axis=1)
        half = self.reach * tf.sqrt(variance + _THINNEST_TISSUE)
        step_px = tf.cast(length_px, tf.float32) / (count + _THINNEST_TISSUE - 1)
        return (centre - half) * step_px, (centre + half) * step_px

    def cut(self, grey: tf.Tensor, boxes: tf.Tensor, erase_markings: bool = False) -> tf.Tensor:
        """The boxes' contents at `size`, antialiased; black where a box leaves its frame."""
        left, top, right, bottom = tf.unstack(boxes, 4, axis=1)

        def weights(start: tf.Tensor, stop: tf.Tensor, axis: int) -> tf.Tensor:
            # Markings stand out only at a finer scale than the crop's.
            count = self.size[axis] * (SUPERSAMPLING if erase_markings else 1)
            matrix = resampling_matrix(start, stop, count / (stop - start), tf.shape(grey)[axis + 1], count)
            if not erase_markings:
                return matrix
            order = pixel_places(self.size[axis], SUPERSAMPLING) * SUPERSAMPLING
            return tf.gather(matrix, order.astype(np.int32), axis=1)

        crops = tf.matmul(tf.matmul(weights(top, bottom, 0), grey), weights(left, right, 1), transpose_b=True)
        return tf.reshape(pooled(without_markings(crops)) if erase_markings else crops, [-1, *self.size, 1])

    def blank_corners(self, crops: tf.Tensor) -> tf.Tensor:
        radius = np.hypot(*np.meshgrid(*(np.linspace(-1, 1, side) for side in self.size), indexing="ij"))
        return crops * np.clip((_WINDOW_RADIUS - radius) / _WINDOW_FADE, 0, 1).astype(np.float32)[..., None]

    def compute_output_shape(self, images_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (images_shape[0], *self.size, 1)


def frame_ends(grey: tf.Tensor) -> tf.Tensor:
    """Width, height, width and height: what turns shares of a frame into an xyxy box."""
    return tf.cast(tf.gather(tf.shape(grey), [2, 1, 2, 1]), tf.float32)


def _tissue(grey: tf.Tensor) -> tf.Tensor:
    """On a coarse grid, the brightness of what is textured and thicker than lettering; 0 elsewhere."""
    coarse = tf.squeeze(tf.image.resize(tf.expand_dims(grey, 3), _GRID, "nearest"), 3)
    darkest = window_extreme(coarse, 2, tf.minimum)
    textured = tf.where(window_extreme(coarse, 2, tf.maximum) > darkest, darkest, 0.0)
    return tf.nn.relu(window_extreme(textured, _THINNEST_TISSUE - 1, tf.minimum) - _BLACK_LEVEL)


def _lit_shares(profile: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Where the tissue starts and stops along one side, as shares of it; 0 and 1 if there is none."""
    start, stop = lit_span(profile)
    steps = profile.shape[1] + _THINNEST_TISSUE - 1
    return start / steps, (stop + _THINNEST_TISSUE - 1) / steps
