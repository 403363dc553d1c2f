"""Accuracy, precision, recall, F1 and confusion for classifiers of whole frames."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfsono.data.labels import class_indices, frame_classes, read_classes
from tfsono.data.labels.splits import select_if_split
from tfsono.data.readers import read_image
from tfsono.evaluation.intervals import bootstrap_interval
from tfsono.zoo.planes.view_names import matching_class

SUMMARY = ("accuracy", "precision", "recall", "f1")


def confusion_matrix(truth: Any, predicted: Any, class_count: int) -> np.ndarray:
    """Rows are true classes and columns predicted ones. A last column counts -1, which is `other`."""
    counts = np.zeros((class_count, class_count + 1), int)
    np.add.at(counts, (truth, predicted), 1)
    return counts


def class_scores(confusion: np.ndarray) -> np.ndarray:
    """`(classes, 3)`: precision, recall and F1. NaN for a class with no frames, which no mean counts."""
    hits, actual, called = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)[:-1]
    scores = hits[:, None] / np.column_stack([called, actual, (called + actual) / 2]).clip(0.5)
    return np.where(actual[:, None] > 0, scores, np.nan)


def summary_scores(confusion: np.ndarray) -> np.ndarray:
    """The figures of `SUMMARY`; the last three are plain means over classes."""
    return np.array([np.trace(confusion) / confusion.sum(), *np.nanmean(class_scores(confusion), axis=0)])


def figures(
    truth: np.ndarray, predicted: np.ndarray, classes: Sequence[str], patients: Sequence[str | None]
) -> dict[str, Any]:
    """Overall scores with 95% intervals by patient, each class's scores, and the confusion matrix."""
    confusion = confusion_matrix(truth, predicted, len(classes))
    overall = bootstrap_interval(
        lambda rows: summary_scores(confusion_matrix(truth[rows], predicted[rows], len(classes))), patients
    )
    return {
        "frames": len(truth),
        "overall": {
            name: dict(zip(("value", "low", "high"), bounds, strict=True))
            for name, bounds in zip(SUMMARY, np.transpose(overall).tolist(), strict=True)
        },
        "classes": {
            name: {"frames": int(row.sum()), **dict(zip(SUMMARY[1:], scores, strict=True))}
            for name, row, scores in zip(classes, confusion, class_scores(confusion).tolist(), strict=True)
        },
        "confusion": {
            name: dict(zip([*classes, "(other)"], row, strict=True))
            for name, row in zip(classes, confusion.tolist(), strict=True)
        },
    }


def evaluate(model: Any, labels: Path, split: str) -> dict[str, Any]:
    """A known frame that is called `other` is an error. Frames of unknown classes are counted apart."""
    frames = select_if_split(read_classes(labels), split)
    names = {label: matching_class(label, model.classes) or label for label in frame_classes(frames)}
    indices = class_indices(model.classes, names.values(), absent_ok=True)
    outputs = model.predict(read_image(frame.image) for frame in frames)
    predicted = outputs.get("label", outputs["probabilities"].argmax(axis=1))
    truth = np.array([indices.get(names[frame.label], -1) for frame in frames])
    known = truth >= 0
    patients = [frame.patient for frame, is_known in zip(frames, known, strict=True) if is_known]
    result = figures(truth[known], predicted[known], model.classes, patients) if known.any() else {}
    if not known.all():
        result["unknown_classes"] = {"frames": (~known).sum(), "called_other": np.mean(predicted[~known] < 0)}
    return result
