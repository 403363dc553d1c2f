"""The heart pipeline as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from tfsono.zoo.planes.heart_planes import HeartPlanes
from tfsono.zoo.planes.heart_planes import HeartPlanesSettings as Defaults


class HeartPlanesEstimator(ClassifierMixin, BaseEstimator):
    """For `cross_val_score` and `GridSearchCV`. `X` is frames, as an array or a list of any sizes.

        search = GridSearchCV(HeartPlanesEstimator(), {"cell_size": [20, 30]}).fit(frames, labels)
        search.best_estimator_.model_.save("heart.keras")

    The parameters are settings of `zoo.build("heart_planes")`, and `model_` is the fitted Keras model.
    """

    def __init__(
        self,
        *,
        features: Sequence[str] = Defaults.features,
        descriptor: str = Defaults.descriptor,
        region_size: Sequence[int] = Defaults.region_size,
        find_sector: bool = Defaults.find_sector,
        diffusion_iterations: int = Defaults.diffusion_iterations,
        conductance: float = Defaults.conductance,
        cell_size: int = Defaults.cell_size,
        words: int = Defaults.words,
        descriptor_bin_size: int = Defaults.descriptor_bin_size,
        components: int = Defaults.components,
        kernel: str = Defaults.kernel,
        cost: float = Defaults.cost,
        gamma: float | None = Defaults.gamma,
        views: int = Defaults.views,
        seed: int = Defaults.seed,
    ) -> None:
        # scikit-learn reads the parameters from this signature, and wants each kept under its own name.
        for name, value in dict(locals()).items():
            if name != "self":
                setattr(self, name, value)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        self.classes_, indices = np.unique(y, return_inverse=True)
        # Grids often hold NumPy's numbers, which a saved configuration cannot.
        settings = {name: np.asarray(value).tolist() for name, value in self.get_params().items()}
        self.model_ = HeartPlanes(classes=[str(name) for name in self.classes_], **settings)
        self.model_.fit(X, indices, groups=groups)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict(X)["probabilities"]

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
