"""What the models that outline things share: their losses and metrics on masks."""

from collections.abc import Mapping
from typing import Any, ClassVar

import keras
import tensorflow as tf

from tfsono.errors import InputError
from tfsono.zoo.core.compiled_loss import binary_loss, class_loss, is_categorical, is_overlap
from tfsono.zoo.core.gradient import SCORED, GradientModel, class_weights


class Segmenter(GradientModel):
    """It trains on cross-entropy plus Dice, or on the loss given to `compile`.

    A compiled loss or metric sees what a plain Keras segmenter would show it, on the network's canvas: with
    one class a 0/1 mask and a sigmoid; with more, class indices and a softmax with the background first.
    `class_weight` weighs the pixels of each class, and the background is 0.
    """

    task = "segmentation"
    loss_names: ClassVar[tuple[str, ...]] = ("pixel", "dice")
    default_loss_terms = ("dice",)
    takes_loss_and_metrics = True
    frame_sized_outputs = ("mask",)
    _pixel_weights: tuple[float, ...] = ()

    def compile(
        self,
        optimizer: Any = None,
        loss: Any = None,
        loss_weights: Any = None,
        metrics: Any = None,
        weighted_metrics: Any = None,
        **options: Any,
    ) -> None:
        metrics, weighted_metrics = tf.nest.map_structure(
            self._for_probabilities, (metrics, weighted_metrics)
        )
        super().compile(optimizer, loss, loss_weights, metrics, weighted_metrics, **options)

    def _for_probabilities(self, metric: Any) -> Any:
        """`IoU` and `MeanIoU` expect class indices, and would read every probability as background."""
        if type(metric) not in (keras.metrics.IoU, keras.metrics.MeanIoU):
            return metric
        if len(self.classes) == 1:
            return keras.metrics.BinaryIoU(metric.target_class_ids, name=metric.name)
        return type(metric).from_config({**metric.get_config(), "sparse_y_pred": False})

    def use_class_weight(self, given: Mapping[Any, float] | None) -> None:
        if given and self.loss and is_overlap(self.loss):
            raise InputError("class_weight weighs pixels, and the compiled loss scores whole masks")
        weights = tuple(class_weights(given, ["background", *self.classes])) if given else ()
        if weights != self._pixel_weights:
            self._pixel_weights = weights
            self.make_train_function(force=True)  # they are constants of its graph

    def mask_terms(self, wanted: tf.Tensor, logits: tf.Tensor, training: bool) -> dict[str, Any]:
        """The loss terms, from each class's cover and logit, `(batch, rows, columns, classes)`."""
        # A pixel is background where every logit is below 0.
        all_wanted = tf.concat([1 - tf.reduce_sum(wanted, -1, keepdims=True), wanted], -1)
        all_logits = tf.pad(logits, [[0, 0], [0, 0], [0, 0], [1, 0]])
        found, is_binary, axes = tf.sigmoid(logits), len(self.classes) == 1, (1, 2, 3)
        if not self.loss:
            pixel = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(wanted, logits), -1)
        elif is_binary and not is_categorical(self.loss):
            pixel = binary_loss(self.loss, wanted, logits)
        else:
            pixel = class_loss(self.loss, all_wanted, all_logits)
        if training and self._pixel_weights:
            pixel *= tf.reduce_sum(all_wanted * self._pixel_weights, -1)
        # The constant keeps a frame with nothing in it from ruling the gradient.
        smoothing = 0.01 * logits.shape[1] * logits.shape[2]
        overlap = 2 * tf.reduce_sum(found * wanted, axes) + smoothing
        return {
            "pixel": tf.reduce_mean(pixel, (1, 2)),
            "dice": 1 - overlap / (tf.reduce_sum(found + wanted, axes) + smoothing),
            SCORED: (tf.round(wanted), found)
            if is_binary
            else (tf.argmax(all_wanted, -1), tf.nn.softmax(all_logits)),
        }
