"""Speckle reduction that spares edges."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.errors import InputError
from tfsono.layers.base import register
from tfsono.layers.classical.adapted import AdaptedLayer, batches_of
from tfsono.layers.image.canvas import luminance
from tfsono.layers.image.sliding import median_3x3, pad_frames, window_extreme, window_sum

_WINDOW, _MEAN_WINDOW = 11, 5
_DARKEST_TISSUE = 15.0
_UNIFORM_SHARE = 0.25  # of the windows in tissue


@register
class AdaptiveSpeckleFilter(AdaptedLayer):
    """The 5x5 mean where variance / mean in an 11x11 window is under a threshold, else the 3x3 median.

    Edges are reflected, as in tensorflow-addons' filters, so a frame needs at least 6 pixels a side.

    Args:
        threshold: the scanner's own ratio in uniform regions, until `adapt` measures it.

    Call: `(batch, height, width, 1 or 3)` gives float32 `(batch, height, width, 1)`.
    """

    def __init__(self, threshold: float = 3.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.threshold = threshold
        self.ratio = self.add_state("ratio")
        self.ratio.assign(threshold)
        self.built = True

    def adapt(self, images: Any) -> None:
        """Measure the ratio on an array or batches of frames: its upper quartile in their evenest tissue."""
        ratios = []
        for batch in batches_of(images):
            mean, variance = _moments(luminance(tf.constant(batch)))
            # A region is uniform where the local mean itself hardly changes.
            brightest, darkest = (
                window_extreme(mean, _WINDOW, end).numpy() for end in (tf.maximum, tf.minimum)
            )
            inner = np.s_[:, _WINDOW // 2 : -(_WINDOW // 2), _WINDOW // 2 : -(_WINDOW // 2)]
            all_ratios = tf.math.divide_no_nan(variance, mean).numpy()[inner]
            for high, low, ratio in zip(brightest, darkest, all_ratios, strict=True):
                if (tissue := low > _DARKEST_TISSUE).any():
                    unevenness = high[tissue] / low[tissue]
                    ratios.append(
                        np.quantile(
                            ratio[tissue][unevenness <= np.quantile(unevenness, _UNIFORM_SHARE)], 0.75
                        )
                    )
        if not ratios:
            raise InputError("these frames show no tissue to measure speckle in")
        self.ratio.assign(np.median(ratios))

    def call(self, images: tf.Tensor) -> tf.Tensor:
        grey = luminance(images)
        padded = pad_frames(grey, _WINDOW // 2, "REFLECT")
        mean, variance = _moments(padded)

        def inner(size: int) -> tf.Tensor:
            spare = (_WINDOW - size) // 2
            return padded[:, spare:-spare, spare:-spare]

        smooth = window_sum(inner(_MEAN_WINDOW), _MEAN_WINDOW) * _MEAN_WINDOW**-2
        return tf.where(variance < self.ratio * mean, smooth, median_3x3(inner(3)))[..., None]

    def compute_output_shape(self, images_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (*images_shape[:3], 1)


def _moments(grey: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    mean = window_sum(grey, _WINDOW) * _WINDOW**-2
    return mean, window_sum(tf.square(grey), _WINDOW) * _WINDOW**-2 - tf.square(mean)
