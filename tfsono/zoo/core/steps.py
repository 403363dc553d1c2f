"""Keras's `steps` argument, on any form of input."""

import itertools
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfsono.errors import InputError
from tfsono.zoo.core.frames import dataset_inputs, each_frame

_KERAS_BATCH_SIZE = 32


def first_steps(x: Any, steps: int | None, batch_size: int | None = None) -> Any:
    """As much of `x` as `steps` covers: so many of a dataset's batches, or of `batch_size` frames."""
    for name, count in (("steps", steps), ("batch_size", batch_size)):
        if count is not None and count < 1:
            raise InputError(f"{name} is {count}; give 1 or more")
    if steps is None:
        if isinstance(x, tf.data.Dataset) and x.cardinality() == tf.data.INFINITE_CARDINALITY:
            raise InputError("the dataset is endless; leave out `repeat`, or give the number of steps")
        return x
    if isinstance(x, tf.data.Dataset):
        return x.take(steps)
    if isinstance(x, keras.utils.PyDataset):
        return itertools.chain.from_iterable(map(each_frame, itertools.islice(dataset_inputs(x), steps)))
    count = steps * (batch_size or _KERAS_BATCH_SIZE)
    if isinstance(x, Mapping):  # a flat input, such as one spacing, is for all frames
        return {
            key: part if part is None or not np.ndim(part[0]) else part[:count] for key, part in x.items()
        }
    return itertools.islice(each_frame(x), count)
