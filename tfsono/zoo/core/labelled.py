"""Labelled frames, in any form that `fit` takes, for the models that are fitted without gradients."""

from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfsono.errors import InputError
from tfsono.zoo.core.frames import batches
from tfsono.zoo.core.steps import first_steps


def labelled_batches(
    x: Any, y: Any, classes: Sequence[str], batch_size: int, steps: int | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """From frames `x` and labels `y`, or from the first `steps` batches of a dataset `x` of both."""
    seen = 0
    for images, labels in _pairs(x, y, steps):
        indices, done = _class_indices(labels, classes), 0
        for batch in batches(images, batch_size, "uint8"):
            done += len(batch)
            if done <= len(indices):
                yield batch, indices[done - len(batch) : done]
        if done != len(indices):
            raise InputError(f"there are {done} frames and {len(indices)} labels")
        seen += done
    if not seen:
        raise InputError("there are no frames to fit on")


def _pairs(x: Any, y: Any, steps: int | None) -> Any:
    if y is not None and not isinstance(x, Iterator):
        refuse_steps(steps)
        return [(x, y)]
    return finite_pairs(x, steps)


def refuse_steps(steps: int | None) -> None:
    if steps is not None:
        raise InputError("steps count a dataset's batches; of arrays, pass as many frames as are wanted")


def finite_pairs(x: Any, steps: int | None) -> Any:
    """The `(frames, targets)` batches of a dataset; with `steps`, only so many."""
    if isinstance(x, keras.utils.PyDataset):
        return (x[index] for index in range(steps or len(x)))
    if (
        not isinstance(x, tf.data.Dataset)
        or not isinstance(x.element_spec, tuple)
        or len(x.element_spec) != 2
    ):
        raise InputError("give frames and labels, or a dataset of (frames, labels) that can be read again")
    return first_steps(x, steps)


def _class_indices(labels: Any, classes: Sequence[str]) -> np.ndarray:
    values = np.atleast_1d(labels)
    if values.ndim == 2:  # a column, or one-hot rows
        values = values[:, 0] if values.shape[1] == 1 else values.argmax(axis=1)
    is_named = values.dtype.kind in "USO"
    known: dict[Any, int] = {name if is_named else index: index for index, name in enumerate(classes)}
    given = [value.decode() if isinstance(value, bytes) else value for value in values.tolist()]
    for value in given:
        if value not in known:
            raise InputError(f"label {value!r} is none of {', '.join(classes)}, nor an index into them")
    return np.array([known[value] for value in given], int)
