"""What turns a detector into a grader of fetal heads: the plane, anatomical priors and the verdict."""

import dataclasses
from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfsono import layers
from tfsono.anatomy import PLANES, STANDARD_PLANE, STRUCTURES
from tfsono.errors import InputError
from tfsono.layers.head.plane_guard import fingerprint
from tfsono.protocols import Protocol, choose_protocol
from tfsono.zoo.backbones.blocks import output_initializer
from tfsono.zoo.detection.detector import Detector, Features, NetworkInput
from tfsono.zoo.head.close_up import CloseUp
from tfsono.zoo.model import Settings


@dataclasses.dataclass(frozen=True)
class GradingSettings(Settings):
    classes: Sequence[str] = STRUCTURES
    priors: bool = True
    one_per_hemisphere: bool = True  # of the paired structures
    standard_odds: float = 1.0  # on the transthalamic plane; without a checklist, only in complete frames
    close_up_size: Sequence[int] = ()  # see `CloseUp`


def summary_classifier(outputs: int, summary_width: int, name: str) -> keras.Layer:
    layer = keras.layers.Dense(
        outputs, kernel_initializer=output_initializer(0.05), dtype="float32", name=name
    )
    layer.build((None, summary_width))
    return layer


class HeadGrading(Detector):
    """Mixed into a detector, it adds to the outputs:

    - `plane_probabilities` `(batch, 4)` over `planes`, while the plane head can be trusted;
    - `score`, `standard` and `quality`: see `HeadVerdict`.

    `call` and `predict` take a `protocol`, by name or as a `Protocol`, and a `pass_mark`.
    """

    planes = PLANES
    frame_targets = ("plane", "flags")

    def create_frame_heads(self) -> None:
        settings = self.settings
        summary_width = self.overview.outputs[1].shape[1]
        if settings.close_up_size:
            maps = (self.trunk.outputs[1], self.overview.outputs[0])
            self.close_up = CloseUp(settings.close_up_size, maps, self.precision)
            summary_width += self.close_up.network.output.shape[1]
        self.plane_classifier = summary_classifier(len(PLANES), summary_width, "plane")
        self.plane_guard = layers.PlaneGuard(name="plane_guard")
        self.priors = layers.AnatomicalPriors(self.classes, settings.one_per_hemisphere)
        self.clarity = layers.Clarity()
        self.verdict = layers.HeadVerdict(self.classes, name="verdict")
        self._check_guard = cache(tf.function(self._guard_matches, autograph=False).get_concrete_function)

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        # Files from before this prior answer as they did.
        return super().from_config({"one_per_hemisphere": False, **config}, custom_objects)

    @property
    def finds_skull(self) -> bool:
        return False

    @property
    def detects_in_crop(self) -> bool:
        return False

    @property
    def thresholds(self) -> np.ndarray:
        """The confidence from which each class counts as found. Assign to it to change them."""
        return self.verdict.thresholds.numpy()

    @thresholds.setter
    def thresholds(self, values: Sequence[float] | np.ndarray) -> None:
        given = np.asarray(values, np.float32)
        if given.shape != (len(self.classes),) or not ((given > 0) & (given <= 1)).all():
            raise InputError(
                f"thresholds are one number above 0 and up to 1 for each of {', '.join(self.classes)}"
            )
        self.verdict.thresholds.assign(given)

    # Grading

    def call(
        self,
        inputs: Any,
        training: bool = False,
        protocol: str | Protocol | None = None,
        pass_mark: int | None = None,
    ) -> dict[str, tf.Tensor]:
        chosen = choose_protocol(protocol, pass_mark, self.finds_skull)
        seen = self.network_input(inputs)
        features = self.features(seen.canvas, training=False)
        boxes, scores = self.detections(seen, features)
        if self.settings.priors:
            scores = self.priors(
                boxes, scores, midline_y=self.view_size[0] / 2 if self.detects_in_crop else None
            )
        return self.graded(seen, features, boxes, scores, chosen)

    def graded(
        self, seen: NetworkInput, features: Features, boxes: tf.Tensor, scores: tf.Tensor, protocol: Protocol
    ) -> dict[str, tf.Tensor]:
        outputs, best = self.ranked(seen, boxes, scores), tf.reduce_max(scores, axis=2)
        if self.output_state():
            outputs["plane_probabilities"] = self.plane_probabilities(
                self._plane_logits(seen, features), self.verdict.completeness(best)[:, None]
            )
        return outputs | self.verdict(
            best, outputs.get("plane_probabilities"), self.clarity(seen.canvas), protocol=protocol
        )

    def plane_probabilities(self, logits: tf.Tensor, share_of_odds: tf.Tensor | float = 1.0) -> tf.Tensor:
        favour = share_of_odds * np.log(self.settings.standard_odds)
        return tf.nn.softmax(logits + favour * tf.one_hot(STANDARD_PLANE, len(PLANES)))

    def _plane_logits(self, seen: NetworkInput, features: Features) -> tf.Tensor:
        summaries = [tf.cast(features.summary, tf.float32)]
        if self.settings.close_up_size:
            summaries.append(self.close_up(seen.canvas, features.coarse, features.context))
        return self.plane_classifier(tf.concat(summaries, axis=1))

    # Keeping the plane head honest

    def under_plane_head(self) -> list[keras.Model]:
        """The networks whose features the plane head reads."""
        return [self.trunk, self.overview, *([self.close_up] if self.settings.close_up_size else [])]

    def freeze_for_tuning(self) -> None:
        super().freeze_for_tuning()
        # With these frozen the plane head cannot go stale, whatever labels the user has.
        for part in self.under_plane_head():
            part.trainable = False

    def _fingerprint(self) -> tf.Tensor:
        return fingerprint(weight for part in self.under_plane_head() for weight in part.weights)

    def _guard_matches(self) -> tuple[tf.Tensor, tf.Tensor]:
        return self.plane_guard.trusted == self._fingerprint(), self.plane_guard.is_from_old_file()

    def output_state(self) -> bool:
        """Whether the plane head can be trusted."""
        with tf.init_scope():
            matches, is_from_old_file = map(bool, self._check_guard()())
            if is_from_old_file:
                self.trust_plane_head()
                self.plane_guard.start_run()
        return matches or is_from_old_file

    def trust_plane_head(self) -> None:
        """Vouch that the plane head fits the weights under it as they now are."""
        self.plane_guard.trusted.assign(self._fingerprint())

    def fit(self, *args: Any, callbacks: Any = None, **kwargs: Any) -> Any:
        guard = self.plane_guard
        guard.start_run()
        each_epoch = keras.callbacks.LambdaCallback(on_epoch_begin=lambda *_: guard.start_epoch())
        try:
            return super().fit(*args, callbacks=[each_epoch, *tf.nest.flatten(callbacks or [])], **kwargs)
        finally:
            guard.vouch_if_complete(self._fingerprint())  # an optimizer's average replaces the weights last
            guard.start_run()

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        self.plane_guard.adopt(self._fingerprint())
        logs = super().train_step(data)
        self.plane_guard.vouch_if_complete(self._fingerprint())
        return logs

    def frame_losses(
        self, seen: NetworkInput, features: Features, targets: dict[str, tf.Tensor], training: bool
    ) -> dict[str, tf.Tensor]:
        return {"plane": self.plane_loss(self._plane_logits(seen, features), targets, training)}

    def plane_loss(self, logits: tf.Tensor, targets: dict[str, tf.Tensor], training: bool) -> tf.Tensor:
        planes = targets.get("plane", tf.fill(tf.shape(logits)[:1], -1))
        if training and self.term_weights["plane"]:
            self.plane_guard.record(planes)
        return self.plane_guard(logits, planes, training=training)
