"""Convolutional trunks. Each maps a grey canvas to two feature maps, the second half the first's size."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import keras
from keras import layers

from tfsono.zoo.backbones.blocks import darknet_conv
from tfsono.zoo.backbones.resnet_blocks import resnet_stages

Stages = list[keras.KerasTensor]

# Each convolution's filters, by block. The pruned trunk gives maps of the same shapes for half the work.
_VGG16 = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512))
_PRUNED_VGG16 = ((32, 48), (80, 96), (160, 176, 192), (320, 320, 512), (256, 256, 512))


class Trunk(NamedTuple):
    stages: Callable[[keras.KerasTensor], Stages]
    stride: int  # of the last map


def _vgg(x: keras.KerasTensor, blocks: Sequence[Sequence[int]]) -> Stages:
    stages = []
    for block, widths in enumerate(blocks, start=1):
        x = layers.MaxPooling2D()(x) if block > 1 else x
        for index, width in enumerate(widths, start=1):
            name = f"trunk_conv{block}_{index}"
            x = layers.Conv2D(
                width, 3, padding="same", activation="relu", kernel_initializer="he_normal", name=name
            )(x)
        stages.append(x)
    return stages


def _darknet19(x: keras.KerasTensor) -> Stages:
    stages = []
    for block, depth in enumerate((1, 1, 3, 3, 5, 5), start=1):
        x = layers.MaxPooling2D()(x) if block > 1 else x
        for index in range(1, depth + 1):
            width, size = (16 * 2**block, 3) if index % 2 else (8 * 2**block, 1)
            x = darknet_conv(x, width, size, f"trunk_conv{block}_{index}")
        stages.append(x)
    return stages


TRUNKS = {
    "vgg16": Trunk(lambda x: _vgg(x, _VGG16), 16),
    "vgg16_pruned": Trunk(lambda x: _vgg(x, _PRUNED_VGG16), 16),
    "darknet19": Trunk(_darknet19, 32),
    "resnet18_short": Trunk(lambda x: resnet_stages(x, (1, 2, 2), batch_norm=False), 16),
    "resnet18_short_normed": Trunk(lambda x: resnet_stages(x, (1, 2, 2)), 16),  # learns better; slower
    "resnet18_slim": Trunk(lambda x: resnet_stages(x, (1, 1, 2), batch_norm=False), 16),
    "resnet18_slim_normed": Trunk(lambda x: resnet_stages(x, (1, 1, 2)), 16),
    # For trying a pipeline out in seconds.
    "vgg_tiny": Trunk(lambda x: _vgg(x, ((8,), (16,), (32,), (32,), (32,))), 16),
}


def build_trunk(name: str, size: Sequence[int | None]) -> keras.Model:
    canvas = keras.Input((*size, 1))
    return keras.Model(canvas, TRUNKS[name].stages(canvas)[-2:], name="trunk")
