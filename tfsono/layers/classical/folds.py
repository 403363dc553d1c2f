"""Folds for held-out scores."""

import warnings
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from tfsono.errors import InputError


def held_out_folds(labels: np.ndarray, groups: Any, count: int) -> np.ndarray:
    """Each row's fold. Groups stay whole, and classes are spread evenly. Few rows give fewer folds."""
    _, members = np.unique(np.arange(len(labels)) if groups is None else groups, return_inverse=True)
    if len(members) != len(labels):
        raise InputError(f"there are {len(members)} groups for {len(labels)} rows; give one a row")
    folds = np.zeros(len(labels), int)
    count = min(count, members.max() + 1, np.bincount(labels).max())
    if count > 1:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")  # callers allow for rare classes
            for fold, (_, rows) in enumerate(StratifiedGroupKFold(count).split(labels, labels, members)):
                folds[rows] = fold
    return folds
