"""Two classical networks for two classes. Like `SVM`, they map `(batch, features)` to `(batch, 2)`."""

import warnings
from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.layers.base import register
from tfsono.layers.classical.adapted import AdaptedLayer, assign_padded, matrix_of, squared_distances


class _TwoClassNetwork(AdaptedLayer):
    def __init__(self, units: int, penalty: float, seed: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.penalty, self.seed = units, penalty, seed

    def build(self, input_shape: tuple[Any, ...]) -> None:
        self.output_weights = self.add_state("output_weights", self.units, 1)
        self.output_bias = self.add_state("output_bias", 1)

    def hidden(self, features: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def call(self, features: tf.Tensor) -> tf.Tensor:
        second = tf.sigmoid(tf.matmul(self.hidden(features), self.output_weights) + self.output_bias)
        return tf.concat([1 - second, second], axis=1)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return input_shape[0], 2


@register
class RBFNetwork(_TwoClassNetwork):
    """Gaussian units on each class's k-means centres, and a logistic output.

    Args:
        width: multiplies the units' variance, which is half the data's total.
    """

    def __init__(
        self, units: int = 64, width: float = 1.0, penalty: float = 0.03, seed: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(units, penalty, seed, **kwargs)
        self.width = width

    def build(self, input_shape: tuple[Any, ...]) -> None:
        super().build(input_shape)
        self.centres = self.add_state("centres", self.units, input_shape[-1])
        self.gamma = self.add_state("gamma")

    def adapt(self, features: Any, labels: np.ndarray) -> None:
        from sklearn.cluster import KMeans
        from sklearn.linear_model import LogisticRegression

        rows = matrix_of(features)
        self.build_for(rows)
        sides = [np.unique(rows[labels == side], axis=0) for side in (0, 1)]
        centres = np.vstack(
            [
                KMeans(min(self.units // 2, len(side)), init="random", max_iter=10, random_state=self.seed)
                .fit(side)
                .cluster_centers_
                for side in sides
            ]
        )
        assign_padded(self.centres, centres)
        self.gamma.assign(1 / (self.width * rows.var(axis=0).sum() or 1.0))
        activities = self.hidden(tf.constant(rows)).numpy()[:, : len(centres)].astype(float)
        fit = LogisticRegression(C=1 / self.penalty, solver="newton-cholesky").fit(activities, labels)
        assign_padded(self.output_weights, fit.coef_.T)
        self.output_bias.assign(fit.intercept_)

    def hidden(self, features: tf.Tensor) -> tf.Tensor:
        return tf.exp(-self.gamma * squared_distances(features, self.centres))


@register
class BackpropNetwork(_TwoClassNetwork):
    """scikit-learn's `MLPClassifier` with one hidden layer of tanh units, stopped after `iterations`."""

    def __init__(
        self, units: int = 24, penalty: float = 3.0, iterations: int = 60, seed: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(units, penalty, seed, **kwargs)
        self.iterations = iterations

    def build(self, input_shape: tuple[Any, ...]) -> None:
        super().build(input_shape)
        self.hidden_weights = self.add_state("hidden_weights", input_shape[-1], self.units)
        self.hidden_bias = self.add_state("hidden_bias", self.units)

    def adapt(self, features: Any, labels: np.ndarray) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        rows = matrix_of(features)
        self.build_for(rows)
        network = MLPClassifier(
            (self.units,),
            "tanh",
            solver="lbfgs",
            alpha=self.penalty,
            max_iter=self.iterations,
            random_state=self.seed,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # stopping early is meant
            network.fit(rows, labels)
        weights = (self.hidden_weights, self.output_weights, self.hidden_bias, self.output_bias)
        for weight, value in zip(weights, network.coefs_ + network.intercepts_, strict=True):
            weight.assign(value)

    def hidden(self, features: tf.Tensor) -> tf.Tensor:
        return tf.tanh(tf.matmul(features, self.hidden_weights) + self.hidden_bias)
