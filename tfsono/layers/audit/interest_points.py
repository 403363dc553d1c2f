"""Points of interest and their features, as a layer that runs OpenCV."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.layers.audit.contours import find_outline
from tfsono.layers.audit.point_features import FEATURE_COUNT, point_features
from tfsono.layers.base import register
from tfsono.layers.classical.adapted import AdaptedLayer

_PUBLISHED_TARGET_PX = 40.0  # we take the source's 60 px region to be half as wide again as what it looks for
_SCALE_RANGE = (0.5, 2.0)


@register
class InterestPoints(AdaptedLayer):
    """The sharpest bends on objects' contours, each with the audit's 245 features.

    It works in `dataset.map` and in a saved `.keras` file, but runs in Python, so it cannot be exported.

    Call: a frame batch as it is before `AdaptiveSpeckleFilter`, after it, and after `StretchEqualize`, each
    `(batch, height, width, 1)`, gives `points` `(batch, n, 2)` as (x, y), `features` `(batch, n, 245)` and
    `found` `(batch, n)`, which is false for padding.
    """

    def __init__(self, max_points: int = 400, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.max_points = max_points
        self.scale = self.add_state("scale")
        self.scale.assign(1.0)
        self.built = True

    def adapt(self, boxes: np.ndarray) -> None:
        """Size the features' windows to these `(n, 4)` xyxy boxes of what is looked for."""
        sides_px = np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1))
        self.scale.assign(np.clip(np.median(sides_px) / _PUBLISHED_TARGET_PX, *_SCALE_RANGE))

    def call(self, original: tf.Tensor, filtered: tf.Tensor, stretched: tf.Tensor) -> dict[str, tf.Tensor]:
        inputs = [original, filtered, stretched, tf.convert_to_tensor(self.scale)]
        points, features, found = tf.numpy_function(
            self._describe, inputs, [tf.float32, tf.float32, tf.bool], stateful=False
        )
        return {
            "points": tf.ensure_shape(points, [None, None, 2]),
            "features": tf.ensure_shape(features, [None, None, FEATURE_COUNT]),
            "found": tf.ensure_shape(found, [None, None]),
        }

    def _describe(self, *inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        stages = [np.rint(stage[..., 0]).astype(np.uint8) for stage in inputs[:3]]
        outlines = [find_outline(stretched, self.max_points) for stretched in stages[2]]
        counts = np.array([len(outline.chosen) for outline in outlines])
        found = np.arange(counts.max(initial=1)) < counts[:, None]
        points, features = (np.zeros((*found.shape, depth), np.float32) for depth in (2, FEATURE_COUNT))
        for row, (outline, original, filtered, stretched) in enumerate(zip(outlines, *stages, strict=True)):
            points[row, found[row]] = outline.points + 0.5  # a pixel's centre, as boxes count
            features[row, found[row]] = point_features(
                original, filtered, stretched, outline, float(inputs[3])
            )
        return points, features, found
