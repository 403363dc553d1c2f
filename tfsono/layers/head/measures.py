"""What the checklist measures on a head: its exposure, its place in the scan, and its midline."""

import math

import numpy as np
import tensorflow as tf

from tfsono.layers.head.skull import Skull, turned
from tfsono.layers.image.canvas import Placement
from tfsono.layers.image.sampling import samples_at

_BONE_CELL_PX, _BONE_CELLS = 8, 12  # cells are too large for a calliper to light one up
_TISSUE_SHARE = 0.012  # of the thumbnail's brightest pixel
_LEAST_SCAN_PX = 320.0
_LANDMARK_WEIGHT = 0.07  # against the log of the axes' ratio, which is about 0.2 in a usual head
# Points that cover the unit disc evenly, along a sunflower's spiral.
_SEEDS = np.arange(400)
_SPIRAL = np.sqrt((_SEEDS + 0.5) / len(_SEEDS)) * np.exp(1j * _SEEDS * math.pi * (3 - math.sqrt(5)))
_DISC = np.stack([_SPIRAL.real, _SPIRAL.imag], axis=1)[None].astype(np.float32)


def brightness(crop: tf.Tensor) -> tf.Tensor:
    """The grey level of the brightest parts of a crop `(batch, height, width, 1)`, which are bone."""
    cells = tf.nn.avg_pool2d(crop, _BONE_CELL_PX, _BONE_CELL_PX, "VALID")
    count = cells.shape[1] * cells.shape[2]
    return tf.reduce_mean(
        tf.math.top_k(tf.reshape(cells, [-1, count]), min(count, _BONE_CELLS)).values, axis=1
    )


def sharpness(crop: tf.Tensor) -> tf.Tensor:
    """The brain's curvature over one pixel against that over four: 0.33 in a usual frame, 0.15 if blurred.

    Means of square roots keep a few sharp callipers from making a blurred frame sharp.
    """
    _, height, width, _ = crop.shape
    brain = crop[:, height // 5 : -height // 5, width // 5 : -width // 5, 0]

    def curvature(gap: int) -> tf.Tensor:
        down = brain[:, 2 * gap :] - 2 * brain[:, gap:-gap] + brain[:, : -2 * gap]
        across = brain[:, :, 2 * gap :] - 2 * brain[:, :, gap:-gap] + brain[:, :, : -2 * gap]
        return tf.add_n([tf.reduce_mean(tf.sqrt(tf.abs(bend)), (1, 2)) for bend in (down, across)])

    return tf.square(curvature(1) / (curvature(4) + 1e-3))


def place_in_scan(skull: Skull, thumbnail: tf.Tensor, placement: Placement) -> tuple[tf.Tensor, tf.Tensor]:
    """The skull's width as a share of the scan's height, and the share of its area outside the scan.

    The scan is whatever has tissue on both sides, or above and below: that takes in fluid and shadows.
    """
    darkest = -tf.nn.max_pool2d(-thumbnail, 2, 2, "VALID")[..., 0]  # wipes out lettering and rulers
    least = _TISSUE_SHARE * tf.reduce_max(darkest, axis=(1, 2), keepdims=True)
    tissue = tf.cast(darkest > least, tf.float32)
    scan = tf.maximum(_between(tissue, axis=1), _between(tissue, axis=2))
    scale, shift = placement.scale[:, None] / 2, placement.shift[:, None] / 2
    x, y = tf.unstack(skull.points(_DISC) * scale + shift, axis=-1)
    outside = 1 - tf.reduce_mean(samples_at(scan, x, y), axis=1)
    rows = tf.cast(tf.reduce_sum(scan, axis=2) > scan.shape[2] / 8, tf.float32)
    # Black around a small picture may be silent tissue and no border, so a scan counts as no lower than
    # this if the frame has the room. Padding beneath a frame is no room.
    room_px = (scan.shape[1] - 2 * shift[:, 0, 1]) / scale[:, 0, 1]
    height_px = tf.maximum(tf.reduce_sum(rows, axis=1) / scale[:, 0, 1], tf.minimum(room_px, _LEAST_SCAN_PX))
    return 2 * skull.semi_axes[:, 1] / height_px, outside


def _between(tissue: tf.Tensor, axis: int) -> tf.Tensor:
    before = tf.cumsum(tissue, axis)
    return tf.minimum(tf.minimum(before, tf.reduce_sum(tissue, axis, keepdims=True) - before + tissue), 1.0)


def midline_angle(skull: Skull, landmarks: tf.Tensor, found: tf.Tensor) -> tf.Tensor:
    """The skull's long axis; the rounder the head, the more it follows the line from thalami to cavum.

    `landmarks` `(batch, 2, 2)` are those two's centres, and `found` `(batch, 2)` is 1 for each that counts.
    """
    x, y = tf.unstack(landmarks[:, 1] - landmarks[:, 0], axis=1)
    along_landmarks = _LANDMARK_WEIGHT * found[:, 0] * found[:, 1] / (x * x + y * y + 1e-6)
    along_axis = tf.math.log(skull.semi_axes[:, 0] / skull.semi_axes[:, 1]) + 1e-4
    # Lines have no direction, so their angles are doubled to be averaged.
    sin = along_axis * tf.sin(2 * skull.angle) + along_landmarks * 2 * x * y
    return tf.atan2(sin, along_axis * tf.cos(2 * skull.angle) + along_landmarks * (x * x - y * y)) / 2


def midline_offset(skull: Skull, angle: tf.Tensor, landmarks: tf.Tensor, found: tf.Tensor) -> tf.Tensor:
    """How far the farther landmark lies from the line that halves the skull, in half-widths of the skull."""
    aside = turned(landmarks - skull.centre[:, None], -angle)[..., 1]
    return tf.reduce_max(tf.abs(aside) * found, axis=1) / skull.semi_axes[:, 1]
