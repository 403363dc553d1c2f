"""Accuracy, precision, recall, F1 and confusion for classifiers of whole frames."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import metrics

from tfsono.data.labels import class_indices, frame_classes, read_classes
from tfsono.data.labels.splits import select_if_split
from tfsono.data.readers import read_image
from tfsono.evaluation.intervals import bootstrap_interval
from tfsono.zoo.planes.view_names import matching_class

SUMMARY = ("accuracy", "precision", "recall", "f1")


def class_scores(truth: Any, predicted: Any, labels: Any) -> np.ndarray:
    """`(labels, 3)`: precision, recall and F1. NaN for a class with no frames."""
    *scores, counts = metrics.precision_recall_fscore_support(
        truth, predicted, labels=labels, zero_division=0
    )
    return np.where(counts > 0, scores, np.nan).T


def summary_scores(truth: Any, predicted: Any) -> np.ndarray:
    """The figures of `SUMMARY`; the last three are plain means over the classes that have frames."""
    means = class_scores(truth, predicted, np.unique(truth)).mean(axis=0)
    return np.array([np.mean(np.equal(truth, predicted)), *means])


def figures(
    truth: np.ndarray, predicted: np.ndarray, classes: Sequence[str], patients: Sequence[str | None]
) -> dict[str, Any]:
    """Overall scores with 95% intervals by patient, each class's scores, and the confusion matrix."""
    labels = list(range(len(classes)))
    confusion = metrics.confusion_matrix(truth, predicted, labels=[*labels, -1])[:-1]  # -1 is `other`
    by_class = class_scores(truth, predicted, labels).tolist()
    overall = bootstrap_interval(lambda rows: summary_scores(truth[rows], predicted[rows]), patients)
    return {
        "frames": len(truth),
        "overall": {
            name: dict(zip(("value", "low", "high"), bounds, strict=True))
            for name, bounds in zip(SUMMARY, np.transpose(overall).tolist(), strict=True)
        },
        "classes": {
            name: {"frames": int(row.sum()), **dict(zip(SUMMARY[1:], scores, strict=True))}
            for name, row, scores in zip(classes, confusion, by_class, strict=True)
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
