"""A logistic regression on a finished network's features."""

import numpy as np
from sklearn.linear_model import LogisticRegression


def fit_logistic(
    features: np.ndarray, truth: np.ndarray, cost: float, iterations: int
) -> tuple[np.ndarray, np.ndarray]:
    """Kernel `(features, 1)` and bias `(1,)`. It fits on standardised features, and folds that in."""
    mean, spread = features.mean(axis=0), features.std(axis=0) + 0.1 * features.std()
    fitted = LogisticRegression(C=cost, max_iter=iterations).fit((features - mean) / spread, truth)
    kernel = fitted.coef_[0] / spread
    return kernel[:, None], fitted.intercept_ - mean @ kernel
