"""The U-Net itself (Ronneberger et al., 2015), with ResNet18's first stages as its contracting path."""

from collections.abc import Sequence

import keras
from keras import layers

from tfsono.zoo.backbones.blocks import output_initializer
from tfsono.zoo.backbones.resnet_blocks import resnet_stages

DEEPEST_STRIDE = 32


def _conv(x: keras.KerasTensor, width: int, size: int, name: str, stride: int = 1) -> keras.KerasTensor:
    return layers.Conv2D(
        width, size, stride, "same", activation="relu", kernel_initializer="he_normal", name=name
    )(x)


def unet_network(
    size: Sequence[int], depths: Sequence[int], widths: Sequence[int], classes: int
) -> keras.Model:
    """A canvas gives logits, and the contracting path's features at strides 8 and 16.

    `widths` are the channels at strides 32, 16, 8, 4 and 2; the logits have the last one's stride.
    """
    canvas = keras.Input((*size, 1))
    stages = resnet_stages(canvas, depths, batch_norm=False)
    skips = [*stages[::-1], _conv(canvas, widths[-1], 4, "detail", stride=2)]
    x = _conv(_conv(stages[-1], widths[0], 3, "bottom_1", stride=2), widths[0], 3, "bottom_2")
    for level, (width, skip) in enumerate(zip(widths[1:], skips, strict=False), start=1):
        x = layers.Conv2DTranspose(width, 2, 2, name=f"up{level}")(x)
        if skip.shape[-1] > width:
            skip = _conv(skip, width, 1, f"skip{level}")
        x = _conv(layers.Concatenate()([x, skip]), width, 3, f"merge{level}")
    x = _conv(x, x.shape[-1], 3, "refine")
    # bfloat16 logits would move the outline in steps.
    logits = layers.Conv2D(
        classes, 1, kernel_initializer=output_initializer(), dtype="float32", name="classes"
    )
    return keras.Model(canvas, [logits(x), *stages[1:]], name="network")
