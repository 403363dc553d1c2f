"""Channel pruning for a plain stack of convolutions, such as VGG16.

Filters that ImageNet needed for colour, fur or wheels say little about grey ultrasound that others do not.
"""

from collections.abc import Iterable

import keras
import numpy as np
import tensorflow as tf

_RIDGE = 1e-6  # of the mean channel's energy; keeps silent channels from being chosen or divided by


def prune(wide: keras.Model, narrow: keras.Model, inputs: Iterable[tf.Tensor]) -> None:
    """Fill `narrow`, the same layers with fewer filters, so that it answers `inputs` nearly as `wide` does.

    Each convolution keeps the filters that best predict the rest, and the next takes over that prediction.
    """
    sources, targets = ([layer for layer in network.layers if layer.weights] for network in (wide, narrow))
    grams = _channel_products(keras.Model(wide.input, [layer.output for layer in sources[:-1]]), inputs)
    restoring = np.eye(sources[0].kernel.shape[2])
    for index, (source, target) in enumerate(zip(sources, targets, strict=True)):
        kernel, bias = source.get_weights()
        kernel, kept = restoring @ kernel, np.arange(source.filters)
        if target.filters < source.filters:
            following = np.moveaxis(sources[index + 1].get_weights()[0], 2, 0).reshape(source.filters, -1)
            kept = _most_telling(grams[index], following @ following.T, target.filters)
            restoring = np.linalg.solve(grams[index][np.ix_(kept, kept)], grams[index][kept])
        else:
            restoring = np.eye(source.filters)
        target.set_weights([kernel[..., kept], bias[kept]])


def _channel_products(network: keras.Model, inputs: Iterable[tf.Tensor]) -> list[np.ndarray]:
    """For each output, the Gram matrix of its channels."""

    @tf.function(autograph=False)
    def products(batch: tf.Tensor) -> list[tf.Tensor]:
        rows = [tf.reshape(tf.cast(maps, tf.float32), [-1, maps.shape[-1]]) for maps in network(batch)]
        return [tf.matmul(part, part, transpose_a=True) for part in rows]

    grams = [np.zeros((maps.shape[-1],) * 2) for maps in network.outputs]
    for batch in inputs:
        grams = [gram + part.numpy() for gram, part in zip(grams, products(batch), strict=True)]
    return [gram + (_RIDGE * gram.diagonal().mean() + 1e-12) * np.eye(len(gram)) for gram in grams]


def _most_telling(gram: np.ndarray, influence: np.ndarray, count: int) -> np.ndarray:
    """Channels, chosen one at a time: each explains the most of what the next layer still lacks."""
    unexplained, kept = gram.copy(), np.zeros(len(gram), bool)
    for _ in range(count):
        energies = np.where(kept, 1.0, unexplained.diagonal())
        gains = np.einsum("ij,ij->j", unexplained, influence @ unexplained) / energies
        best = np.where(kept, -np.inf, gains).argmax()
        unexplained -= np.outer(unexplained[:, best], unexplained[best]) / energies[best]
        kept[best] = True
    return np.flatnonzero(kept)
