"""Moving labels and weights from one list of classes to another, by name."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf


def relabelled(dataset: tf.data.Dataset, indices: Sequence[int], class_count: int) -> tf.data.Dataset:
    """The dataset with each label `i` replaced by `indices[i]`, one of `class_count`."""

    def move(targets: Any) -> Any:
        if isinstance(targets, Mapping):
            return {
                key: move(value) if key in ("labels", "classes", "bounding_boxes") else value
                for key, value in targets.items()
            }
        return moved_labels(targets)

    def moved_labels(labels: Any) -> Any:
        return tf.gather(tf.constant([-1, *indices], labels.dtype), tf.cast(labels, tf.int32) + 1)  # -1 pads

    def move_batch(first: Any, targets: Any = None, *weights: Any) -> Any:
        if targets is None:
            return move(first)
        if (
            isinstance(targets, tf.Tensor)
            and targets.shape.rank == 2
            and targets.shape[1] == len(indices) > 1
        ):
            one_hot = tf.one_hot(indices, class_count, dtype=targets.dtype)
            return first, tf.matmul(targets, one_hot), *weights
        return first, move(targets), *weights

    return dataset.map(move_batch)


def moved_weights(
    old: np.ndarray, old_classes: list[str], new: np.ndarray, new_classes: list[str], leading: int, width: int
) -> np.ndarray:
    """`new`, with the slots of the classes that it shares with `old` taken from there."""
    source = old.reshape(-1, leading + width * len(old_classes))
    target = new.reshape(-1, leading + width * len(new_classes)).copy()
    target[:, :leading] = source[:, :leading]
    for index, name in enumerate(new_classes):
        if name in old_classes:
            start = leading + width * old_classes.index(name)
            target[:, leading + width * index : leading + width * (index + 1)] = source[
                :, start : start + width
            ]
    return target.reshape(new.shape)
