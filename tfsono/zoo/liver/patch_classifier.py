"""A small Inception-style network that classifies every 32x32 patch of a slice in one pass."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from tfsono.anatomy import SLICE_LABELS
from tfsono.layers.base import register
from tfsono.layers.image.local_contrast import LocalContrast, window_mean
from tfsono.zoo.core.classifier import NetworkClassifier
from tfsono.zoo.core.compiled_loss import class_loss
from tfsono.zoo.core.gradient import SCORED
from tfsono.zoo.core.precision import precision_scope
from tfsono.zoo.model import BackboneParts, Settings

PATCH_PX = 32
STRIDE_PX = 4


@dataclasses.dataclass(frozen=True)
class PatchSettings(Settings):
    """A patch classifier's options.

    width: channels of the first convolution; the two Inception blocks have two and four times as many.
    min_share: the share of a patch's pixels that must not be blank for it to count.
    """

    classes: Sequence[str] = SLICE_LABELS
    width: int = 16
    min_share: float = 0.8


def _conv(x: keras.KerasTensor, width: int, size: int, name: str) -> keras.KerasTensor:
    return layers.Conv2D(width, size, activation="leaky_relu", kernel_initializer="he_normal", name=name)(x)


def _inception(x: keras.KerasTensor, width: int, name: str) -> keras.KerasTensor:
    """1x1, 3x3 and 5x5 branches. None pads, so the narrower ones are cropped to the widest's reach."""
    quarter = width // 4
    one = _conv(layers.Cropping2D(2)(x), quarter, 1, f"{name}_1x1")
    three = _conv(layers.Cropping2D(1)(x), 2 * quarter, 1, f"{name}_3x3_reduce")
    five = _conv(x, quarter, 1, f"{name}_5x5_reduce")
    return layers.Concatenate()(
        [one, _conv(three, 2 * quarter, 3, f"{name}_3x3"), _conv(five, quarter, 5, f"{name}_5x5")]
    )


def patch_network(width: int, classes: int) -> keras.Model:
    """Pixels give each patch's logits. Nothing pads, the strides multiply to 4, and the reach is 32."""
    pixels = keras.Input((None, None, 1))
    x = _conv(LocalContrast()(pixels), width, 3, "trunk_stem")  # 32 -> 26 -> 24
    x = layers.MaxPooling2D(2)(_inception(x, 2 * width, "trunk_inception1"))  # -> 20 -> 10
    x = layers.AveragePooling2D(6, 2, dtype="float32")(_inception(x, 4 * width, "inception2"))  # -> 6 -> 1
    x = layers.BatchNormalization(momentum=0.98, dtype="float32", name="norm")(x)
    x = layers.Dense(4 * width, "leaky_relu", dtype="float32", name="hidden")(x)
    return keras.Model(pixels, layers.Dense(classes, dtype="float32", name="classes")(x), name="network")


def patch_shares(region: tf.Tensor) -> tf.Tensor:
    """The share of each patch that lies in a `(batch, height, width)` region of 0 and 1."""
    return window_mean(tf.expand_dims(region, 3), PATCH_PX, STRIDE_PX)[..., 0]


def patch_terms(logits: tf.Tensor, weights: tf.Tensor, labels: tf.Tensor, loss: Any) -> dict[str, Any]:
    """Each frame's loss: the weighted mean over its patches, which all take the frame's label."""
    weights = tf.math.divide_no_nan(weights, tf.reduce_sum(weights, (1, 2), keepdims=True))
    spread = tf.cast(labels, tf.float32)[:, None, None]
    spread *= tf.ones_like(weights if spread.shape.rank == 3 else tf.expand_dims(weights, 3))
    return {
        "class": tf.reduce_sum(class_loss(loss, spread, logits) * weights, (1, 2)),
        SCORED: (labels, _mean_probabilities(logits, weights)),
    }


@register
class PatchClassifier(NetworkClassifier):
    """Call: 32x32 patches give `probabilities` `(batch, classes)`; a larger frame gives its patches' mean.

    Intensities are positive, of any scale; a pixel of 0 is a blank. `predict(frames, dense=True)` also gives
    `patch_probabilities` `(batch, rows, columns, classes)`, for the patches at every fourth pixel.
    """

    settings_type = PatchSettings
    input_dtype_name = "float32"
    class_layers = {"network/classes": (0, 1)}  # noqa: RUF012
    frames_per_call = 64
    pixels_per_call = 2**19  # it runs at the frames' own size, so a pixel costs far more memory
    tuning_rate = 1e-3

    def create_layers(self) -> None:
        with precision_scope(self.precision):
            self.network = patch_network(self.settings.width, len(self.classes))

    def freeze_for_tuning(self) -> None:
        self.network.get_layer("norm").trainable = False  # a few slices would upset its statistics

    def tuning_optimizer(self) -> keras.Optimizer:
        return keras.optimizers.Adam(self.tuning_rate)

    def backbone_parts(self) -> BackboneParts:
        trunk = keras.Model(self.network.input, self.network.get_layer("norm").input, name="trunk")
        return BackboneParts(lambda images: _at_least_a_patch(images)[..., None], trunk)

    def _patches(self, images: tf.Tensor, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """Each patch's logits, and its weight in its frame. Where no patch counts, the fullest decide."""
        grey = _at_least_a_patch(images)
        shares = patch_shares(tf.cast(grey > 0, tf.float32))
        least = tf.minimum(self.settings.min_share, tf.reduce_max(shares, (1, 2), keepdims=True))
        weights = tf.cast(shares >= least, tf.float32)
        logits = self.network(tf.expand_dims(grey, 3), training=training)
        return logits, weights / tf.reduce_sum(weights, (1, 2), keepdims=True)

    def call(self, images: tf.Tensor, training: bool = False, dense: bool = False) -> dict[str, tf.Tensor]:
        logits, weights = self._patches(images, training)
        outputs = {"probabilities": _mean_probabilities(logits, weights)}
        return outputs | {"patch_probabilities": tf.nn.softmax(logits)} if dense else outputs

    def probabilities(self, images: tf.Tensor, training: bool) -> tf.Tensor:
        return _mean_probabilities(*self._patches(images, training))

    def loss_terms(self, images: Any, targets: tf.Tensor, training: bool) -> dict[str, tf.Tensor]:
        return patch_terms(*self._patches(images, training), targets, self.loss)


def _at_least_a_patch(images: tf.Tensor) -> tf.Tensor:
    grey = tf.reduce_mean(tf.cast(images, tf.float32), -1)
    missing = tf.maximum(PATCH_PX - tf.shape(grey), 0)
    return tf.pad(grey, [[0, 0], [0, missing[1]], [0, missing[2]]])


def _mean_probabilities(logits: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.nn.softmax(logits) * tf.expand_dims(weights, 3), (1, 2))
