"""ResNet18's stem and stages (He et al., 2016), with layers named after timm's, so that its weights fit."""

from collections.abc import Sequence

import keras
from keras import layers

PREFIX = "trunk_"


def resnet_stages(
    x: keras.KerasTensor, depths: Sequence[int] = (2, 2, 2, 2), batch_norm: bool = True
) -> list[keras.KerasTensor]:
    """Each stage's output, at strides 4, 8, 16 and 32. Fewer or lower `depths` shorten the network.

    Without `batch_norm` the convolutions have biases, into which pretrained statistics are folded. On a
    CPU that network is much faster, to train and to run.
    """

    def conv(
        x: keras.KerasTensor, width: int, size: int, stride: int, name: str, relu: bool
    ) -> keras.KerasTensor:
        if stride > 1 and size > 1:  # "same" would pad one side only, and the weights expect both
            x = layers.ZeroPadding2D(size // 2)(x)
        padding, activation = "valid" if stride > 1 else "same", "relu" if relu else None
        if not batch_norm:
            return layers.Conv2D(width, size, stride, padding, activation=activation, name=PREFIX + name)(x)
        x = layers.Conv2D(width, size, stride, padding, use_bias=False, name=PREFIX + name)(x)
        x = layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=f"{PREFIX}{name}_norm")(x)
        return layers.Activation(activation)(x)

    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(conv(x, 64, 7, 2, "conv1", relu=True)))
    stages = []
    for stage, depth in enumerate(depths, start=1):
        width = 32 * 2**stage
        for block in range(depth):
            name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            shortcut = conv(x, width, 1, stride, f"{name}.downsample.0", relu=False) if stride > 1 else x
            x = conv(x, width, 3, stride, f"{name}.conv1", relu=True)
            x = layers.ReLU()(conv(x, width, 3, 1, f"{name}.conv2", relu=False) + shortcut)
        stages.append(x)
    return stages
