"""Small pieces that the networks are assembled from."""

import keras
from keras import layers


def group_norm_conv(
    x: keras.KerasTensor, filters: int, size: int, name: str, stride: int = 1
) -> keras.KerasTensor:
    """Convolution, group normalisation, ReLU. It learns from tiny batches, and treats each frame alone."""
    x = layers.Conv2D(filters, size, stride, padding="same", use_bias=False, name=name)(x)
    return layers.ReLU()(layers.GroupNormalization(8, name=f"{name}_norm")(x))


def upsampled_like(coarse: keras.KerasTensor, fine: keras.KerasTensor) -> keras.KerasTensor:
    return layers.Resizing(*fine.shape[1:3], interpolation="bilinear")(coarse)


def output_initializer(deviation: float = 0.01) -> keras.Initializer:
    """Small weights, so that an untrained output starts near its bias."""
    return keras.initializers.RandomNormal(stddev=deviation)
