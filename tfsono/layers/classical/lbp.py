"""Local binary patterns (Ojala et al. 2002)."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.layers.base import Float32Layer, register
from tfsono.layers.classical.cells import cell_grid, cell_histograms
from tfsono.layers.image.canvas import luminance
from tfsono.layers.image.sliding import pad_frames

BIN_COUNT = 59
_TIE_LEVELS = 1e-3  # a neighbour this little below the centre equals it, whatever the CPU's rounding
# The diagonal neighbours lie on the unit circle, between four pixels: bilinear shares of each.
_DIAGONAL = 0.5**0.5
_CORNER_SHARE, _SIDE_SHARE = _DIAGONAL**2, _DIAGONAL * (1 - _DIAGONAL)


def _uniform_bins() -> np.ndarray:
    """Each 8-bit code's bin, numbered as scikit-image's `nri_uniform`."""
    bins = np.full(256, BIN_COUNT - 1)
    bins[0], bins[255] = 0, BIN_COUNT - 2
    for ones in range(1, 8):
        for turn in range(8):
            code = sum(1 << (bit - turn) % 8 for bit in range(ones))
            bins[code] = 1 + (ones - 1) * 8 + turn
    return bins


@register
class LocalBinaryPattern(Float32Layer):
    """A 59-bin histogram of uniform 8-neighbour patterns for each cell, L2-normalised by cell.

    The codes are scikit-image's `local_binary_pattern(image, 8, 1, "nri_uniform")`, except that ties are
    exact: a flat patch has one code at every grey level. Pixels beyond the last whole cell are left out.

    Call: `(batch, height, width, 1 or 3)` of a known size gives `(batch, cells * 59)`.
    """

    def __init__(self, cell_size: int = 30, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cell_size = cell_size

    def call(self, images: tf.Tensor) -> tf.Tensor:
        rows, columns = cell_grid(images.shape, self.cell_size)
        codes = _codes(luminance(images), rows * self.cell_size, columns * self.cell_size)
        counts = cell_histograms(codes, tf.ones_like(codes, tf.float32), self.cell_size, 256)
        merge = np.eye(BIN_COUNT, dtype=np.float32)[_uniform_bins()]
        histograms = tf.math.l2_normalize(tf.matmul(tf.reshape(counts, [-1, 256]), merge), axis=1)
        return tf.reshape(histograms, [-1, rows * columns * BIN_COUNT])

    def compute_output_shape(self, images_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        rows, columns = cell_grid(images_shape, self.cell_size)
        return images_shape[0], rows * columns * BIN_COUNT


def _codes(grey: tf.Tensor, height: int, width: int) -> tf.Tensor:
    """The 8-bit code of each pixel in the top left `height` x `width`; bits run anticlockwise from east."""
    padded = pad_frames(grey, 1)

    def shifted(down: int, right: int) -> tf.Tensor:
        return tf.slice(padded, [0, 1 + down, 1 + right], [-1, height, width])

    # Both sides of each diagonal comparison are divided by the side pixels' share, which saves products.
    level = shifted(0, 0) - _TIE_LEVELS
    diagonal_level = level * ((_CORNER_SHARE + 2 * _SIDE_SHARE) / _SIDE_SHARE)
    sides = [shifted(0, 1), shifted(-1, 0), shifted(0, -1), shifted(1, 0)]
    corners = [shifted(-1, 1), shifted(-1, -1), shifted(1, -1), shifted(1, 1)]
    codes = tf.zeros_like(level, tf.uint8)
    for turn in range(4):
        diagonal = corners[turn] * (_CORNER_SHARE / _SIDE_SHARE) + sides[turn] + sides[(turn + 1) % 4]
        for bit, is_set in ((2 * turn, sides[turn] >= level), (2 * turn + 1, diagonal >= diagonal_level)):
            codes += tf.cast(is_set, tf.uint8) * (1 << bit)
    return tf.ensure_shape(tf.cast(codes, tf.int32), [None, height, width])
