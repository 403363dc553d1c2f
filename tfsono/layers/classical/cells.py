"""Histograms over the square cells of a frame, which LBP and HOG share."""

import numpy as np
import tensorflow as tf

from tfsono.errors import InputError


def cell_grid(shape: tuple[int | None, ...], cell_size: int, at_least: int = 1) -> tuple[int, int]:
    """How many whole cells fit down and across a `(batch, height, width, ...)` shape."""
    height, width = shape[1:3]
    if height is None or width is None:
        raise InputError("cell features need frames of one known size; put `SectorCrop` or `Resizing` first")
    if cell_size < 1 or min(height, width) < at_least * cell_size:
        raise InputError(
            f"a {height}x{width} frame cannot hold {at_least}x{at_least} cells of {cell_size} px"
        )
    return height // cell_size, width // cell_size


def cell_histograms(bins: tf.Tensor, weights: tf.Tensor, cell_size: int, bin_count: int) -> tf.Tensor:
    """`weights` summed by `bins`, both `(batch, height, width)`: `(batch, rows, columns, bin_count)`."""
    rows, columns = cell_grid(bins.shape, cell_size)
    cells = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
    first_slots = bin_count * cells.repeat(cell_size, axis=0).repeat(cell_size, axis=1)
    slots_a_frame, batch = rows * columns * bin_count, tf.shape(bins)[0]
    sums = tf.raw_ops.DenseBincount(
        input=tf.reshape(bins + first_slots, [batch, first_slots.size]),
        size=slots_a_frame,
        weights=tf.reshape(weights, [batch, first_slots.size]),
    )
    return tf.reshape(sums, [-1, rows, columns, bin_count])
