"""YOLOv2 (Redmon and Farhadi, "YOLO9000", 2017). The defaults are the published design."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import keras
import tensorflow as tf

from tfsono import boxes as box_ops
from tfsono import losses
from tfsono.errors import InputError
from tfsono.zoo.backbones.blocks import darknet_conv, output_initializer
from tfsono.zoo.backbones.trunks import TRUNKS
from tfsono.zoo.core.precision import precision_scope
from tfsono.zoo.detection.detector import Detector, DetectorSettings, Features

_STEPS_A_SCALE = 10
_TYPICAL_OBJECTS = 4
_OBJECT_WEIGHT = 5.0  # Darknet's `object_scale`


@dataclasses.dataclass(frozen=True)
class YOLOv2Settings(DetectorSettings):
    trunk: str = "darknet19"
    canvas_size: Sequence[int] = (416, 416)
    # (width, height) on the canvas; recipes fit them by k-means.
    anchors: Sequence[Sequence[float]] = ((32, 16), (31, 26), (42, 28), (51, 40), (53, 81))
    head_width: int = 1024
    head_depth: int = 2  # convolutions before the passthrough joins
    passthrough_width: int = 64
    use_overview: bool = False  # the overview's map joins too
    training_scales: Sequence[float] = tuple(side / 416 for side in range(320, 609, 32))
    ignore_iou: float = 0.6  # a prediction this near a true box is not pushed to background
    extra_anchor_iou: float = 1.0  # below 1, anchors this like a box learn it beside the best one
    cross_entropy: bool = False  # in place of squared error, which learns slowly through a sigmoid


class _Grid(NamedTuple):
    """The head's output, `(batch, cells, anchors, ...)`, with each cell's column and row."""

    objectness: tf.Tensor
    offsets: tf.Tensor
    classes: tf.Tensor
    cells: tf.Tensor
    boxes: tf.Tensor


class YOLOv2Detector(Detector):
    """One pass, one box for each anchor of each cell. See `Detector` for inputs and outputs."""

    settings_type: ClassVar[type] = YOLOv2Settings
    loss_names: ClassVar[tuple[str, ...]] = ("objectness", "class", "box")
    class_layers: ClassVar = {"head/classes": (0, 1)}

    def trunk_input_size(self) -> Sequence[int | None]:
        return None, None

    def create_layers(self) -> None:
        super().create_layers()
        self.stride = TRUNKS[self.settings.trunk].stride
        if any(side % self.stride for side in self.view_size):
            raise InputError(f"the canvas's sides must be multiples of {self.stride}, not {self.view_size}")
        self.head = self._build_head()

    def _build_head(self) -> keras.Model:
        settings, conv = self.settings, keras.layers.Conv2D
        inputs = self.feature_inputs((None, None))
        fine, x, context = inputs
        with precision_scope(self.precision):
            for index in range(1, settings.head_depth + 1):
                x = darknet_conv(x, settings.head_width, 3, f"deep{index}")
            fine = darknet_conv(fine, settings.passthrough_width, 1, "passthrough")
            blocks = [fine[:, row::2, column::2] for row in (0, 1) for column in (0, 1)]  # space to depth
            joined = [x, *blocks, *[context] * settings.use_overview]
            x = darknet_conv(keras.layers.Concatenate()(joined), settings.head_width, 3, "merge")
        count, small = len(settings.anchors), output_initializer()
        rare = keras.initializers.Constant(-6.0)
        outputs = [
            conv(count, 1, kernel_initializer=small, bias_initializer=rare, name="objectness")(x),
            conv(count * 4, 1, kernel_initializer=small, name="offsets")(x),
            conv(count * len(self.classes), 1, kernel_initializer=small, name="classes")(x),
        ]
        # Keras 3.13 refuses an input that is not used.
        return keras.Model(inputs if settings.use_overview else inputs[:2], outputs, name="head")

    def _grid(self, features: Features, training: bool) -> _Grid:
        _, rows, columns, _ = keras.ops.shape(features.coarse)
        context = tf.repeat(tf.repeat(features.context, 2, axis=1), 2, axis=2)[:, :rows, :columns]
        maps = [features.fine, features.coarse, *[context] * self.settings.use_overview]
        outputs = self.head(maps, training=training)
        count = len(self.settings.anchors)
        objectness, offsets, classes = (
            tf.reshape(x, [-1, rows * columns, count, x.shape[-1] // count]) for x in outputs
        )
        index = tf.range(rows * columns)
        cells = tf.cast(tf.stack([index % columns, index // columns], axis=1)[:, None], tf.float32)
        # `decode` shifts by a share of the reference's size, so the bounded centre is put in the reference.
        centers = (cells + tf.sigmoid(offsets[..., :2])) * self.stride
        references = box_ops.from_centers(centers, tf.constant(self.settings.anchors, tf.float32))
        return _Grid(
            objectness[..., 0], offsets, classes, cells, box_ops.decode(offsets * [0, 0, 1, 1], references)
        )

    def candidates(self, features: Features, proposals: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        grid = self._grid(features, training=False)
        _, cells, anchors, classes = grid.classes.shape
        scores = tf.sigmoid(grid.objectness)[..., None] * tf.nn.softmax(grid.classes)
        boxes = tf.tile(tf.reshape(grid.boxes, [-1, 1, cells * anchors, 4]), [1, classes, 1, 1])
        return boxes, tf.transpose(tf.reshape(scores, [-1, cells * anchors, classes]), [0, 2, 1])

    def training_canvas(self, canvas: tf.Tensor, boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Multi-scale training: another size every ten steps."""
        scales = self.settings.training_scales
        if list(scales) == [1]:
            return canvas, boxes
        seed = tf.stack([tf.cast(self.optimizer.iterations, tf.int64) // _STEPS_A_SCALE, 0])
        scale = tf.gather(scales, tf.random.stateless_uniform((), seed, 0, len(scales), tf.int32))
        size = tf.maximum(tf.round(scale * self.view_size / self.stride), 1) * self.stride
        growth = (size / self.view_size)[::-1]
        return tf.image.resize(canvas, tf.cast(size, tf.int32)), boxes * tf.concat([growth, growth], axis=0)

    def _responsible(self, cells: tf.Tensor, boxes: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        """`(batch, cells, anchors, boxes)`: the cell holds the box's centre, and the anchor has its shape."""
        anchors, sizes = tf.constant(self.settings.anchors, tf.float32), box_ops.sizes(boxes)
        likeness = box_ops.iou(box_ops.from_centers(0.0, anchors), box_ops.from_centers(0.0, sizes))
        enough = tf.minimum(tf.reduce_max(likeness, axis=1, keepdims=True), self.settings.extra_anchor_iou)
        own_cell = tf.clip_by_value(box_ops.centers(boxes) // self.stride, 0, cells[-1])
        in_cell = tf.reduce_all(own_cell[:, None] == cells, axis=-1) & (labels[:, None] >= 0)
        return in_cell[:, :, None] & (likeness >= enough)[:, None]

    def detection_losses(
        self,
        features: Features,
        proposals: tf.Tensor | None,
        boxes: tf.Tensor,
        labels: tf.Tensor,
        training: bool,
    ) -> dict[str, tf.Tensor]:
        settings, grid = self.settings, self._grid(features, training)
        overlap = (
            box_ops.iou(tf.stop_gradient(grid.boxes), boxes[:, None])
            * tf.cast(labels >= 0, tf.float32)[:, None, None]
        )
        claim = tf.where(self._responsible(grid.cells, boxes, labels), overlap, -1.0)
        match, own_overlap = tf.argmax(claim, axis=-1), tf.reduce_max(claim, axis=-1)
        is_object = tf.cast(own_overlap >= 0, tf.float32)
        is_background = (1 - is_object) * tf.cast(
            tf.reduce_max(overlap, axis=-1) < settings.ignore_iou, tf.float32
        )
        own_box = tf.gather(boxes, match, batch_dims=1)
        own_class = tf.one_hot(tf.gather(labels, match, batch_dims=1), len(self.classes))
        center_error = tf.sigmoid(grid.offsets[..., :2]) - (
            box_ops.centers(own_box) / self.stride - grid.cells
        )
        size_error = grid.offsets[..., 2:] - tf.math.log(
            tf.maximum(box_ops.sizes(own_box), 1.0) / settings.anchors
        )
        errors = tf.concat([center_error, size_error], axis=-1)
        if settings.cross_entropy:
            box = tf.reduce_sum(losses.smooth_l1(errors, cutoff=0.05), axis=-1)
            objectness = tf.nn.sigmoid_cross_entropy_with_logits(is_object, grid.objectness)
            objectness *= is_object + is_background
            class_error = -tf.reduce_sum(own_class * tf.nn.log_softmax(grid.classes), axis=-1)
        else:
            box = tf.reduce_sum(errors**2, axis=-1)
            objectness = (tf.sigmoid(grid.objectness) - is_object * own_overlap) ** 2
            objectness *= _OBJECT_WEIGHT * is_object + is_background
            class_error = tf.reduce_sum((tf.nn.softmax(grid.classes) - own_class) ** 2, axis=-1)
        terms = {"objectness": objectness, "class": is_object * class_error, "box": is_object * box}
        # Sums, as published, over a typical frame's count of objects, so that other losses keep their say.
        return {name: tf.reduce_sum(term, axis=(1, 2)) / _TYPICAL_OBJECTS for name, term in terms.items()}
