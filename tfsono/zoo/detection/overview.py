"""The branch of a detector that sees the whole canvas at once."""

import keras
from keras import layers

from tfsono.zoo.backbones.blocks import conv_block


def build_overview(feature_shape: tuple[int | None, ...], width: int) -> keras.Model:
    """The trunk's last map to one of half its size with a wider view, and a vector that sums it up."""
    features = keras.Input(feature_shape)
    reduced = conv_block(features, width, 1, "reduce")
    coarse = conv_block(reduced, width, 3, "down", stride=2)
    context = coarse + conv_block(coarse, width, 3, "widen")
    summary = layers.Concatenate()(
        [layers.GlobalAveragePooling2D(dtype="float32")(x) for x in (reduced, context)]
    )
    return keras.Model(features, [context, summary], name="overview")
