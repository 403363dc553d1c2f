"""The classifier of one of the audit's four feature sets."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.layers.base import register
from tfsono.layers.classical.adapted import AdaptedLayer
from tfsono.layers.classical.pca import PCA
from tfsono.layers.classical.small_networks import BackpropNetwork, RBFNetwork
from tfsono.layers.classical.svm import SVM

KINDS = ("rbf_network", "backprop_network", "svm")
# A kind and its parameters. The first three are the untuned ones; a width is in units of the data's variance.
Candidate = tuple[str, dict[str, float]]
CANDIDATES: tuple[Candidate, ...] = (
    ("rbf_network", {"width": 1.0, "penalty": 0.03}),
    ("backprop_network", {"penalty": 3.0}),
    ("svm", {"width": 1.0, "cost": 3.0}),
    ("rbf_network", {"width": 0.4, "penalty": 0.1}),
    ("rbf_network", {"width": 2.5, "penalty": 0.003}),
    ("backprop_network", {"penalty": 1.0}),
    ("backprop_network", {"penalty": 10.0}),
    ("svm", {"width": 0.5, "cost": 1.0}),
    ("svm", {"width": 2.5, "cost": 3.0}),
)


def passes_three_filters(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Which features rank in the better half under mutual information, Pearson's r and Kolmogorov-Smirnov.

    If none does, the one of the best mean rank is kept.
    """
    from scipy.stats import ks_2samp, rankdata
    from sklearn.feature_selection import mutual_info_classif, r_regression

    merits = [
        mutual_info_classif(rows, labels, random_state=0),
        np.abs(r_regression(rows.astype(float), labels)),
        ks_2samp(rows[labels == 1], rows[labels == 0], method="asymp").statistic,
    ]
    ranks = rankdata(np.negative(merits), "ordinal", axis=1)
    passed = (ranks <= rows.shape[1] / 2).all(axis=0)
    return passed if passed.any() else np.arange(rows.shape[1]) == ranks.sum(axis=0).argmin()


@register
class PointExpert(AdaptedLayer):
    """Reduces a set's features, and scores them from 0 to 1 with the chosen one of three classifiers.

    Args:
        components: how many principal components are kept. With none, features pass the three filters.

    Call: `(points, features)` gives `(points,)`.
    """

    def __init__(self, components: int | None, max_support: int = 1024, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.components, self.max_support, self.seed = components, max_support, seed
        self.pca = PCA(components, seed=seed, name="pca") if components else None
        self.rbf_network = RBFNetwork(seed=seed, name="rbf_network")
        self.backprop_network = BackpropNetwork(seed=seed, name="backprop_network")
        self.svm = SVM(2, cost=3.0, max_support=max_support, name="svm")

    @property
    def classifiers(self) -> list[Any]:
        return [getattr(self, kind) for kind in KINDS]

    def build(self, input_shape: tuple[Any, ...]) -> None:
        length = self.components or input_shape[-1]
        self.offsets, self.gains = self.add_state("offsets", length), self.add_state("gains", length)
        self.choice = self.add_state("choice")
        if self.pca:
            self.pca.build(input_shape)
        for classifier in self.classifiers:
            classifier.build((None, length))

    def adapt(self, rows: np.ndarray, labels: np.ndarray, choice: int | None = None) -> None:
        """Fit the reduction, and one of `CANDIDATES` by its index, or else the three untuned ones."""
        self.adapt_reduction(rows, labels)
        reduced = self.reduced(rows).numpy()
        for index in range(len(KINDS)) if choice is None else [choice]:
            self.adapt_classifier(reduced, labels, CANDIDATES[index])
        self.choice.assign(KINDS.index(CANDIDATES[choice or 0][0]))

    def adapt_classifier(self, reduced: np.ndarray, labels: np.ndarray, candidate: Candidate) -> Any:
        """Fit the candidate's kind of classifier with its parameters, and return it."""
        kind, parameters = candidate
        classifier = getattr(self, kind)
        if classifier is self.svm:
            variance = reduced.shape[1] * float(reduced.var()) or 1.0
            parameters = {"cost": parameters["cost"], "gamma": 1 / (parameters["width"] * variance)}
        for name, value in parameters.items():
            setattr(classifier, name, value)
        classifier.adapt(reduced, labels)
        return classifier

    def adapt_reduction(self, rows: np.ndarray, labels: np.ndarray) -> None:
        self.build_for(rows)
        if self.pca:
            self.pca.adapt(rows)
            # One gain for all components keeps the weak ones weak.
            spread = np.sqrt(np.mean(np.square(self.pca(rows))))
            self.gains.assign(np.full(self.pca.components, 1 / (spread + 1e-6)))
        else:
            self.offsets.assign(rows.mean(axis=0))
            self.gains.assign(passes_three_filters(rows, labels) / (rows.std(axis=0) + 1e-6))

    def reduced(self, rows: Any) -> tf.Tensor:
        return tf.subtract(self.pca(rows) if self.pca else rows, self.offsets) * self.gains

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        reduced = self.reduced(rows)
        branches = [lambda one=one: one(reduced)[:, 1] for one in self.classifiers]
        return tf.switch_case(tf.cast(self.choice, tf.int32), branches)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return input_shape[:1]
