"""A hash of every weight's present value, by which a model knows whether it still is as its file has it."""

from collections.abc import Callable, Sequence
from functools import partial

import tensorflow as tf

# Tracing costs as much as thirty readings, and makes each six times as fast. A command needs only two.
_UNTRACED_READINGS = 2


class WeightHash:
    def __init__(self) -> None:
        self._readings = 0
        self._traced: tuple[list[int], Callable[[], tf.Tensor]] | None = None

    def __call__(self, variables: Sequence[tf.Variable]) -> bytes:
        self._readings += 1
        if self._readings <= _UNTRACED_READINGS:
            return _fingerprints(variables).numpy().tobytes()
        places = list(map(id, variables))
        if self._traced is None or self._traced[0] != places:
            self._traced = places, tf.function(partial(_fingerprints, variables), autograph=False)
        return self._traced[1]().numpy().tobytes()


def _fingerprints(variables: Sequence[tf.Variable]) -> tf.Tensor:
    return tf.stack([tf.fingerprint(tf.expand_dims(variable, 0)) for variable in variables])
