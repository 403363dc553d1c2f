"""Principal component analysis."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.errors import InputError
from tfsono.layers.base import register
from tfsono.layers.classical.adapted import AdaptedLayer, assign_padded, matrix_of


@register
class PCA(AdaptedLayer):
    """Projects on the leading components, as scikit-learn's `PCA(components, whiten=whiten)` does.

    Components beyond what the data can give are zero, where scikit-learn would refuse.

    Call: `(batch, features)` gives `(batch, components)`.
    """

    def __init__(self, components: int, whiten: bool = False, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if components < 1:
            raise InputError(f"PCA needs at least one component, not {components}")
        self.components, self.whiten, self.seed = components, whiten, seed

    def build(self, input_shape: tuple[Any, ...]) -> None:
        self.mean = self.add_state("mean", input_shape[-1])
        self.axes = self.add_state("axes", input_shape[-1], self.components)

    def adapt(self, features: Any) -> None:
        """Fit to `(rows, features)`, an array or a batched dataset."""
        from sklearn import decomposition

        rows = matrix_of(features)
        if len(rows) < 2:
            raise InputError("PCA needs at least two rows")
        self.build_for(rows)
        count = min(self.components, len(rows) - 1, rows.shape[1])
        with np.errstate(invalid="ignore"):  # constant features have no variance to take shares of
            fitted = decomposition.PCA(count, iterated_power=2, random_state=self.seed).fit(rows)
        spreads = np.sqrt(fitted.explained_variance_)
        is_real = spreads > 1e-5 * spreads[0]
        self.mean.assign(fitted.mean_)
        assign_padded(self.axes, fitted.components_[is_real].T / (spreads[is_real] if self.whiten else 1))

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return tf.matmul(features - self.mean, self.axes)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return input_shape[0], self.components
