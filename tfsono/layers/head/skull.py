"""A batch of skull ellipses in the graph, and the window that shows each one level and at one size."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsono import boxes as box_ops
from tfsono.layers.base import Float32Layer, register
from tfsono.layers.image.sampling import SUPERSAMPLING, pixel_places, pooled, samples_at, without_markings

_TINY = 1e-6


def turned(xy: tf.Tensor, angle: tf.Tensor) -> tf.Tensor:
    """Points `(batch, n, 2)`, turned clockwise on screen by each frame's `angle`."""
    cos, sin = tf.cos(angle)[:, None, None], tf.sin(angle)[:, None, None]
    return cos * xy + sin * tf.concat([-xy[..., 1:], xy[..., :1]], axis=-1)


class Skull(NamedTuple):
    """Ellipses in pixels: `centre` xy and `semi_axes` (major, minor), both `(batch, 2)`, and `angle`.

    The angle is the major axis's, clockwise from x, in radians within a quarter turn of level.
    """

    centre: tf.Tensor
    semi_axes: tf.Tensor
    angle: tf.Tensor

    @classmethod
    def from_rows(cls, rows: tf.Tensor) -> "Skull":
        """From `(batch, 5)`, in the order and units of `tfsono.ellipses.Ellipse`."""
        return cls(rows[:, :2], rows[:, 2:4], ((rows[:, 4] + 90) % 180 - 90) * (math.pi / 180))

    @classmethod
    def from_moments(cls, centre: tf.Tensor, spread: tf.Tensor, area: tf.Tensor) -> "Skull":
        """The ellipse of that area whose shape is that of the covariance `spread`, `(batch, 2, 2)`."""
        mean, half_gap = (spread[:, 0, 0] + spread[:, 1, 1]) / 2, (spread[:, 0, 0] - spread[:, 1, 1]) / 2
        radius = tf.sqrt(half_gap * half_gap + spread[:, 0, 1] * spread[:, 0, 1])
        stretch = tf.sqrt(tf.sqrt((mean + radius + _TINY) / (tf.nn.relu(mean - radius) + _TINY)))
        semi_axes = tf.sqrt(area / math.pi)[:, None] * tf.stack([stretch, 1 / stretch], axis=1)
        return cls(centre, semi_axes, tf.atan2(spread[:, 0, 1], half_gap) / 2)

    def rows(self) -> tf.Tensor:
        degrees = self.angle[:, None] * (180 / math.pi)
        return tf.concat([self.centre, self.semi_axes, tf.where(degrees < 0, degrees + 180, degrees)], axis=1)

    def points(self, on_unit_circle: Any) -> tf.Tensor:
        """Where points `(batch or 1, n, 2)` of the unit circle's plane lie in the frame."""
        return self.centre[:, None] + turned(on_unit_circle * self.semi_axes[:, None], self.angle)

    def radii(self, xy: tf.Tensor) -> tf.Tensor:
        """For points `(batch or 1, n, 2)`: 0 at the centre, and 1 on the outline."""
        own = turned(xy - self.centre[:, None], -self.angle) / tf.maximum(self.semi_axes[:, None], _TINY)
        return tf.sqrt(tf.reduce_sum(own * own, axis=-1))

    def jittered(self, amount: float) -> "Skull":
        """As a finder might get it wrong. Now and then the angle is far off, as it is in a round head."""
        noise = tf.random.normal([tf.shape(self.angle)[0], 7])
        turn = noise[:, 5] * tf.where(noise[:, 6] > 1.3, 0.4, 0.1)
        growth = tf.exp(amount * (noise[:, 2:4] + noise[:, 4:5]))
        return Skull(
            self.centre + amount * noise[:, :2] * self.semi_axes, self.semi_axes * growth, self.angle + turn
        )


def moments(cover: tf.Tensor, places: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Centre, covariance and sum of weights `(batch, n)` at `places` `(batch or 1, n, 2)`."""
    total = tf.reduce_sum(cover, axis=1)
    shares = (cover / (total[:, None] + _TINY))[..., None]
    centre = tf.reduce_sum(shares * places, axis=1)
    offsets = places - centre[:, None]
    return centre, tf.matmul(shares * offsets, offsets, transpose_a=True), total


class Crop(NamedTuple):
    """Where a window lies: its `skull`, its pixels' `step` xy in the frame's, and its `middle` xy.

    A box is taken for a rounded structure that lies along the skull, at `box_angle`. So it keeps its size
    on the way into the window and back, where turning its corners would make it swell.
    """

    skull: Skull
    step: tf.Tensor
    middle: tf.Tensor
    box_angle: tf.Tensor

    def frame_points(self, xy: tf.Tensor) -> tf.Tensor:
        level = (xy - self.middle) * self.step[:, None]
        return self.skull.centre[:, None] + turned(level, self.skull.angle)

    def to_frame(self, boxes: tf.Tensor) -> tf.Tensor:
        sizes = _resized(box_ops.sizes(boxes) * self.step[:, None], tf.cos(2 * self.box_angle))
        return box_ops.from_centers(self.frame_points(box_ops.centers(boxes)), sizes)

    def to_canvas(self, boxes: tf.Tensor) -> tf.Tensor:
        level = turned(box_ops.centers(boxes) - self.skull.centre[:, None], -self.skull.angle)
        # Near 45 degrees every box is square, and says nothing of the structure's shape.
        cos = tf.cos(2 * self.box_angle)
        sizes = _resized(box_ops.sizes(boxes), cos / tf.maximum(cos * cos, 0.25))
        return box_ops.from_centers(level / self.step[:, None] + self.middle, sizes / self.step[:, None])


def _resized(sizes: tf.Tensor, factor: tf.Tensor) -> tf.Tensor:
    """Turning an ellipse keeps its box's width² + height², and scales width² - height² by cos(2 angle)."""
    squares = sizes * sizes
    mean = tf.reduce_mean(squares, axis=-1, keepdims=True)
    # No structure is made thinner than a fifth of its length, unless its box already is.
    least = tf.minimum(0.08 * mean, tf.reduce_min(squares, axis=-1, keepdims=True))
    return tf.sqrt(tf.clip_by_value(mean + (squares - mean) * factor[:, None, None], least, 2 * mean - least))


def _snapped(values: tf.Tensor, steps_a_unit: int) -> tf.Tensor:
    return tf.floor(values * steps_a_unit + 0.5) / steps_a_unit


@register
class SkullWindow(Float32Layer):
    """Cuts the skull out of each frame, with its long axis level and both axes filling the window.

    It reads only the pixels that it needs, so its cost does not grow with the frame.

    Args:
        size: the window's `(height, width)`.
        margin: the window's sides, in the skull's axes.
        erase_markings: take callipers and lettering out.

    Call: uint8 `(batch, height, width)` and a `Skull` give float32 `(batch, *size, 1)`, black beyond the
    frame, and the `Crop`.
    """

    def __init__(
        self, size: Sequence[int], margin: float, erase_markings: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.size, self.margin, self.erase_markings = tuple(size), margin, erase_markings

    def call(self, grey: tf.Tensor, skull: Skull) -> tuple[tf.Tensor, Crop]:
        # Rounding differs with the size of a batch, and must not decide which pixels are read.
        skull = Skull(_snapped(skull.centre, 4), _snapped(skull.semi_axes, 4), _snapped(skull.angle, 512))
        middle = np.array(self.size[::-1], np.float32) / 2
        step = self.margin * skull.semi_axes / middle
        down, across = (pixel_places(side, SUPERSAMPLING) - side / 2 for side in self.size)
        along, beside = across * step[:, :1], down * step[:, 1:]
        cos, sin = (_snapped(ratio(skull.angle), 2**12)[:, None] for ratio in (tf.cos, tf.sin))
        x = (skull.centre[:, :1] + cos * along)[:, None] - (sin * beside)[..., None]
        y = (skull.centre[:, 1:] + sin * along)[:, None] + (cos * beside)[..., None]
        samples = samples_at(grey, x, y)
        window = pooled(without_markings(samples) if self.erase_markings else samples)
        return window, Crop(skull, step, tf.constant(middle), skull.angle)
