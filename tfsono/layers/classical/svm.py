"""A one-against-the-rest support vector machine with calibrated probabilities."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.errors import InputError
from tfsono.layers.base import register
from tfsono.layers.classical.adapted import AdaptedLayer, assign_padded, matrix_of, squared_distances

KERNELS = ("linear", "rbf")


@register
class SVM(AdaptedLayer):
    """scikit-learn's `OneVsRestClassifier(SVC())` under `CalibratedClassifierCV(ensemble=False)`.

    Args:
        classes: how many there are. One that `adapt` never sees gets probability 0.
        kernel: `"linear"` or `"rbf"`.
        cost: the SVM's C.
        gamma: of the RBF kernel; by default scikit-learn's `"scale"`.
        balanced: weigh each class alike, however few its rows.
        max_support: room for RBF support vectors. If a fit has more, the weightiest are kept, and their
            coefficients are refitted to give the same scores as nearly as they can.

    Call: `(batch, features)` gives `(batch, classes)` probabilities; `scores` gives the raw margins.
    """

    def __init__(
        self,
        classes: int,
        kernel: str = "rbf",
        cost: float = 1.0,
        gamma: float | None = None,
        balanced: bool = False,
        max_support: int = 2048,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if kernel not in KERNELS:
            raise InputError(f"kernel {kernel!r} is unknown; choose from {', '.join(KERNELS)}")
        if classes < 2 or cost <= 0 or max_support < 1 or (gamma is not None and gamma <= 0):
            raise InputError("an SVM needs two or more classes, and a positive cost, gamma and max_support")
        self.classes, self.kernel, self.cost, self.gamma = classes, kernel, cost, gamma
        self.balanced, self.max_support = balanced, max_support

    def build(self, input_shape: tuple[Any, ...]) -> None:
        is_rbf = self.kernel == "rbf"
        self.coefficients = self.add_state(
            "coefficients", self.max_support if is_rbf else input_shape[-1], self.classes
        )
        self.intercepts = self.add_state("intercepts", self.classes)
        self.sigmoids = self.add_state("sigmoids", 2, self.classes)  # Platt's slopes, then his offsets
        if is_rbf:
            self.support = self.add_state("support", self.max_support, input_shape[-1])
            self.fitted_gamma = self.add_state("gamma")

    def adapt(self, features: Any, labels: Any = None, groups: Any = None) -> np.ndarray:
        """Fit to rows and their class indices, or to a batched dataset of both.

        Probabilities are calibrated on held-out scores. Rows of one of `groups`, such as a patient or the
        copies of a frame, are held out together. Returns each row's held-out probabilities.
        """
        from tfsono.layers.classical.svm_fitting import MachineSettings, fit_machines

        if labels is None:
            features, labels = (np.concatenate(part) for part in zip(*features, strict=True))
        rows, labels = matrix_of(features), np.asarray(labels)
        if labels.shape != rows.shape[:1] or not np.isin(labels, range(self.classes)).all():
            raise InputError(f"an SVM needs one label a row, each a class index below {self.classes}")
        if len(np.unique(labels)) < 2:
            raise InputError("the labels show one class only; an SVM needs at least two")
        self.build_for(rows)
        gamma = self.gamma or 1 / (rows.shape[1] * float(rows.var()) or 1.0)
        settings = MachineSettings(
            self.classes, self.kernel, self.cost, gamma, self.balanced, self.max_support
        )
        fit = fit_machines(settings, rows.astype(float), labels.astype(int), groups)
        assign_padded(self.coefficients, fit.coefficients)
        self.intercepts.assign(fit.intercepts)
        self.sigmoids.assign(fit.sigmoids)
        if self.kernel == "rbf":
            assign_padded(self.support, fit.support)
            self.fitted_gamma.assign(gamma)
        return self._calibrated(tf.constant(fit.held_out_scores, tf.float32)).numpy()

    def scores(self, features: tf.Tensor) -> tf.Tensor:
        """Each class's margin against the rest: scikit-learn's `decision_function`."""
        basis = tf.cast(features, tf.float32)
        if self.kernel == "rbf":
            basis = tf.exp(-self.fitted_gamma * squared_distances(basis, self.support))
        return tf.matmul(basis, self.coefficients) + self.intercepts

    def _calibrated(self, scores: tf.Tensor) -> tf.Tensor:
        # The same as dividing the sigmoids by their sum, which underflows far from every class.
        return tf.nn.softmax(tf.math.log_sigmoid(scores * self.sigmoids[0] + self.sigmoids[1]))

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return self._calibrated(self.scores(features))

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return input_shape[0], self.classes
