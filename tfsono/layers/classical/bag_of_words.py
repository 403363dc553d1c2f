"""Frequencies of visual words (Csurka et al. 2004)."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.errors import InputError
from tfsono.layers.base import register
from tfsono.layers.classical.adapted import AdaptedLayer, batches_of

_SAMPLE_A_WORD = 50
_KMEANS_ITERATIONS = 15


@register
class BagOfWords(AdaptedLayer):
    """Gives each descriptor to its nearest word of a k-means vocabulary, and counts.

    Call: `(batch, descriptors, depth)` gives `(batch, words)` shares that sum to 1. An all-zero descriptor
    is padding, and a frame with nothing else gives zeros.
    """

    def __init__(self, words: int = 400, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if words < 1:
            raise InputError(f"a vocabulary needs at least one word, not {words}")
        self.words, self.seed = words, seed

    def build(self, input_shape: tuple[Any, ...]) -> None:
        self.vocabulary = self.add_state("vocabulary", self.words, input_shape[-1])

    def adapt(self, descriptors: Any) -> None:
        """Fit the vocabulary to an array or batches of descriptors, in bounded memory."""
        from sklearn.cluster import KMeans

        sample = self._sample(descriptors)
        self.build_for(sample[None])
        kmeans = KMeans(
            min(self.words, len(sample)), init="random", max_iter=_KMEANS_ITERATIONS, random_state=self.seed
        )
        centres = kmeans.fit(sample).cluster_centers_
        # Words beyond the distinct descriptors lie too far away to be chosen.
        unused = np.full((self.words - len(centres), sample.shape[1]), 2 * np.abs(sample).max() + 100)
        self.vocabulary.assign(np.vstack([centres, unused]))

    def _sample(self, descriptors: Any) -> np.ndarray:
        """Distinct descriptors, drawn evenly from a stream: those with the lowest random keys."""
        rng, size = np.random.default_rng(self.seed), _SAMPLE_A_WORD * self.words
        kept: list[np.ndarray] = []
        keys, limit = np.empty(0), 1.0
        for batch in batches_of(descriptors):
            rows = batch.reshape(-1, batch.shape[-1])
            drawn = np.where(rows.any(axis=1), rng.random(len(rows)), np.inf)
            kept.append(rows[drawn < limit])
            keys = np.append(keys, drawn[drawn < limit])
            if len(keys) > 2 * size:
                limit = np.partition(keys, size)[size]
                kept, keys = [np.concatenate(kept)[keys < limit]], keys[keys < limit]
        if not len(keys):
            raise InputError("there are no descriptors to build a vocabulary from; are the frames blank?")
        return np.unique(np.concatenate(kept)[np.argsort(keys)[:size]], axis=0)

    def call(self, descriptors: tf.Tensor) -> tf.Tensor:
        rows = tf.reshape(descriptors, [-1, self.vocabulary.shape[1]])
        # A descriptor's own length is the same for every word, so it is left out of the distance.
        closeness = tf.nn.bias_add(
            tf.matmul(rows, self.vocabulary, transpose_b=True),
            -0.5 * tf.reduce_sum(tf.square(self.vocabulary), axis=1),
        )
        nearest = tf.reshape(tf.math.top_k(closeness).indices, tf.shape(descriptors)[:2])
        is_real = tf.sign(tf.reduce_max(tf.abs(descriptors), axis=2))
        counts = tf.raw_ops.DenseBincount(input=nearest, size=self.words, weights=is_real)
        shares = tf.math.divide_no_nan(counts, tf.reduce_sum(counts, axis=1, keepdims=True))
        return tf.ensure_shape(shares, [None, self.words])

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return input_shape[0], self.words
