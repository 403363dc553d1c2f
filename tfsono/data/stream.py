"""The seeded, resumable stream of batches under every dataset."""

import itertools
import os
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import tensorflow as tf

_MAX_THREADS = 8  # the Python between OpenCV's calls leaves no work for more
_ORDER_STREAM, _AUGMENT_STREAM = 0, 1


def batch_stream(
    make_example: Callable[[int, np.random.Generator], Any],
    count: int,
    *,
    batch_size: int,
    shuffle: bool,
    seed: int,
    repeat: bool,
    start_batch: int,
) -> tf.data.Dataset:
    """Batches of `make_example(index, rng)`, which returns nested arrays of the same shapes each time.

    The stream is the epochs laid end to end. What lies at a position depends on the seed and that position
    alone, so threads cannot change it, and resuming replays nothing.
    """
    example = make_example(0, np.random.default_rng(0))
    example_spec = tf.nest.map_structure(lambda part: tf.TensorSpec(part.shape, part.dtype), example)
    flat_specs = tf.nest.flatten(example_spec)

    @lru_cache(maxsize=4)
    def order(epoch: int) -> np.ndarray:
        rng = np.random.default_rng([seed, _ORDER_STREAM, epoch])
        return rng.permutation(count) if shuffle else np.arange(count)

    def example_at(position: int) -> list[np.ndarray]:
        epoch, place = divmod(position, count)
        rng = np.random.default_rng([seed, _AUGMENT_STREAM, position])
        return tf.nest.flatten(make_example(int(order(epoch)[place]), rng))

    def make_batch(start: np.int64, stop: np.int64) -> list[np.ndarray]:
        examples = [example_at(position) for position in range(start, stop)]
        return [np.stack(parts) for parts in zip(*examples, strict=True)]

    static_batch_size = batch_size if repeat or count % batch_size == 0 else None

    def load(start: tf.Tensor, stop: tf.Tensor) -> Any:
        parts = tf.numpy_function(
            make_batch, [start, stop], [spec.dtype for spec in flat_specs], stateful=False
        )
        for part, spec in zip(parts, flat_specs, strict=True):
            part.set_shape([static_batch_size, *spec.shape])
        return tf.nest.pack_sequence_as(example_spec, parts)

    spans = _endless_spans(batch_size, start_batch) if repeat else _epoch_spans(batch_size, count)
    # Closing an autotuned iterator waits, for up to a minute, until the tuning thread next wakes.
    options = tf.data.Options()
    options.autotune.enabled = False
    threads = min(os.cpu_count() or 1, _MAX_THREADS)
    return spans.map(load, num_parallel_calls=threads, deterministic=True).prefetch(2).with_options(options)


def _endless_spans(batch_size: int, start_batch: int) -> tf.data.Dataset:
    starts = tf.data.Dataset.counter(start_batch * batch_size, batch_size)
    return starts.map(lambda start: (start, start + batch_size))


def _epoch_spans(batch_size: int, count: int) -> tf.data.Dataset:
    """The (start, stop) positions of one epoch's batches; each pass over the dataset is the next epoch."""
    epochs = itertools.count()

    def spans(_: tf.Tensor) -> tf.data.Dataset:
        first = tf.ensure_shape(tf.numpy_function(lambda: np.int64(next(epochs) * count), [], tf.int64), [])
        starts = tf.data.Dataset.range(first, first + count, batch_size)
        return starts.map(lambda start: (start, tf.minimum(start + batch_size, first + count)))

    one_epoch = tf.data.Dataset.range(1).flat_map(spans)
    return one_epoch.apply(tf.data.experimental.assert_cardinality(-(-count // batch_size)))
