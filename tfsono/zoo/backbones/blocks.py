"""Small pieces that the networks are assembled from."""

from functools import partial

import keras
from keras import layers


def conv_block(
    x: keras.KerasTensor,
    filters: int,
    size: int,
    name: str,
    stride: int | tuple[int, int] = 1,
    leak: float = 0.0,
) -> keras.KerasTensor:
    """Convolution, batch normalisation, and a ReLU that passes `leak` of what is negative."""
    x = layers.Conv2D(filters, size, stride, padding="same", use_bias=False, name=name)(x)
    x = layers.BatchNormalization(momentum=0.97, name=f"{name}_norm")(x)
    return (layers.LeakyReLU(leak) if leak else layers.ReLU())(x)


darknet_conv = partial(conv_block, leak=0.1)


def upsampled_like(coarse: keras.KerasTensor, fine: keras.KerasTensor) -> keras.KerasTensor:
    return layers.Resizing(*fine.shape[1:3], interpolation="bilinear")(coarse)


def output_initializer(deviation: float = 0.01) -> keras.Initializer:
    """Small weights, so that an untrained output starts near its bias."""
    return keras.initializers.RandomNormal(stddev=deviation)
