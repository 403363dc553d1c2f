"""From detections and plane to the count of structures, and the frame's quality."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfsono.anatomy import DEFAULT_PASS_MARK, REQUIRED_STRUCTURES, STANDARD_PLANE, STRUCTURES
from tfsono.layers.base import Float32Layer, register
from tfsono.protocols import Protocol, choose_protocol


@register
class HeadVerdict(Float32Layer):
    """Counts the structures found, and judges a frame by a protocol.

    A class is found when its best detection reaches its entry in `thresholds`. `quality` is the product of
    the transthalamic plane's probability, the five structures' mean confidence, and clarity.

    Call: each class's best confidence `(batch, classes)`, plane probabilities or None, and clarity
    `(batch,)` give `score`, `standard` and `quality`. Without the plane there is only `score`, and
    without the five structures nothing. `checklist` says whether the criteria that need the skull hold.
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

    @property
    def has_structures(self) -> bool:
        return set(STRUCTURES) <= set(self.classes)

    def of(self, values: tf.Tensor, names: Sequence[str]) -> tf.Tensor:
        """The columns of these classes."""
        return tf.gather(values, [self.classes.index(name) for name in names], axis=1)

    def completeness(self, confidence: tf.Tensor) -> tf.Tensor:
        """1 where the structures meet the default rule; 0 where one it needs is under half its threshold."""
        if not self.has_structures:
            return tf.zeros_like(confidence[:, 0])
        found = tf.clip_by_value(2 * confidence / tf.maximum(self.thresholds, 1e-6) - 1, 0.0, 1.0)
        best = tf.math.top_k(self.of(found, STRUCTURES), DEFAULT_PASS_MARK).values
        return tf.reduce_min(tf.concat([best, self.of(found, REQUIRED_STRUCTURES)], axis=1), axis=1)

    def found(self, confidence: tf.Tensor) -> dict[str, tf.Tensor]:
        return dict(zip(self.classes, tf.unstack(confidence >= self.thresholds, axis=1), strict=True))

    def anatomy_criteria(
        self, confidence: tf.Tensor, plane_probabilities: tf.Tensor, protocol: Protocol
    ) -> dict[str, tf.Tensor]:
        plane = tf.argmax(plane_probabilities, axis=1, output_type=tf.int32)
        return protocol.anatomy_criteria(plane, self.found(confidence))

    def call(
        self,
        confidence: tf.Tensor,
        plane_probabilities: tf.Tensor | None,
        clarity: tf.Tensor,
        pass_mark: int | None = None,
        protocol: str | Protocol = "structures",
        checklist: dict[str, tf.Tensor] | None = None,
    ) -> dict[str, tf.Tensor]:
        if not self.has_structures:
            return {}
        score = tf.reduce_sum(self.of(tf.cast(confidence >= self.thresholds, tf.int32), STRUCTURES), axis=1)
        if plane_probabilities is None:
            return {"score": score}
        protocol = choose_protocol(protocol, pass_mark, finds_skull=checklist is not None)
        holds = self.anatomy_criteria(confidence, plane_probabilities, protocol) | dict(checklist or {})
        visibility = tf.reduce_mean(self.of(confidence, STRUCTURES), axis=1)
        return {
            "score": score,
            "standard": protocol.is_met(holds, score),
            "quality": plane_probabilities[:, STANDARD_PLANE] * visibility * clarity,
        }
