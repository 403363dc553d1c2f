"""What the three detectors share: everything before the trunk, and everything after the raw boxes."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfsono import boxes as box_ops
from tfsono import layers
from tfsono.anatomy import DEFAULT_PASS_MARK, PLANES, STANDARD_PLANE, STRUCTURES
from tfsono.errors import InputError
from tfsono.zoo.backbones.trunks import TRUNKS, build_trunk
from tfsono.zoo.core.precision import precision_scope
from tfsono.zoo.detection.box_targets import dense_targets
from tfsono.zoo.detection.map_metric import BinnedMeanAveragePrecision
from tfsono.zoo.head.close_up import CloseUp
from tfsono.zoo.head.plane_head import build_overview, build_plane_classifier
from tfsono.zoo.model import Settings, ZooModel, leaf_layers

_MIN_CONFIDENCE = 1e-3  # weaker detections are noise, and would only pad the output


@dataclasses.dataclass(frozen=True)
class DetectorSettings(Settings):
    classes: Sequence[str] = STRUCTURES
    trunk: str = "vgg16"
    canvas_size: Sequence[int] = (720, 960)  # height and width that the trunk sees
    overview_width: int = 256
    close_up_size: Sequence[int] = ()  # of a window on the head, which the plane head then sees too
    suppression_iou: float = 0.3
    candidates_per_class: int = 100
    max_detections: int = 100
    vote: bool = False  # average each detection with its near twins
    priors: bool = True
    standard_odds: float = 1.0  # favours the transthalamic plane in frames that show its structures


class Features(NamedTuple):
    fine: tf.Tensor
    coarse: tf.Tensor
    context: tf.Tensor
    summary: tf.Tensor


def _as_mapping(inputs: Any) -> Mapping[str, Any]:
    return inputs if isinstance(inputs, Mapping) else {"images": inputs}


class Detector(ZooModel):
    """A detector with a plane head and the verdict.

    Call: uint8 `(batch, height, width, 1 or 3)` gives

    - `boxes` `(batch, n, 4)`, xyxy in the input's pixels; `labels` `(batch, n)` into `classes`, -1 as
      padding; `confidence` `(batch, n)`, best first; `num_detections`;
    - `plane_probabilities` `(batch, 4)` over `planes`, while the plane head can be trusted;
    - `score`, `standard` and `quality`: see `HeadVerdict`.
    """

    task = "detection"
    planes = PLANES
    no_target = -1
    validation_metrics = ("map50",)

    def create_layers(self) -> None:
        settings = self.settings
        if settings.trunk not in TRUNKS:
            raise InputError(f"trunk {settings.trunk!r} is unknown; choose from {', '.join(TRUNKS)}")
        self.fit_to_canvas = layers.FitToCanvas(settings.canvas_size)
        self.normalize = layers.ContrastNormalization()
        with precision_scope(self.precision):
            self.trunk = build_trunk(settings.trunk, self.trunk_input_size())
            self.overview = build_overview(self.trunk.outputs[1].shape[1:], settings.overview_width)
        summary_width = self.overview.outputs[1].shape[1]
        if settings.close_up_size:
            maps = (self.trunk.outputs[1], self.overview.outputs[0])
            self.close_up = CloseUp(settings.close_up_size, maps, self.precision)
            summary_width += self.close_up.network.output.shape[1]
        self.plane_classifier = build_plane_classifier(summary_width)
        self.plane_guard = layers.PlaneGuard(name="plane_guard")
        self.suppress = layers.NonMaxSuppression(
            settings.suppression_iou, settings.candidates_per_class, settings.vote
        )
        self.priors = layers.AnatomicalPriors(self.classes)
        self.clarity = layers.Clarity()
        self.verdict = layers.HeadVerdict(self.classes, name="verdict")
        self.map_metric = BinnedMeanAveragePrecision(len(self.classes))

    def trunk_input_size(self) -> tuple[int | None, int | None]:
        return tuple(self.settings.canvas_size)

    def training_canvas(self, canvas: tf.Tensor, boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return canvas, boxes

    def candidates(self, features: Features, proposals: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        """Boxes `(batch, classes, n, 4)` on the canvas and their scores, before suppression."""
        raise NotImplementedError

    def detection_losses(
        self,
        features: Features,
        proposals: tf.Tensor | None,
        boxes: tf.Tensor,
        labels: tf.Tensor,
        training: bool,
    ) -> dict[str, tf.Tensor]:
        """Each frame's loss terms, given the true boxes on the canvas."""
        raise NotImplementedError

    @property
    def thresholds(self) -> np.ndarray:
        """The confidence from which each class counts as found. Assign to it to change them."""
        return self.verdict.thresholds.numpy()

    @thresholds.setter
    def thresholds(self, values: Sequence[float] | np.ndarray) -> None:
        self.verdict.thresholds.assign(np.asarray(values, np.float32))

    def output_state(self) -> bool:
        """Whether the plane head can be trusted."""
        with tf.init_scope():
            return bool(self.plane_guard.trusted.numpy())

    def under_plane_head(self) -> list[keras.Model]:
        """The networks whose features the plane head reads."""
        return [self.trunk, self.overview, *([self.close_up] if self.settings.close_up_size else [])]

    def freeze_for_tuning(self) -> None:
        # With these frozen the plane head cannot go stale, whatever labels the user has.
        for part in self.under_plane_head():
            part.trainable = False
        # A few frames a batch give worse statistics than those that the model has.
        for _, layer in leaf_layers(self):
            if isinstance(layer, keras.layers.BatchNormalization):
                layer.trainable = False

    def _look(self, inputs: Any) -> tuple[tf.Tensor, Any, tf.Tensor | None]:
        """The canvas, each frame's place on it, and the caller's proposals there."""
        given = _as_mapping(inputs)
        canvas, placement = self.fit_to_canvas(given["images"])
        return canvas, placement, placement.to_canvas(given["proposals"]) if "proposals" in given else None

    def features(self, canvas: tf.Tensor, training: bool) -> Features:
        fine, coarse = self.trunk(self.normalize(canvas), training=training)
        return Features(fine, coarse, *self.overview(coarse, training=training))

    def _plane_logits(self, canvas: tf.Tensor, features: Features) -> tf.Tensor:
        summaries = [tf.cast(features.summary, tf.float32)]
        if self.settings.close_up_size:
            summaries.append(self.close_up(canvas, features.coarse, features.context))
        return self.plane_classifier(tf.concat(summaries, axis=1))

    def call(
        self, inputs: Any, training: bool = False, pass_mark: int = DEFAULT_PASS_MARK
    ) -> dict[str, tf.Tensor]:
        if pass_mark not in range(len(STRUCTURES) + 1):
            raise InputError(
                f"the pass mark is a whole number from 0 to {len(STRUCTURES)}, not {pass_mark!r}"
            )
        canvas, placement, proposals = self._look(inputs)
        features = self.features(canvas, training=False)
        boxes, scores = self._suppressed(*self.candidates(features, proposals))
        outputs = self._ranked(boxes, scores)
        frame_size = tf.shape(_as_mapping(inputs)["images"])
        in_frame = box_ops.clip(placement.to_frame(outputs["boxes"]), frame_size[1], frame_size[2])
        outputs["boxes"] = tf.where(outputs["labels"][..., None] >= 0, in_frame, 0.0)
        best = tf.reduce_max(scores, axis=2)
        if self.output_state():
            favour = self.verdict.completeness(best)[:, None] * np.log(self.settings.standard_odds)
            logits = self._plane_logits(canvas, features) + favour * tf.one_hot(STANDARD_PLANE, len(PLANES))
            outputs["plane_probabilities"] = tf.nn.softmax(logits)
        return outputs | self.verdict(
            best, outputs.get("plane_probabilities"), self.clarity(canvas), pass_mark=pass_mark
        )

    def _suppressed(self, boxes: tf.Tensor, scores: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        _, classes, count = scores.shape
        boxes, scores = self.suppress(tf.reshape(boxes, [-1, count, 4]), tf.reshape(scores, [-1, count]))
        kept = scores.shape[1]
        boxes, scores = tf.reshape(boxes, [-1, classes, kept, 4]), tf.reshape(scores, [-1, classes, kept])
        scores = tf.where(scores >= _MIN_CONFIDENCE, scores, 0.0)
        return boxes, self.priors(boxes, scores) if self.settings.priors else scores

    def _ranked(self, boxes: tf.Tensor, scores: tf.Tensor) -> dict[str, tf.Tensor]:
        _, classes, count = scores.shape
        total = classes * count
        confidence, order = tf.math.top_k(
            tf.reshape(scores, [-1, total]), min(total, self.settings.max_detections)
        )
        return {
            "boxes": tf.gather(tf.reshape(boxes, [-1, total, 4]), order, batch_dims=1),
            "labels": tf.where(confidence > 0, order // count, -1),
            "confidence": confidence,
            "num_detections": tf.reduce_sum(tf.cast(confidence > 0, tf.int32), axis=1),
        }

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        if self.compiled and self.loss:
            raise InputError("a detector brings its own losses; compile it with an optimizer alone")
        if not kwargs.get("initial_epoch"):  # else an earlier run goes on
            self.plane_guard.start_run()
        return super().fit(*args, **kwargs)

    def unpack(self, data: Any) -> tuple[Any, dict[str, tf.Tensor]]:
        inputs, targets = super().unpack(data)
        given = _as_mapping(inputs)
        targets = given.get("bounding_boxes", targets)
        inputs = {key: given[key] for key in ("images", "proposals") if key in given}
        inputs = tf.nest.map_structure(
            lambda x: x.to_tensor() if isinstance(x, tf.RaggedTensor) else x, inputs
        )
        return inputs, dense_targets(targets, len(self.classes))

    def loss_terms(self, images: Any, targets: dict[str, tf.Tensor], training: bool) -> dict[str, tf.Tensor]:
        canvas, placement, proposals = self._look(images)
        boxes = placement.to_canvas(targets["boxes"])
        if training:
            canvas, boxes = self.training_canvas(canvas, boxes)
        features = self.features(canvas, training)
        if training:
            features_move = any(part.trainable_weights for part in self.under_plane_head())
            self.plane_guard.record(targets["plane"], features_move)
        plane_loss = self.plane_guard(
            self._plane_logits(canvas, features), targets["plane"], training=training
        )
        return {
            "plane": plane_loss,
            **self.detection_losses(features, proposals, boxes, targets["labels"], training),
        }

    def update_validation_metrics(self, images: Any, targets: dict[str, tf.Tensor]) -> None:
        # Grappler merges this pass through the trunk with the loss's.
        self.map_metric.update_state(targets, self(images))
