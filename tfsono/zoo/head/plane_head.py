"""The branch that looks at the whole frame: counting structures says almost nothing about the plane."""

import keras
from keras import layers

from tfsono.anatomy import PLANES
from tfsono.zoo.backbones.blocks import conv_block, output_initializer


def build_overview(feature_shape: tuple[int | None, ...], width: int) -> keras.Model:
    """The trunk's last map to one of half its size that sees the whole head, and a vector that sums it up."""
    features = keras.Input(feature_shape)
    reduced = conv_block(features, width, 1, "reduce")
    coarse = conv_block(reduced, width, 3, "down", stride=2)
    context = coarse + conv_block(coarse, width, 3, "widen")
    summary = layers.Concatenate()(
        [layers.GlobalAveragePooling2D(dtype="float32")(x) for x in (reduced, context)]
    )
    return keras.Model(features, [context, summary], name="overview")


def build_plane_classifier(summary_width: int) -> keras.Layer:
    classifier = layers.Dense(
        len(PLANES), kernel_initializer=output_initializer(0.05), dtype="float32", name="plane"
    )
    classifier.build((None, summary_width))
    return classifier
