"""What the layers that are fitted by `adapt`, not by gradients, have in common."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfsono.errors import InputError
from tfsono.layers.base import Float32Layer


class AdaptedLayer(Float32Layer):
    """scikit-learn fits, and the result is kept as weights that no optimizer moves.

    The weights' shapes follow from the arguments alone, so a layer may be adapted before or after it is
    put in a model, and again.
    """

    def add_state(self, name: str, *shape: int) -> keras.Variable:
        return self.add_weight(name=name, shape=shape, initializer="zeros", trainable=False)

    def build_for(self, rows: np.ndarray) -> None:
        if not self.built:
            self.build((None, *rows.shape[1:]))


def batches_of(data: Any) -> Iterator[np.ndarray]:
    """An array as one batch, or a batched dataset's inputs, as finite float32."""
    for batch in data if isinstance(data, tf.data.Dataset | Iterator) else [data]:
        rows = np.asarray(batch[0] if isinstance(batch, tuple) else batch, np.float32)
        if not np.isfinite(rows).all():
            raise InputError("the features to adapt to hold NaN or infinity")
        yield rows


def matrix_of(data: Any) -> np.ndarray:
    """All of `data` as one `(rows, features)` array."""
    parts = list(batches_of(data))
    if not parts or parts[0].ndim != 2 or not parts[0].size:
        raise InputError("`adapt` takes (rows, features), as an array or in batches, with at least one row")
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def assign_padded(weight: keras.Variable, value: np.ndarray) -> None:
    """Fill the start of each axis, and zero the rest."""
    room = [(0, full - used) for full, used in zip(weight.shape, value.shape, strict=True)]
    weight.assign(np.pad(value, room).astype(np.float32))


def squared_distances(rows: tf.Tensor, centres: tf.Tensor) -> tf.Tensor:
    """`(n, d)` and `(m, d)` give `(n, m)`."""
    lengths = tf.reduce_sum(tf.square(rows), axis=1, keepdims=True) + tf.reduce_sum(
        tf.square(centres), axis=1
    )
    return tf.nn.relu(lengths - tf.matmul(2 * rows, centres, transpose_b=True))
