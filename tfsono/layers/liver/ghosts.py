"""Sharp copies of the anatomy: discrete ghosts along the phase-encoding axis, and a jump's double image."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.layers.base import Float32Layer, register
from tfsono.layers.image.local_contrast import window_mean

REACH_PX = 64  # of the surroundings, beyond the liver's window
_INNER = slice(REACH_PX, -REACH_PX)
_SHIFTS_PX = slice(11, 150)  # at shorter ones, Gibbs ringing correlates too
_JUMPS_PX = (7, 22)
_ENERGY_WINDOW_PX = 5
# Detail is levelled above these multiples of the liver's own, so that no single vessel or edge decides.
_LIVER_LEVEL, _BRIGHT_LEVEL, _FAINT_LEVEL = 0.5, 8.0, 0.2
_SLICE_GHOST_ONSET = 9.0  # harmless motion seldom makes a slice correlate more with itself
_MIN_OVERLAP_SHARE = 0.02  # steadies the shifts at which the liver meets only air


@register
class GhostScore(Float32Layer):
    """How clearly the liver's fine detail is a displaced copy of the anatomy.

    A patch cannot tell a vessel's ghost from a vessel; the whole liver's correlations can:

    - with the squared slice, down and across, for ghosts of bright tissue that fall on the liver. Squaring
      also matches those that are a quarter cycle out of phase;
    - with the slice's faint detail, down and across, for ghosts of the liver itself;
    - with itself, in any direction, for a jump's double image.

    What lies around the liver counts only where it matches the liver's own detail.

    Args:
        corroboration: the most that is added to the first of these, at a shift at which the whole slice
            repeats itself. A faint ghost is lost among hundreds of shifts, but not at a known one.

    Call: a region of 0 and 1, `(batch, height, width)`, and the slice with `REACH_PX` more on every side.
    It gives `(batch,)`: the highest correlation over the mean one, which is about 5 without a copy.
    """

    def __init__(self, corroboration: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.corroboration = corroboration

    def call(self, region: tf.Tensor, surroundings: tf.Tensor) -> tf.Tensor:
        def liver_mean(values: tf.Tensor) -> tf.Tensor:
            total, area = (tf.reduce_sum(part, (1, 2), keepdims=True) for part in (values * region, region))
            return total / tf.maximum(area, 1.0) + 1e-9

        surroundings /= liver_mean(surroundings[:, _INNER, _INNER])
        detail = _laplacian(surroundings)
        energy = liver_mean(tf.square(detail[:, _INNER, _INNER]))
        liver = _levelled(detail[:, _INNER, _INNER], _LIVER_LEVEL**2 * energy) * region
        bright = _levelled(_laplacian(tf.square(surroundings)), _BRIGHT_LEVEL**2 * energy)
        faint = _levelled(detail, _FAINT_LEVEL**2 * energy)
        on_liver = _ghosts(liver, bright)
        if self.corroboration:
            everywhere = _ghosts(faint[:, _INNER, _INNER], faint)
            on_liver += tf.clip_by_value(everywhere - _SLICE_GHOST_ONSET, 0.0, self.corroboration)
        return tf.reduce_max(tf.concat([on_liver, _ghosts(liver, faint), _double_image(liver)], 1), 1)


def _ghosts(liver: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
    """`(batch, shifts)`, down and then across."""
    down = _correlations(liver, source[:, :, _INNER])
    across = _correlations(*(tf.transpose(plane, [0, 2, 1]) for plane in (liver, source[:, _INNER])))
    return _prominence(tf.abs(tf.concat([down, across], 1)))


def _double_image(liver: tf.Tensor) -> tf.Tensor:
    least, most = _JUMPS_PX
    lengths_px = np.hypot(*np.mgrid[: most + 1, -most : most + 1]).ravel()
    correlations = tf.reshape(autocorrelation(liver, most), [-1, len(lengths_px)])
    return _prominence(tf.gather(correlations, np.flatnonzero(lengths_px >= least).astype(np.int32), axis=1))


def _prominence(correlations: tf.Tensor) -> tf.Tensor:
    return correlations / (tf.reduce_mean(tf.abs(correlations), 1, keepdims=True) + 1e-9)


def _laplacian(planes: tf.Tensor) -> tf.Tensor:
    """0 on the outermost pixels."""
    around = planes[:, :-2, 1:-1] + planes[:, 2:, 1:-1] + planes[:, 1:-1, :-2] + planes[:, 1:-1, 2:]
    return tf.pad(around - 4 * planes[:, 1:-1, 1:-1], [[0, 0], [1, 1], [1, 1]])


def _levelled(detail: tf.Tensor, floor_energy: tf.Tensor) -> tf.Tensor:
    edge = [_ENERGY_WINDOW_PX // 2] * 2
    energy = window_mean(tf.pad(tf.square(detail), [[0, 0], edge, edge])[..., None], _ENERGY_WINDOW_PX)
    return detail * tf.math.rsqrt(energy[..., 0] + floor_energy)


def _correlations(liver: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
    """For each vertical shift, the products' sum over the size that chance would give it."""
    variances = shifted_products(tf.square(liver), tf.square(source))[:, _SHIFTS_PX]
    floor = _MIN_OVERLAP_SHARE * tf.reduce_max(variances, 1, keepdims=True) + 1e-9
    return shifted_products(liver, source)[:, _SHIFTS_PX] * tf.math.rsqrt(variances + floor)


def shifted_products(inner: tf.Tensor, outer: tf.Tensor) -> tf.Tensor:
    """`(batch, shifts)`: the sum of products with the middle of `outer`, moved 0, 1, ... rows up and down."""
    rows, length = inner.shape[1], inner.shape[1] + outer.shape[1] - 1
    products = tf.matmul(tf.reverse(inner, [1]), outer, transpose_b=True)
    # Reading the padded rows back one element shorter moves each along by one, and so lines up the diagonals.
    flat = tf.reshape(tf.pad(products, [[0, 0], [0, 0], [0, rows]]), [-1, rows * (length + 1)])
    sums = tf.reduce_sum(tf.reshape(flat[:, : rows * length], [-1, rows, length]), 1)
    return (sums + tf.reverse(sums, [1]))[:, length // 2 :]


def autocorrelation(planes: tf.Tensor, reach: int) -> tf.Tensor:
    """For shifts of 0 to `reach` rows and `-reach` to `reach` columns. LiteRT has no inverse FFT."""
    rows, columns = planes.shape[1:]

    def waves(length: int, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        period = length + reach  # so that no shift wraps round
        angles = 2 * np.pi * np.outer(np.arange(period), places) / period
        return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)

    cos_down, sin_down = (tf.matmul(wave, planes) for wave in waves(rows, np.arange(rows)))
    cos, sin = (wave.T for wave in waves(columns, np.arange(columns)))
    power = tf.square(cos_down @ cos - sin_down @ sin) + tf.square(cos_down @ sin + sin_down @ cos)
    cos_down, sin_down = (tf.matmul(wave.T, power) for wave in waves(rows, np.arange(reach + 1)))
    cos, sin = waves(columns, np.arange(-reach, reach + 1))
    return (cos_down @ cos - sin_down @ sin) / ((rows + reach) * (columns + reach))
