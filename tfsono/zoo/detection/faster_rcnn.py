"""Faster R-CNN (Ren et al., 2015). The defaults are the published configuration."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar

import keras
import tensorflow as tf

from tfsono import boxes as box_ops
from tfsono import layers, losses
from tfsono.zoo.backbones.blocks import output_initializer
from tfsono.zoo.core.precision import precision_scope
from tfsono.zoo.detection.detector import Features
from tfsono.zoo.detection.region_detector import RegionDetector, RegionSettings

_TYPICAL_FOREGROUND = 20  # anchors a frame; a constant gives empty frames their fair weight


@dataclasses.dataclass(frozen=True)
class FasterRCNNSettings(RegionSettings):
    # (width, height) on the canvas: three scales of three shapes, as wide and small as the structures are.
    anchors: Sequence[Sequence[float]] = tuple(
        (side * stretch, side / stretch) for side in (48, 80, 128) for stretch in (1.0, 1.35, 1.7)
    )
    proposal_width: int = 512
    proposal_candidates: int = 2000
    foreground_iou: float = 0.7


class FasterRCNNDetector(RegionDetector):
    """A proposal network and a Fast R-CNN on one trunk. See `Detector` for inputs and outputs."""

    settings_type: ClassVar[type] = FasterRCNNSettings
    loss_names: ClassVar[tuple[str, ...]] = ("objectness", "proposal", "class", "box")
    frames_per_call = 4

    def create_layers(self) -> None:
        super().create_layers()
        settings = self.settings
        self.proposal_network = self._build_proposal_network()
        self.anchors = layers.Anchors(settings.anchors, self.stride)
        self.proposals = layers.Proposals(self.view_size, settings.regions, settings.proposal_candidates)
        self.anchor_sampler = layers.TargetSampler(settings.foreground_iou, 0.35, 128, 1024, forced=4)

    def _build_proposal_network(self) -> keras.Model:
        shared = self.neck.outputs[0]
        features = keras.Input(shared.shape[1:], dtype=shared.dtype)
        conv, count = keras.layers.Conv2D, len(self.settings.anchors)
        with precision_scope(self.precision):
            x = conv(self.settings.proposal_width, 3, padding="same", activation="relu", name="hidden")(
                features
            )
        # One logit an anchor is the two-way softmax with its redundant half removed.
        rare = keras.initializers.Constant(-3.5)
        logits = conv(
            count, 1, kernel_initializer=output_initializer(), bias_initializer=rare, name="objectness"
        )(x)
        offsets = conv(4 * count, 1, kernel_initializer=output_initializer(0.001), name="offsets")(x)
        total = x.shape[1] * x.shape[2] * count
        outputs = [keras.layers.Reshape((total,))(logits), keras.layers.Reshape((total, 4))(offsets)]
        return keras.Model(features, outputs, name="proposal_network")

    def _proposed(self, shared: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Regions on the canvas, and their objectness."""
        logits, offsets = self.proposal_network(shared)
        return self.proposals(tf.sigmoid(logits), offsets, self.anchors(shared))

    def regions_in_frames(self, images: tf.Tensor) -> tf.Tensor:
        """The proposals in the frames' own pixels, with empty boxes as padding."""
        canvas, placement, *_ = self.network_input(images)
        regions, objectness = self._proposed(self.maps(self.features(canvas, training=False))[0])
        return placement.to_frame(regions) * tf.sign(objectness)[..., None]

    def candidates(self, features: Features, proposals: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        shared, poolable = self.maps(features)
        regions, objectness = self._proposed(shared)
        return self.region_candidates(poolable, regions, tf.sign(objectness))

    def detection_losses(
        self,
        features: Features,
        proposals: tf.Tensor | None,
        boxes: tf.Tensor,
        labels: tf.Tensor,
        training: bool,
    ) -> dict[str, tf.Tensor]:
        shared, poolable = self.maps(features, training)
        logits, offsets = self.proposal_network(shared)
        anchors, objectness = self.anchors(shared), tf.sigmoid(logits)
        sample = self.anchor_sampler(anchors[None], objectness, boxes, labels)
        objectness_loss = losses.focal(sample.foreground, tf.gather(logits, sample.index, batch_dims=1))
        wanted = box_ops.encode(sample.boxes, tf.gather(anchors, sample.index))
        chosen_offsets = tf.gather(offsets, sample.index, batch_dims=1)
        regions, priority = (
            self.proposals(objectness, offsets, anchors)
            if proposals is None
            else self.given_regions(proposals)
        )
        return {
            "objectness": tf.reduce_sum(tf.where(sample.used, objectness_loss, 0.0), axis=1)
            / _TYPICAL_FOREGROUND,
            "proposal": losses.box_loss(chosen_offsets, wanted, sample.foreground, cutoff=1 / 9),
            **self.region_losses(poolable, regions, priority, boxes, labels),
        }
