"""From a liver's patches to the slice's verdict."""

from typing import Any

import keras
import tensorflow as tf

from tfsono.anatomy import SLICE_VERDICTS
from tfsono.layers.base import Float32Layer, register

_PUBLISHED_CUTOFF = 0.8


@register
class SliceVerdict(Float32Layer):
    """A slice is non-diagnostic (ND) when its share of ND patches is above `cutoff`.

    Call: the patches' ND probabilities and which of them count, both `(batch, rows, columns)`, give
    `patch_count`, `nd_share` and `verdict`, an index into `SLICE_VERDICTS`. With fewer than `min_patches`
    the slice is not assessable, and its share is -1. Where `has_ghosts` is true, one patch is enough.
    """

    def __init__(self, min_patches: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.min_patches = min_patches
        initializer = keras.initializers.Constant(_PUBLISHED_CUTOFF)
        self.cutoff = self.add_weight(name="cutoff", shape=(), initializer=initializer, trainable=False)
        self.built = True

    def call(
        self, nd_probabilities: tf.Tensor, counted: tf.Tensor, has_ghosts: tf.Tensor | None = None
    ) -> dict[str, tf.Tensor]:
        count = tf.math.count_nonzero(counted, axis=(1, 2), dtype=tf.int32)
        nd_count = tf.math.count_nonzero(counted & (nd_probabilities > 0.5), axis=(1, 2), dtype=tf.float32)
        share = tf.math.divide_no_nan(nd_count, tf.cast(count, tf.float32))
        assessable = count >= max(self.min_patches, 1)
        if has_ghosts is not None:
            assessable |= has_ghosts & (count > 0)
        verdict = tf.cast(share > self.cutoff, tf.int32)
        return {
            "patch_count": count,
            "nd_share": tf.where(assessable, share, -1.0),
            "verdict": tf.where(assessable, verdict, SLICE_VERDICTS.index("not-assessable")),
        }
