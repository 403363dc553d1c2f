"""Histograms of oriented gradients (Dalal and Triggs 2005)."""

import math
from typing import Any

import tensorflow as tf

from tfsono.layers.base import Float32Layer, register
from tfsono.layers.classical.cells import cell_grid, cell_histograms
from tfsono.layers.image.canvas import luminance

_CLIP = 0.2
_EPSILON = 1e-5


def _unit(vectors: tf.Tensor) -> tf.Tensor:
    return vectors * tf.math.rsqrt(tf.reduce_sum(tf.square(vectors), axis=-1, keepdims=True) + _EPSILON**2)


@register
class HistogramOfGradients(Float32Layer):
    """[-1 0 1] gradients, unsigned orientation bins for each cell, and overlapping blocks under L2-Hys.

    It equals scikit-image's `hog(image, orientations, (cell_size,) * 2, (block_size,) * 2)`, but for
    float32 rounding of an angle that lies on a bin's edge. Colour is turned grey first.

    Call: `(batch, height, width, 1 or 3)` of a known size gives `(batch, features)`.
    """

    def __init__(
        self, cell_size: int = 30, orientations: int = 9, block_size: int = 2, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.cell_size, self.orientations, self.block_size = cell_size, orientations, block_size

    def call(self, images: tf.Tensor) -> tf.Tensor:
        rows, columns = cell_grid(images.shape, self.cell_size, self.block_size)
        height, width = rows * self.cell_size, columns * self.cell_size
        grey = tf.ensure_shape(luminance(images), [None, *images.shape[1:3]])
        down = tf.pad(grey[:, 2:] - grey[:, :-2], [[0, 0], [1, 1], [0, 0]])[:, :height, :width]
        across = tf.pad(grey[:, :, 2:] - grey[:, :, :-2], [[0, 0], [0, 0], [1, 1]])[:, :height, :width]
        # `atan` is vectorised and `atan2` is not; unsigned angles need no quadrant.
        turns = tf.atan(down / (across + 1e-20)) * (self.orientations / math.pi)
        bins = tf.floor(turns)
        bins = tf.cast(tf.where(bins < 0, bins + self.orientations, bins), tf.int32)
        magnitudes = tf.sqrt(tf.square(down) + tf.square(across))
        cells = cell_histograms(bins, magnitudes, self.cell_size, self.orientations) / self.cell_size**2
        block = [1, self.block_size, self.block_size, 1]
        blocks = tf.image.extract_patches(cells, block, [1] * 4, [1] * 4, "VALID")
        return tf.reshape(
            _unit(tf.minimum(_unit(blocks), _CLIP)), [-1, self.compute_output_shape(images.shape)[1]]
        )

    def compute_output_shape(self, images_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        rows, columns = cell_grid(images_shape, self.cell_size, self.block_size)
        blocks = (rows - self.block_size + 1) * (columns - self.block_size + 1)
        return images_shape[0], blocks * self.block_size**2 * self.orientations
