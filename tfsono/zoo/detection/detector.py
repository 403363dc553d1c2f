"""What the three detectors share: everything before the trunk, and everything after the raw boxes."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import keras
import tensorflow as tf

from tfsono import boxes as box_ops
from tfsono import layers
from tfsono.errors import InputError
from tfsono.zoo.backbones.trunks import TRUNKS, build_trunk
from tfsono.zoo.core.gradient import GradientModel
from tfsono.zoo.core.precision import precision_scope
from tfsono.zoo.detection.box_targets import dense_targets
from tfsono.zoo.detection.map_metric import BinnedMeanAveragePrecision
from tfsono.zoo.detection.overview import build_overview
from tfsono.zoo.model import BackboneParts, Settings, leaf_layers

_MIN_CONFIDENCE = 1e-3  # weaker detections are noise, and would only pad the output


@dataclasses.dataclass(frozen=True)
class DetectorSettings(Settings):
    trunk: str = "vgg16"
    canvas_size: Sequence[int] = (720, 960)  # height and width that a whole frame is resized to
    overview_width: int = 256
    suppression_iou: float = 0.3
    candidates_per_class: int = 100
    max_detections: int = 100
    vote: bool = False  # box voting


class NetworkInput(NamedTuple):
    """What the trunk sees. `placement` carries boxes `to_canvas` and `to_frame`."""

    canvas: tf.Tensor
    placement: Any
    proposals: tf.Tensor | None  # the caller's, on the canvas
    frame_size: tf.Tensor  # height and width
    scene: Any = None  # what a subclass found out while it chose the canvas


class Features(NamedTuple):
    fine: tf.Tensor
    coarse: tf.Tensor
    context: tf.Tensor
    summary: tf.Tensor


def as_mapping(inputs: Any) -> Mapping[str, Any]:
    return inputs if isinstance(inputs, Mapping) else {"images": inputs}


class Detector(GradientModel):
    """Finds boxes of any classes.

    Call: uint8 `(batch, height, width, 1 or 3)` gives `boxes` `(batch, n, 4)`, xyxy in the input's pixels;
    `labels` `(batch, n)` into `classes`, -1 as padding; `confidence` `(batch, n)`, best first; and
    `num_detections`.
    """

    task = "detection"
    no_target = -1
    validation_metrics = ("map50",)
    input_keys: ClassVar[tuple[str, ...]] = ("images", "proposals")
    frame_targets: ClassVar[tuple[str, ...]] = ()  # keys of the targets that label a whole frame

    def create_layers(self) -> None:
        settings = self.settings
        if settings.trunk not in TRUNKS:
            raise InputError(f"trunk {settings.trunk!r} is unknown; choose from {', '.join(TRUNKS)}")
        self.fit_to_canvas = layers.FitToCanvas(settings.canvas_size)
        self.normalize = layers.ContrastNormalization()
        with precision_scope(self.precision):
            self.trunk = build_trunk(settings.trunk, self.trunk_input_size())
            self.overview = build_overview(self.trunk.outputs[1].shape[1:], settings.overview_width)
        self.create_frame_heads()
        self.suppress = layers.NonMaxSuppression(
            settings.suppression_iou, settings.candidates_per_class, settings.vote
        )
        self.map_metric = BinnedMeanAveragePrecision(len(self.classes))

    def create_frame_heads(self) -> None:
        """Make the layers that judge a whole frame. Saved files list their weights before the boxes'."""

    @property
    def view_size(self) -> tuple[int, ...]:
        """The height and width of the canvas on which boxes are found."""
        return tuple(self.settings.canvas_size)

    def trunk_input_size(self) -> Sequence[int | None]:
        return self.view_size

    def feature_inputs(self, size: Sequence[int | None]) -> list[keras.KerasTensor]:
        """Inputs like the fine, coarse and context maps of a canvas of this size."""
        fine, coarse = self.trunk.compute_output_shape((None, *size, 1))
        shapes = (fine, coarse, self.overview.compute_output_shape(coarse)[0])
        return [keras.Input(shape[1:], dtype=self.trunk.outputs[0].dtype) for shape in shapes]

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

    def frame_losses(
        self, seen: NetworkInput, features: Features, targets: dict[str, tf.Tensor], training: bool
    ) -> dict[str, tf.Tensor]:
        """The loss terms of what `create_frame_heads` made."""
        return {}

    def freeze_for_tuning(self) -> None:
        self.trunk.trainable = self.overview.trainable = False
        # A few frames a batch give worse statistics than those that the model has.
        for _, layer in leaf_layers(self):
            if isinstance(layer, keras.layers.BatchNormalization):
                layer.trainable = False

    def backbone_parts(self) -> BackboneParts:
        return BackboneParts(lambda images: self.normalize(self.network_input(images).canvas), self.trunk)

    def choose_canvas(self, inputs: Mapping[str, Any], training: bool) -> tuple[tf.Tensor, Any, Any]:
        """The `canvas`, `placement` and `scene` of a `NetworkInput`."""
        canvas, placement = self.fit_to_canvas(inputs["images"])
        return canvas, placement, None

    def network_input(self, inputs: Any, training: bool = False) -> NetworkInput:
        given = as_mapping(inputs)
        canvas, placement, scene = self.choose_canvas(given, training)
        proposals = None
        if "proposals" in given:
            proposals = placement.to_canvas(given["proposals"])
            proposals = tf.where(self._in_view(proposals)[..., None], proposals, 0.0)
        return NetworkInput(canvas, placement, proposals, tf.shape(given["images"])[1:3], scene)

    def _in_view(self, boxes: tf.Tensor) -> tf.Tensor:
        centres = box_ops.centers(boxes)
        return tf.reduce_all((centres >= 0) & (centres <= self.view_size[::-1]), axis=-1)

    def features(self, canvas: tf.Tensor, training: bool) -> Features:
        fine, coarse = self.trunk(self.normalize(canvas), training=training)
        return Features(fine, coarse, *self.overview(coarse, training=training))

    def call(self, inputs: Any, training: bool = False) -> dict[str, tf.Tensor]:
        seen = self.network_input(inputs)
        return self.ranked(seen, *self.detections(seen, self.features(seen.canvas, training=False)))

    def detections(self, seen: NetworkInput, features: Features) -> tuple[tf.Tensor, tf.Tensor]:
        """Boxes `(batch, classes, n, 4)` on the canvas, best first, and their scores; 0 if suppressed."""
        boxes, scores = self.candidates(features, seen.proposals)
        _, classes, count = scores.shape
        boxes, scores = self.suppress(tf.reshape(boxes, [-1, count, 4]), tf.reshape(scores, [-1, count]))
        kept = scores.shape[1]
        boxes, scores = tf.reshape(boxes, [-1, classes, kept, 4]), tf.reshape(scores, [-1, classes, kept])
        return boxes, tf.where(scores >= _MIN_CONFIDENCE, scores, 0.0)

    def ranked(self, seen: NetworkInput, boxes: tf.Tensor, scores: tf.Tensor) -> dict[str, tf.Tensor]:
        """The outputs, from what `detections` gives."""
        _, classes, count = scores.shape
        total = classes * count
        confidence, order = tf.math.top_k(
            tf.reshape(scores, [-1, total]), min(total, self.settings.max_detections)
        )
        best = tf.gather(tf.reshape(boxes, [-1, total, 4]), order, batch_dims=1)
        in_frame = box_ops.clip(seen.placement.to_frame(best), seen.frame_size[0], seen.frame_size[1])
        return {
            "boxes": tf.where(confidence[..., None] > 0, in_frame, 0.0),
            "labels": tf.where(confidence > 0, order // count, -1),
            "confidence": confidence,
            "num_detections": tf.reduce_sum(tf.cast(confidence > 0, tf.int32), axis=1),
        }

    def unpack(self, data: Any) -> tuple[Any, dict[str, tf.Tensor]]:
        inputs, targets = super().unpack(data)
        given = as_mapping(inputs)
        targets = given.get("bounding_boxes", targets)
        inputs = {key: given[key] for key in self.input_keys if key in given}
        inputs = tf.nest.map_structure(
            lambda x: x.to_tensor() if isinstance(x, tf.RaggedTensor) else x, inputs
        )
        return inputs, dense_targets(targets, len(self.classes), self.frame_targets)

    def loss_terms(self, images: Any, targets: dict[str, tf.Tensor], training: bool) -> dict[str, tf.Tensor]:
        seen = self.network_input(images, training)
        canvas, boxes = seen.canvas, seen.placement.to_canvas(targets["boxes"])
        labels = tf.where(self._in_view(boxes), targets["labels"], -1)
        if training:
            canvas, boxes = self.training_canvas(canvas, boxes)
        features = self.features(canvas, training)
        return self.frame_losses(seen._replace(canvas=canvas), features, targets, training) | (
            self.detection_losses(features, seen.proposals, boxes, labels, training)
        )

    def update_validation_metrics(self, images: Any, targets: dict[str, tf.Tensor]) -> None:
        # Grappler merges this pass through the trunk with the loss's.
        self.map_metric.update_state(targets, self(images))
