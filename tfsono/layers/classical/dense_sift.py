"""SIFT-type descriptors on a regular grid, in stock operations."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.errors import InputError
from tfsono.layers.base import Float32Layer, register
from tfsono.layers.classical.cells import cell_grid
from tfsono.layers.image.canvas import luminance

_ORIENTATIONS, _BINS_A_SIDE = 8, 4
_VOTE_COSINE = 0.7  # a gradient votes for the orientations within 45 degrees of its own
_FAINT_SUM = 3.0  # patches whose votes sum to less, in grey levels a pixel, are noise and stay short


@register
class DenseSIFT(Float32Layer):
    """4x4 spatial bins of 8 signed orientations for each patch of a grid, as RootSIFT.

    Departures from Lowe's SIFT: no keypoint detection, and no rotation to a main orientation, since the
    probe fixes what is up; gradients at half resolution; box-shaped spatial bins; and a square root in
    place of clipping.

    Args:
        bin_size: a spatial bin's side in pixels. A patch is four times as wide; one that holds a whole
            organ's outline makes far better words than one that holds speckle.
        stride: pixels from one patch to the next; even, and a divisor of `bin_size`.

    Call: `(batch, height, width, 1 or 3)` of a known size gives `(batch, patches, 128)`. A flat patch is 0.
    """

    def __init__(self, bin_size: int = 24, stride: int = 8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not 2 <= stride <= bin_size or stride % 2 or bin_size % stride:
            raise InputError(
                f"the descriptors' stride, {stride}, must be even and divide bin_size, {bin_size}"
            )
        self.bin_size, self.stride = bin_size, stride

    def call(self, images: tf.Tensor) -> tf.Tensor:
        _, count, depth = self.compute_output_shape(images.shape)
        grey = tf.ensure_shape(luminance(images), [None, *images.shape[1:3]])
        # Taking one pixel's level away makes a flat frame's slopes exactly zero, whatever the rounding.
        padded = tf.pad(grey - grey[:, :1, :1], [[0, 0], [1, 1], [1, 1]], "SYMMETRIC")[..., None]
        slopes = tf.nn.conv2d(padded, _directional_derivatives(), 2, "VALID")
        # The squares of eight evenly turned projections add up to four times the magnitude's square.
        spread = np.full((1, 1, _ORIENTATIONS, _ORIENTATIONS), _VOTE_COSINE**2 / 4, np.float32)
        votes = tf.nn.relu(slopes - tf.sqrt(tf.nn.conv2d(tf.square(slopes), spread, 1, "VALID")))
        steps = self.bin_size // self.stride
        cells = tf.nn.avg_pool2d(votes, self.stride // 2, self.stride // 2, "VALID")
        bins = tf.sqrt(tf.nn.avg_pool2d(cells, steps, 1, "VALID"))
        patches = tf.reshape(
            tf.gather(
                tf.reshape(bins, [-1, bins.shape[1] * bins.shape[2], _ORIENTATIONS]),
                _patch_bins(bins.shape[1], bins.shape[2], steps),
                axis=1,
            ),
            [-1, count, depth],
        )
        return patches * tf.math.rsqrt(tf.reduce_sum(tf.square(patches), 2, keepdims=True) + _FAINT_SUM)

    def compute_output_shape(self, images_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        span = _BINS_A_SIDE * self.bin_size // self.stride
        rows, columns = (side - span + 1 for side in cell_grid(images_shape, self.stride, span))
        return images_shape[0], rows * columns, _BINS_A_SIDE**2 * _ORIENTATIONS


def _directional_derivatives() -> np.ndarray:
    """`(4, 4, 1, 8)` kernels: smoothed slopes in grey levels a pixel, clockwise from east."""
    across = np.outer(np.array([1, 3, 3, 1]) / 8, np.array([-1, -1, 1, 1]) / 4)
    angles = np.arange(_ORIENTATIONS) * 2 * np.pi / _ORIENTATIONS
    kernels = across[..., None] * np.cos(angles) + across.T[..., None] * np.sin(angles)
    return kernels[:, :, None].astype(np.float32)


def _patch_bins(rows: int, columns: int, steps: int) -> np.ndarray:
    """Row-major indices of each patch's 4x4 bins, which lie `steps` apart."""
    span = (_BINS_A_SIDE - 1) * steps + 1
    indices = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
    return np.lib.stride_tricks.sliding_window_view(indices, (span, span))[..., ::steps, ::steps].ravel()
