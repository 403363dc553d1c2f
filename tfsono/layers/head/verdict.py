"""From detections and plane to score, verdict and quality."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfsono.anatomy import DEFAULT_PASS_MARK, REQUIRED_STRUCTURES, STANDARD_PLANE, STRUCTURES
from tfsono.layers.base import Float32Layer, register


@register
class HeadVerdict(Float32Layer):
    """Counts the structures found, and decides whether a frame is a standard transthalamic plane.

    A class is found when its best detection reaches its entry in `thresholds`. A frame is standard when
    its likeliest plane is transthalamic, T and CSP are found, and the count reaches the pass mark.
    `quality` is the product of that plane's probability, the five structures' mean confidence, and clarity.

    Call: each class's best confidence `(batch, classes)`, plane probabilities or None, and clarity
    `(batch,)` give `score`, `standard` and `quality`. Without the plane there is only `score`, and
    without the five structures nothing.
    """

    def __init__(self, classes: Sequence[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classes = tuple(classes)
        self.thresholds = self.add_weight(
            name="thresholds",
            shape=(len(classes),),
            initializer=keras.initializers.Constant(0.5),
            trainable=False,
        )
        self.built = True

    def _of(self, values: tf.Tensor, names: Sequence[str]) -> tf.Tensor:
        return tf.gather(values, [self.classes.index(name) for name in names], axis=1)

    def completeness(self, confidence: tf.Tensor) -> tf.Tensor:
        """1 where the structures meet the default rule; 0 where one it needs is under half its threshold."""
        if not set(STRUCTURES) <= set(self.classes):
            return tf.zeros_like(confidence[:, 0])
        found = tf.clip_by_value(2 * confidence / tf.maximum(self.thresholds, 1e-6) - 1, 0.0, 1.0)
        best = tf.math.top_k(self._of(found, STRUCTURES), DEFAULT_PASS_MARK).values
        return tf.reduce_min(tf.concat([best, self._of(found, REQUIRED_STRUCTURES)], axis=1), axis=1)

    def call(
        self,
        confidence: tf.Tensor,
        plane_probabilities: tf.Tensor | None,
        clarity: tf.Tensor,
        pass_mark: int | tf.Tensor = DEFAULT_PASS_MARK,
    ) -> dict[str, tf.Tensor]:
        if not set(STRUCTURES) <= set(self.classes):
            return {}
        found = tf.cast(confidence >= self.thresholds, tf.int32)
        score = tf.reduce_sum(self._of(found, STRUCTURES), axis=1)
        if plane_probabilities is None:
            return {"score": score}
        right_plane = tf.argmax(plane_probabilities, axis=1, output_type=tf.int32) == STANDARD_PLANE
        has_required = tf.reduce_min(self._of(found, REQUIRED_STRUCTURES), axis=1) > 0
        visibility = tf.reduce_mean(self._of(confidence, STRUCTURES), axis=1)
        return {
            "score": score,
            "standard": right_plane & has_required & (score >= pass_mark),
            "quality": plane_probabilities[:, STANDARD_PLANE] * visibility * clarity,
        }
