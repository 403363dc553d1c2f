"""Finding the body in an MR slice, whose intensities have no unit."""

from typing import NamedTuple

import tensorflow as tf

from tfsono.layers.base import Float32Layer, register
from tfsono.layers.image.windows import moments

TYPICAL_RADIUS_MM = 100.0  # of an adult's upper abdomen
_AIR_SHARE = 0.2  # of the tissue level
_FRAME_AXES = {"axis": (1, 2), "keepdims": True}


class Body(NamedTuple):
    levels: tf.Tensor  # (batch, height, width): 0 for the darkest pixel, 1 for typical tissue
    centre_xy: tf.Tensor  # (batch, 2)
    radius_px: tf.Tensor  # (batch, 1): the root mean square distance of tissue from the centre


@register
class FindBody(Float32Layer):
    """Measures each slice's tissue level, and its body's place and size.

    Intensity scale and offset, a wider field of view and a few very bright pixels hardly move them.

    Call: `(batch, height, width, 1 or 3)` gives a `Body`.
    """

    def call(self, images: tf.Tensor) -> Body:
        grey = tf.reduce_mean(tf.cast(images, tf.float32), axis=-1)
        grey -= tf.reduce_min(grey, **_FRAME_AXES)
        roots = tf.sqrt(grey)  # averaging these keeps fluid from outweighing tissue
        tissue = roots
        for _ in range(2):
            mean_root = tf.math.divide_no_nan(
                tf.reduce_sum(roots * tissue, **_FRAME_AXES), tf.reduce_sum(tissue, **_FRAME_AXES)
            )
            levels = tf.math.divide_no_nan(grey, tf.square(mean_root))
            tissue = tf.clip_by_value(levels / _AIR_SHARE - 1, 0.0, 1.0)
        centre_xy, deviation = moments(tissue)
        return Body(levels, centre_xy, tf.maximum(tf.norm(deviation, axis=1, keepdims=True), 1.0))
