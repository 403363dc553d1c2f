"""Small views of a large uint8 frame that read only a few of its pixels.

Each output pixel is the mean of 2x2 nearest samples. That costs what bilinear sampling does, and
aliases less when it shrinks.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.layers.base import Float32Layer, register
from tfsono.layers.image.canvas import Placement, lit_span, luminance
from tfsono.layers.image.sliding import pad_frames, window_extreme

SUPERSAMPLING = 2
_MARKING_CONTRAST, _DARKEST_MARKING = 110.0, 160.0  # grey levels


def grey_bytes(images: tf.Tensor) -> tf.Tensor:
    """`(batch, height, width, 1 or 3)` to uint8 `(batch, height, width)`; grey bytes are not touched."""

    def from_colour() -> tf.Tensor:
        return tf.cast(luminance(images), tf.uint8)

    def from_grey() -> tf.Tensor:
        return tf.squeeze(tf.cast(images, tf.uint8), 3)

    if images.shape[-1] is None:
        return tf.cond(tf.shape(images)[-1] == 3, from_colour, from_grey)
    return from_colour() if images.shape[-1] == 3 else from_grey()


def pixel_places(length: int, per_pixel: int = 1) -> np.ndarray:
    """Evenly spread places along `length` pixels, which span 0 to `length`.

    Each pixel's first place comes first, then each one's second, so that `pooled` adds whole blocks.
    """
    places = (np.arange(length * per_pixel, dtype=np.float32) + 0.5) / per_pixel
    return places.reshape(length, per_pixel).T.ravel()


def cell_places(rows: int, columns: int) -> np.ndarray:
    """`(1, rows * columns, 2)`: the xy of each cell's centre, in cells."""
    return np.stack(np.meshgrid(pixel_places(columns), pixel_places(rows)), axis=-1).reshape(1, -1, 2)


def samples_at(planes: tf.Tensor, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """The values of `(batch, height, width)` at places `(batch, ...)`; 0 beyond the edges."""
    padded = _bordered(planes)
    _, height, width = tf.unstack(tf.shape(padded), 3)

    def index(places: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.minimum(tf.nn.relu(places + 1), tf.cast(length - 1, tf.float32)), tf.int32)

    flat = tf.reshape(padded, [planes.shape[0] or -1, height * width])  # an export keeps its batch of 1
    return tf.gather(flat, index(y, height) * width + index(x, width), batch_dims=1)


def _bordered(planes: tf.Tensor) -> tf.Tensor:
    """With a pixel of 0 on every side. LiteRT cannot `pad` uint8."""
    for axis in (1, 2):
        sides = [1 if other == axis else side for other, side in enumerate(tf.unstack(tf.shape(planes), 3))]
        black = tf.cast(tf.zeros(sides), planes.dtype)
        planes = tf.concat([black, planes, black], axis)
    return planes


def without_markings(samples: tf.Tensor) -> tf.Tensor:
    """Samples at `pixel_places`, with what is thin and far brighter than its ground set to that ground.

    That is callipers, dotted lines and lettering; echoes are broader, or fade into their surroundings.
    """
    levels = darkest = tf.cast(samples, tf.float32)
    for axis in (1, 2):
        darkest = reduce(tf.minimum, tf.split(darkest, SUPERSAMPLING, axis))
    ground = window_extreme(window_extreme(pad_frames(darkest, 1), 2, tf.minimum), 2, tf.maximum)
    limit = tf.maximum(ground + _MARKING_CONTRAST, _DARKEST_MARKING)
    for axis in (1, 2):
        ground, limit = (tf.concat([part] * SUPERSAMPLING, axis) for part in (ground, limit))
    return tf.where(levels > limit, ground, levels)


def pooled(samples: tf.Tensor) -> tf.Tensor:
    """Samples `(batch, rows, columns)` at `pixel_places` to float32 `(batch, height, width, 1)`."""
    sums = tf.cast(samples, tf.float32)
    for axis in (1, 2):
        sums = reduce(tf.add, tf.split(sums, SUPERSAMPLING, axis))
    return tf.expand_dims(sums / SUPERSAMPLING**2, 3)


@register
class Thumbnail(Float32Layer):
    """Each frame without its black borders, in its own shape, centred on a small black canvas.

    The frame's darkest level becomes 0, since video and some screens lift black.

    Call: uint8 `(batch, height, width)` gives float32 `(batch, *size, 1)` and a `Placement`.
    """

    def __init__(self, size: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = tuple(size)

    def call(self, grey: tf.Tensor) -> tuple[tf.Tensor, Placement]:
        height, width = self.size
        whole = tf.cast(grey, tf.float32)  # LiteRT has no maximum of uint8
        top, bottom = lit_span(tf.reduce_max(whole, axis=2))
        left, right = lit_span(tf.reduce_max(whole, axis=1))
        scale = tf.minimum(width / (right - left), height / (bottom - top))[:, None]

        def along(start: tf.Tensor, stop: tf.Tensor, length: int) -> tuple[tf.Tensor, tf.Tensor]:
            start, stop = start[:, None], stop[:, None]
            # Counted from the border, so that rounding does not depend on the border's width.
            places = (pixel_places(length, SUPERSAMPLING) - length / 2) / scale + (stop - start) / 2
            inside = tf.minimum(tf.nn.relu(places), stop - start - 0.01)
            return tf.cast(tf.floor(inside) + start, tf.int32), tf.cast(places == inside, tf.float32)

        (rows, real_rows), (columns, real_columns) = along(top, bottom, height), along(left, right, width)
        samples = tf.gather(tf.gather(grey, rows, axis=1, batch_dims=1), columns, axis=2, batch_dims=1)
        levels = tf.cast(samples, tf.float32)
        levels -= tf.reduce_min(levels, axis=(1, 2), keepdims=True)
        shift = ([width, height] - tf.stack([left + right, top + bottom], axis=1) * scale) / 2
        thumbnail = pooled(levels * real_rows[..., None] * real_columns[:, None])
        return thumbnail, Placement(tf.tile(scale, [1, 2]), shift)
