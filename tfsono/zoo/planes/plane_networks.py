"""The two networks that the heart pipeline is compared with."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

import keras
import tensorflow as tf
from keras import layers

from tfsono.layers import ContrastNormalization
from tfsono.layers.base import register
from tfsono.zoo.backbones.blocks import output_initializer
from tfsono.zoo.backbones.resnet_blocks import PREFIX, resnet_stages
from tfsono.zoo.core.classifier import NetworkClassifier
from tfsono.zoo.core.precision import precision_scope
from tfsono.zoo.model import BackboneParts
from tfsono.zoo.planes.plane_classifier import NoveltyFeatures, PlaneClassifier, PlaneSettings
from tfsono.zoo.planes.view_names import matching_class

_NEAREST_VIEWS = {"3VT": "3VV"}  # a slight tilt apart, and so a better start than chance


@dataclasses.dataclass(frozen=True)
class NetworkSettings(PlaneSettings):
    """Attributes:
    mirror_average: answer from each frame and its mirror image, at twice the cost.
    """

    mirror_average: bool = False


class PlaneNetwork(PlaneClassifier, NetworkClassifier):
    """A trunk, the mean of its last map, and one dense layer. Novelty is told from the stages' means."""

    settings_type: ClassVar[type[NetworkSettings]]
    class_layers: ClassVar = {"class_scores": (0, 1)}
    tuning_rate = 1e-3
    label_smoothing = 0.1  # clinicians often disagree on neighbouring planes

    def stages(self, x: keras.KerasTensor) -> list[keras.KerasTensor]:
        raise NotImplementedError

    def create_classifier(self) -> NoveltyFeatures:
        self.contrast = ContrastNormalization()
        with precision_scope(self.precision):
            region = keras.Input((*self.settings.region_size, 1))
            self.trunk = keras.Model(region, self.stages(region), name="trunk")
        widths = [stage.shape[-1] for stage in self.trunk.outputs]
        self.class_scores = layers.Dense(
            len(self.classes), kernel_initializer=output_initializer(), name="class_scores"
        )
        self.class_scores.build((None, widths[-1]))
        return NoveltyFeatures(sum(widths[:2]), sum(widths))

    def normalized(self, regions: tf.Tensor) -> tf.Tensor:
        return self.contrast(regions)

    def classify(self, regions: tf.Tensor, training: bool) -> tuple[tf.Tensor, NoveltyFeatures]:
        regions = self.normalized(regions)
        views = (
            [regions, tf.reverse(regions, [2])]
            if self.settings.mirror_average and not training
            else [regions]
        )
        means = [
            tf.reduce_mean(tf.split(tf.reduce_mean(tf.cast(stage, tf.float32), (1, 2)), len(views)), 0)
            for stage in tf.nest.flatten(self.trunk(tf.concat(views, 0), training=training))
        ]
        features = NoveltyFeatures(tf.concat(means[:2], axis=1), tf.concat(means, axis=1))
        return tf.nn.softmax(self.class_scores(means[-1])), features

    def loss_terms(self, images: tf.Tensor, targets: tf.Tensor, training: bool) -> dict[str, tf.Tensor]:
        if training:
            self.forget_novelty()  # it describes the frames and the features of an earlier run
        return super().loss_terms(images, targets, training)

    def backbone_parts(self) -> BackboneParts:
        return BackboneParts(lambda images: self.normalized(self.regions(images)), self.trunk)

    def freeze_for_tuning(self) -> None:
        self.trunk.trainable = False

    def copy(self, precision: str | None = None, **changes: Any) -> Any:
        """A new class also starts from the weights of a synonym: `A4C` from `4CH`, say."""
        twin = super().copy(precision, **changes)
        old, new = self.class_scores.get_weights(), twin.class_scores.get_weights()
        for index, name in enumerate(twin.classes):
            source = matching_class(_NEAREST_VIEWS.get(name, name), self.classes)
            if source and name not in self.classes:
                for target, weights in zip(new, old, strict=True):
                    target[..., index] = weights[..., self.classes.index(source)]
        twin.class_scores.set_weights(new)
        return twin


@dataclasses.dataclass(frozen=True)
class ResNetSettings(NetworkSettings):
    """Attributes:
    depths: residual blocks in each stage; fewer stages shorten the network.
    batch_norm: see `resnet_stages`.
    """

    region_size: Sequence[int] = (224, 224)
    depths: Sequence[int] = (2, 2, 2, 2)
    batch_norm: bool = True


@register
class ResNet18(PlaneNetwork):
    """He et al., 2016. `training.imagenet.load_resnet18(model.trunk)` gives it ImageNet's weights."""

    settings_type = ResNetSettings

    def stages(self, x: keras.KerasTensor) -> list[keras.KerasTensor]:
        return resnet_stages(x, self.settings.depths, self.settings.batch_norm)


@dataclasses.dataclass(frozen=True)
class SonoNetSettings(NetworkSettings):
    """Attributes:
    width: filters in the first block, which the 32 in the name stands for.
    published_input: prepare frames as the authors' weights expect: the whole scan, as z-scores.
    credit: whose weights these are, and their licence. Tuned copies keep it.
    """

    region_size: Sequence[int] = (224, 288)
    width: int = 32
    published_input: bool = False
    credit: str = ""


@register
class SonoNet(PlaneNetwork):
    """Baumgartner et al., 2017: VGG16's thirteen convolutions, narrower and normalised, then a 1x1 one.

    Its last 1x1 convolution and mean are applied in the other order, which is the same sum, and the
    normalisation between them is left out, so that classes can be changed.
    """

    settings_type = SonoNetSettings
    tuning_rate = 1e-2  # its few features need large class weights

    def find_regions(self, grey: tf.Tensor) -> tf.Tensor:
        return self.crop.bounds(grey) if self.settings.published_input else super().find_regions(grey)

    def cut_regions(self, grey: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
        if self.settings.published_input:
            return self.crop.cut(grey, boxes, self.settings.erase_markings)
        return super().cut_regions(grey, boxes)

    def normalized(self, regions: tf.Tensor) -> tf.Tensor:
        if not self.settings.published_input:
            return super().normalized(regions)
        mean, variance = tf.nn.moments(regions, (1, 2, 3), keepdims=True)
        return (regions - mean) * tf.math.rsqrt(variance + 1e-2)  # a blank frame has no variance

    def stages(self, x: keras.KerasTensor) -> list[keras.KerasTensor]:
        def conv(x: keras.KerasTensor, multiple: int, size: int, name: str) -> keras.KerasTensor:
            filters = multiple * self.settings.width
            x = layers.Conv2D(filters, size, padding="same", use_bias=False, name=name)(x)
            return layers.ReLU()(layers.BatchNormalization(momentum=0.9, name=f"{name}_norm")(x))

        for block, (multiple, depth) in enumerate(((1, 2), (2, 2), (4, 3), (8, 3), (8, 3)), start=1):
            x = layers.MaxPooling2D()(x) if block > 1 else x
            for index in range(1, depth + 1):
                x = conv(x, multiple, 3, f"{PREFIX}conv{block}_{index}")
        return [x, conv(x, 4, 1, f"{PREFIX}adaptation")]
