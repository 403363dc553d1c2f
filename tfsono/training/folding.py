"""Batch normalisation helps a network learn, and on a CPU slows it down afterwards. This folds it away."""

import keras
import numpy as np

from tfsono.zoo.model import leaf_layers


def folded(kernel: np.ndarray, statistics: list[np.ndarray], epsilon: float) -> list[np.ndarray]:
    """The kernel and bias of one convolution that equals a convolution and its normalisation."""
    gain, offset, mean, variance = statistics
    scale = gain / np.sqrt(variance + epsilon)
    return [kernel * scale, offset - mean * scale]


def transfer(source: keras.Model, target: keras.Model, leave_out: str | tuple[()] = ()) -> None:
    """Copy the layers that have the same name in both, folding in each `NAME_norm` that `target` lacks.

    Names that start with `leave_out` are not copied.
    """
    given, wanted = dict(leaf_layers(source)), dict(leaf_layers(target))
    for name in (name for name in given if name in wanted and not name.startswith(leave_out)):
        weights, norm = given[name].get_weights(), f"{name}_norm"
        if norm in given and norm not in wanted:
            weights = folded(weights[0], given[norm].get_weights(), given[norm].epsilon)
        wanted[name].set_weights(weights)
