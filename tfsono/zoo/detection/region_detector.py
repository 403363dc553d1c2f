"""The second stage that Fast and Faster R-CNN share: pooling, box head and loss."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar

import keras
import tensorflow as tf

from tfsono import boxes as box_ops
from tfsono import layers, losses
from tfsono.errors import InputError
from tfsono.zoo.backbones.blocks import conv_block, output_initializer, upsampled_like
from tfsono.zoo.core.precision import precision_scope
from tfsono.zoo.detection.detector import Detector, DetectorSettings, Features

_OFFSET_UNITS = (0.1, 0.1, 0.2, 0.2)  # brings typical offsets near 1, as in the Fast R-CNN code
_POOLINGS = {"max": "ROIMaxPooling", "align": "ROIAlign"}


@dataclasses.dataclass(frozen=True)
class RegionSettings(DetectorSettings):
    neck_width: int = 0  # above 0, the trunk's last two maps are merged at the finer one's stride
    pooling: Sequence[str] = ("max",)
    cells: Sequence[int] = (7, 7)
    region_scale: float = 1.0  # above 1, the head also sees around each region
    head_widths: Sequence[int] = (4096, 4096)
    regions: int = 300
    region_iou: float = 0.5  # from which a region is foreground
    sampled_regions: Sequence[int] = (32, 96)  # foreground and background, a frame


class RegionDetector(Detector):
    """Classifies and refines regions. Subclasses say where the regions come from."""

    class_layers: ClassVar = {"box_head/scores": (1, 1), "box_head/offsets": (0, 4)}

    def create_layers(self) -> None:
        super().create_layers()
        settings = self.settings
        if not settings.pooling or not set(settings.pooling) <= set(_POOLINGS):
            raise InputError(
                f"pooling is a list of {' or '.join(map(repr, _POOLINGS))}, not {settings.pooling!r}"
            )
        with precision_scope(self.precision):
            self.neck = self._build_neck()
        self.stride = round(self.view_size[1] / self.neck.outputs[0].shape[2])
        self.poolings = [
            getattr(layers, _POOLINGS[kind])(settings.cells, self.stride) for kind in settings.pooling
        ]
        self.box_head = self._build_box_head()
        self.region_sampler = layers.TargetSampler(
            settings.region_iou, settings.region_iou, *settings.sampled_regions
        )

    def _build_neck(self) -> keras.Model:
        """Gives the map that regions are proposed from, and the one that they are pooled from."""
        inputs = self.feature_inputs(self.view_size)
        fine, coarse, context = inputs
        width = self.settings.neck_width
        if not width:  # Keras 3.13 refuses an input that is not used
            return keras.Model([coarse], [keras.layers.Identity()(coarse) for _ in range(2)], name="neck")
        x = conv_block(coarse, context.shape[-1], 1, "lateral_coarse") + upsampled_like(context, coarse)
        x = conv_block(x, width, 3, "merge_coarse")
        x = conv_block(fine, width, 1, "lateral_fine") + upsampled_like(x, fine)
        x = conv_block(x, width, 3, "merge_fine")
        return keras.Model(inputs, [x, conv_block(x, width // 2, 1, "poolable")], name="neck")

    def _build_box_head(self) -> keras.Model:
        settings, dense = self.settings, keras.layers.Dense
        pooled_width = (
            settings.cells[0] * settings.cells[1] * self.neck.outputs[1].shape[-1] * len(self.poolings)
        )
        x = pooled = keras.Input((None, pooled_width))
        with precision_scope(self.precision):
            for index, width in enumerate(settings.head_widths, start=1):
                x = dense(width, activation="relu", name=f"hidden{index}")(x)
        scores = dense(1 + len(self.classes), kernel_initializer=output_initializer(), name="scores")(x)
        offsets = dense(4 * len(self.classes), kernel_initializer=output_initializer(0.001), name="offsets")(
            x
        )
        return keras.Model(pooled, [scores, offsets], name="box_head")

    def maps(self, features: Features, training: bool = False) -> list[tf.Tensor]:
        every = [features.fine, features.coarse, features.context]
        return self.neck(every if self.settings.neck_width else [features.coarse], training=training)

    def given_regions(self, proposals: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        """A caller's proposals, padded to the fixed count, and 1 for each that is real."""
        if proposals is None:
            raise InputError("this model needs {'images': ..., 'proposals': ...}; `predict` finds its own")
        count = self.settings.regions
        room = count - tf.shape(proposals)[1]
        tf.debugging.assert_non_negative(room, f"more than {count} proposals; load the model with regions=N")
        regions = tf.reshape(tf.pad(proposals, [[0, 0], [0, room], [0, 0]]), [-1, count, 4])
        return regions, tf.cast(tf.reduce_min(box_ops.sizes(regions), axis=-1) > 0, tf.float32)

    def _read_regions(self, poolable: tf.Tensor, regions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Class logits `(batch, n, 1 + classes)`, background first, and offsets `(batch, n, classes, 4)`."""
        count = regions.shape[1]
        seen = box_ops.from_centers(
            box_ops.centers(regions), box_ops.sizes(regions) * self.settings.region_scale
        )
        pooled = tf.concat([pool(poolable, seen) for pool in self.poolings], axis=-1)
        logits, offsets = self.box_head(tf.reshape(pooled, [-1, count, self.box_head.inputs[0].shape[-1]]))
        return logits, tf.reshape(offsets, [-1, count, len(self.classes), 4])

    def region_candidates(
        self, poolable: tf.Tensor, regions: tf.Tensor, real: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Each class's refined box for each region, and its probability. `real` is 0 for padding."""
        logits, offsets = self._read_regions(poolable, regions)
        boxes = box_ops.decode(tf.transpose(offsets, [0, 2, 1, 3]) * _OFFSET_UNITS, regions[:, None])
        return boxes, tf.transpose(tf.nn.softmax(logits)[..., 1:], [0, 2, 1]) * real[:, None]

    def region_losses(
        self,
        poolable: tf.Tensor,
        regions: tf.Tensor,
        priority: tf.Tensor,
        boxes: tf.Tensor,
        labels: tf.Tensor,
    ) -> dict[str, tf.Tensor]:
        """Fast R-CNN's two terms. Regions with a `priority` of 0 are padding."""
        # The true boxes join the regions, so that there is foreground from the first step.
        room = self.settings.sampled_regions[0]
        extra = tf.ensure_shape(tf.pad(boxes, [[0, 0], [0, room], [0, 0]])[:, :room], [None, room, 4])
        is_extra = tf.ensure_shape(tf.pad(labels >= 0, [[0, 0], [0, room]])[:, :room], [None, room])
        regions = tf.concat([regions, extra], axis=1)
        priority = tf.concat([tf.where(priority > 0, priority, -1.0), tf.where(is_extra, 1.0, -1.0)], axis=1)
        sample = self.region_sampler(regions, priority, boxes, labels)
        regions = tf.gather(regions, sample.index, batch_dims=1)
        logits, offsets = self._read_regions(poolable, regions)
        own_offsets = tf.reduce_sum(offsets * tf.one_hot(sample.labels, len(self.classes))[..., None], axis=2)
        wanted = box_ops.encode(sample.boxes, regions) / _OFFSET_UNITS
        class_loss = tf.nn.sparse_softmax_cross_entropy_with_logits(sample.labels + 1, logits)
        # As published, both terms are averaged over all sampled regions, background included.
        share = losses.masked_mean(tf.cast(sample.foreground, tf.float32), sample.used)
        return {
            "class": losses.masked_mean(class_loss, sample.used),
            "box": share * losses.box_loss(own_offsets, wanted, sample.foreground),
        }
