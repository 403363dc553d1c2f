"""Region-of-interest max pooling (Girshick, "Fast R-CNN", 2015)."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfsono.layers.base import Float32Layer, register


def _level_count(length: int, cells: int) -> int:
    """How many powers of two the longest possible cell needs."""
    return min(length, -(-length // cells) + 1).bit_length()


def _doubling_maxima(features: tf.Tensor, axis: int, levels: int) -> list[tf.Tensor]:
    """Item `k` holds at `i` the maximum over `i .. i + 2**k - 1`. What wraps round is never read."""
    tables = [features]
    for level in range(levels - 1):
        head, tail = tf.split(tables[-1], [2**level, -1], axis=axis)
        tables.append(tf.maximum(tables[-1], tf.concat([tail, head], axis=axis)))
    return tables


def _covering_windows(
    low: tf.Tensor, high: tf.Tensor, length: int, cells: int
) -> tuple[tf.Tensor, tuple[tf.Tensor, tf.Tensor]]:
    """For each cell of the spans `low..high`: a level, and where the two windows that cover it start."""
    start = tf.clip_by_value(tf.cast(tf.floor(low), tf.int32), 0, length - 1)[..., None]
    extent = tf.clip_by_value(tf.cast(tf.math.ceil(high), tf.int32)[..., None] - start, 1, length - start)
    cell = tf.range(cells)
    first = start + cell * extent // cells
    stop = start + ((cell + 1) * extent + cells - 1) // cells
    powers = tf.constant([2**level for level in range(_level_count(length, cells))])
    level = tf.reduce_sum(tf.cast((stop - first)[..., None] >= powers, tf.int32), axis=-1) - 1
    return level, (first, stop - tf.gather(powers, level))


@register
class ROIMaxPooling(Float32Layer):
    """Cuts each region into a grid and takes the true maximum of every cell.

    A region covers each feature that it touches. Cell `i` of `n` over `h` features spans
    `floor(i * h / n)` to `ceil((i + 1) * h / n)`. Any cell is the union of four windows whose sides are
    powers of two, so a few shifted maxima of the whole map and four look-ups answer every region.

    Call: features `(batch, rows, columns, channels)` and xyxy boxes `(batch, n, 4)`, in pixels of which
    `stride` make one feature, give `(batch, n, *cells, channels)`.
    """

    def __init__(self, cells: Sequence[int] = (7, 7), stride: int = 16, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cells, self.stride = tuple(cells), stride

    def call(self, features: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
        _, rows, columns, channels = features.shape
        row_levels, column_levels = _level_count(rows, self.cells[0]), _level_count(columns, self.cells[1])
        tables = [
            table
            for tall in _doubling_maxima(features, 1, row_levels)
            for table in _doubling_maxima(tall, 2, column_levels)
        ]
        lookup = tf.reshape(tf.stack(tables), [-1, channels])
        x0, y0, x1, y1 = tf.unstack(boxes / self.stride, axis=-1)
        row_level, row_starts = _covering_windows(y0, y1, rows, self.cells[0])
        column_level, column_starts = _covering_windows(x0, x1, columns, self.cells[1])
        batch = tf.shape(features)[0]
        table = row_level[..., None] * column_levels + column_level[..., None, :]
        base = (table * batch + tf.range(batch)[:, None, None, None]) * (rows * columns)
        corners = [base + y[..., None] * columns + x[..., None, :] for y in row_starts for x in column_starts]
        a, b, c, d = tf.unstack(tf.gather(lookup, tf.stack(corners)))
        return tf.maximum(tf.maximum(a, b), tf.maximum(c, d))
