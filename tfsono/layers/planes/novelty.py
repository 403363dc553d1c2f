"""Two measures of how unlike the training frames a frame is. Above 1, it is taken for none of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsono.errors import InputError
from tfsono.layers.base import register
from tfsono.layers.classical.adapted import AdaptedLayer, matrix_of, squared_distances

_ROWS_A_CENTRE = 20
_SHRINKAGE = 0.02  # how far the covariance is drawn towards a sphere
_LOGITS_A_UNIT = 10.0
_LEAST_LIMIT_LOGITS = 0.1  # above the training rows' mean


class DecoyKind(NamedTuple):
    decoys: Any
    false_share: float  # of familiar, held-out examples: how many may be taken for these decoys
    cost: float = 0.1  # the regression's C; lower suits decoys that are only roughly like the real thing


def _spreads(rows: np.ndarray) -> np.ndarray:
    """Each feature's standard deviation, with a floor under those that hardly vary."""
    spreads = rows.std(axis=0)
    return spreads + 0.05 * spreads.mean() + 1e-6


class _Alarm(AdaptedLayer):
    """A score as a multiple of its limit. Until `adapt`, and after `forget`, it gives 0."""

    def build(self, input_shape: tuple[Any, ...]) -> None:
        self.mean = self.add_state("mean", input_shape[-1])
        self.inverse_limit = self.add_state("inverse_limit")

    def scores(self, centred: tf.Tensor) -> tf.Tensor:
        """Positive, and higher for stranger rows."""
        raise NotImplementedError

    def forget(self) -> None:
        self.inverse_limit.assign(0.0)

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return self.scores(features - self.mean) * self.inverse_limit

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return input_shape[:1]


@register
class Novelty(_Alarm):
    """The Mahalanobis distance to the nearest of a few k-means centres. It catches what is far from all.

    Call: `(batch, features)` gives `(batch,)`.
    """

    def __init__(self, centres: int = 12, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.centres = centres

    def build(self, input_shape: tuple[Any, ...]) -> None:
        super().build(input_shape)
        self.whitening = self.add_state("whitening", input_shape[-1], input_shape[-1])
        self.whitened_centres = self.add_state("centres", self.centres, input_shape[-1])

    def adapt(self, features: Any, held_out: Any, false_share: float = 0.01) -> None:
        from sklearn.cluster import KMeans
        from sklearn.covariance import shrunk_covariance

        rows = matrix_of(features)
        self.build_for(rows)
        spreads = _spreads(rows)
        standard = ((rows - rows.mean(axis=0)) / spreads).astype(float)
        count = int(np.clip(len(np.unique(rows, axis=0)) // _ROWS_A_CENTRE, 1, self.centres))
        clusters = KMeans(count, random_state=0).fit(standard)
        residuals = standard - clusters.cluster_centers_[clusters.labels_]
        variances, axes = np.linalg.eigh(shrunk_covariance(residuals.T @ residuals / len(rows), _SHRINKAGE))
        whitening = axes / np.sqrt(variances + 1e-6)
        self.mean.assign(rows.mean(axis=0))
        self.whitening.assign(whitening / spreads[:, None])
        self.whitened_centres.assign(
            np.resize(clusters.cluster_centers_ @ whitening, self.whitened_centres.shape)
        )
        scores = self.scores(tf.subtract(matrix_of(held_out), self.mean))
        self.inverse_limit.assign(1 / max(np.quantile(scores, 1 - false_share), 1e-6))

    def scores(self, centred: tf.Tensor) -> tf.Tensor:
        distances = squared_distances(tf.matmul(centred, self.whitening), self.whitened_centres)
        return tf.sqrt(tf.reduce_min(distances, axis=1))


@register
class DecoyLikeness(_Alarm):
    """Logistic regressions of decoys against training rows. They catch near misses that distance does not.

    Args:
        kinds: how many regressions it has room for. One for all kinds of decoy learns only that the
            classifier is unsure, which it also is of a poor scan.

    Call: `(batch, features)` gives `(batch,)`.
    """

    def __init__(self, kinds: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kinds = kinds

    def build(self, input_shape: tuple[Any, ...]) -> None:
        super().build(input_shape)
        self.direction = self.add_state("direction", input_shape[-1], self.kinds)

    def adapt(self, features: Any, decoys: Any, held_out: Any, false_share: float = 0.01) -> None:
        self.adapt_kinds(features, [DecoyKind(decoys, false_share)], held_out)

    def adapt_kinds(self, features: Any, kinds: Sequence[DecoyKind], held_out: Any) -> None:
        from sklearn.linear_model import LogisticRegression

        if not 1 <= len(kinds) <= self.kinds:
            raise InputError(f"{len(kinds)} kinds of decoy were given, and there is room for {self.kinds}")
        rows = matrix_of(features)
        self.build_for(rows)
        mean, spreads, directions = rows.mean(axis=0), _spreads(rows), []
        for decoys, false_share, cost in kinds:
            both = np.vstack([rows, matrix_of(decoys)])
            fit = LogisticRegression(C=cost, max_iter=1000).fit(
                (both - mean) / spreads, np.arange(len(both)) >= len(rows)
            )
            direction = fit.coef_[0] / spreads
            limit = np.quantile((matrix_of(held_out) - mean) @ direction, 1 - false_share)
            # Scaled so, every kind reaches its limit at the same score.
            directions.append(direction * _LOGITS_A_UNIT / max(limit, _LEAST_LIMIT_LOGITS))
        self.mean.assign(mean)
        self.direction.assign(np.resize(directions, (self.kinds, len(mean))).T)
        self.inverse_limit.assign(1 / np.logaddexp(0, 1))

    def scores(self, centred: tf.Tensor) -> tf.Tensor:
        return tf.nn.softplus(tf.reduce_max(tf.matmul(centred, self.direction), axis=1) / _LOGITS_A_UNIT)
