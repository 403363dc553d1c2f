"""Convolutional trunks. Each maps a grey canvas to two feature maps, the second half the first's size."""

from collections.abc import Callable

import keras
from keras import layers

Features = tuple[keras.KerasTensor, keras.KerasTensor]


def _vgg(x: keras.KerasTensor, widths: tuple[int, ...], depths: tuple[int, ...]) -> Features:
    stages = []
    for block, (width, depth) in enumerate(zip(widths, depths, strict=True), start=1):
        x = layers.MaxPooling2D()(x) if block > 1 else x
        for index in range(1, depth + 1):
            name = f"trunk_conv{block}_{index}"
            x = layers.Conv2D(
                width, 3, padding="same", activation="relu", kernel_initializer="he_normal", name=name
            )(x)
        stages.append(x)
    return stages[-2], stages[-1]


TRUNKS: dict[str, Callable[[keras.KerasTensor], Features]] = {
    "vgg16": lambda x: _vgg(x, (64, 128, 256, 512, 512), (2, 2, 3, 3, 3)),
    # For trying a pipeline out in seconds.
    "vgg_tiny": lambda x: _vgg(x, (8, 16, 32, 32, 32), (1, 1, 1, 1, 1)),
}


def build_trunk(name: str, size: tuple[int | None, int | None]) -> keras.Model:
    canvas = keras.Input((*size, 1))
    return keras.Model(canvas, list(TRUNKS[name](canvas)), name="trunk")
