"""A detector's boxes, planes and verdicts against labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from tfsono.anatomy import BRAIN_PLANES, PLANES, STANDARD_PLANE, STRUCTURES, is_standard
from tfsono.data.labels import LabelledFrame, plane_index, read_boxes
from tfsono.data.labels.splits import select_if_split
from tfsono.data.readers import read_image
from tfsono.errors import InputError
from tfsono.evaluation import thresholds
from tfsono.evaluation.agreement import agreement, plane_f1
from tfsono.evaluation.average_precision import Detections, Matches, Truth, match_detections
from tfsono.evaluation.intervals import bootstrap_interval
from tfsono.files import PathLike
from tfsono.zoo.detection.detector import Detector

Outputs = dict[str, np.ndarray]


def evaluate(model: Detector, labels: PathLike, split: str = "test") -> dict[str, Any]:
    """Every figure that the labels allow. Intervals are 95%, by a bootstrap over patients."""
    frames = select_if_split(read_boxes(labels), split)
    return figures(model, frames, predict_frames(model, frames))


def refit(model: Detector, labels: PathLike, split: str = "val") -> None:
    """Fit the model's thresholds to the labels' pass/fail verdicts if they have any, else to their boxes."""
    frames = select_if_split(read_boxes(labels), split)
    fit_thresholds(model, frames, predict_frames(model, frames))


def predict_frames(model: Detector, frames: Sequence[LabelledFrame]) -> Outputs:
    return model.predict(
        read_image(frame.image) for frame in tqdm(frames, unit="frame", leave=False, disable=None)
    )


def best_confidence(model: Detector, outputs: Outputs) -> np.ndarray:
    """`(frames, classes)`."""
    is_class = outputs["labels"][..., None] == np.arange(len(model.classes))
    return (outputs["confidence"][..., None] * is_class).max(axis=1)


def fit_thresholds(model: Detector, frames: Sequence[LabelledFrame], outputs: Outputs) -> None:
    confidence = best_confidence(model, outputs)
    judged = [row for row, frame in enumerate(frames) if frame.passed is not None]
    if judged and "standard" in outputs:
        passed = np.array([frames[row].passed for row in judged])
        if passed.all() or not passed.any():
            raise InputError("thresholds cannot be fitted to verdicts that are all pass or all fail")
        right_plane = outputs["plane_probabilities"][judged].argmax(axis=1) == STANDARD_PLANE
        model.thresholds = thresholds.fit_to_verdicts(
            confidence[judged], right_plane, passed, model.classes, model.thresholds
        )
    else:
        present = np.array([np.isin(range(len(model.classes)), _labels(model, frame)) for frame in frames])
        model.thresholds = thresholds.fit_to_presence(confidence, present, model.thresholds)


def _labels(model: Detector, frame: LabelledFrame) -> list[int]:
    index = {name.casefold(): label for label, name in enumerate(model.classes)}
    return [index.get(name.casefold(), -1) for name in frame.names]


def match(model: Detector, frames: Sequence[LabelledFrame], outputs: Outputs) -> Matches:
    truths = [Truth(frame.boxes, _labels(model, frame), frame.crowd) for frame in frames]
    found = list(map(Detections, outputs["boxes"], outputs["labels"], outputs["confidence"]))
    return match_detections(truths, found, len(model.classes))


def figures(model: Detector, frames: Sequence[LabelledFrame], outputs: Outputs) -> dict[str, Any]:
    patients = [frame.patient for frame in frames]
    result: dict[str, Any] = {"frames": len(frames), "patients": len(set(patients) - {None}) or None}
    matches = match(model, frames, outputs)
    judged = [row for row, frame in enumerate(frames) if frame.passed is not None]
    if matches.truth_counts.any():
        result |= _box_figures(model, matches, patients)
    elif not (judged and "standard" in outputs):
        raise InputError(
            f"the labels have no box of the model's classes ({', '.join(model.classes)}) and no verdict"
        )
    if "plane_probabilities" in outputs:
        result |= _plane_figures(frames, outputs)
    if "standard" in outputs:
        result |= _verdict_figures(model, frames, outputs["standard"])
        if judged:
            result["verdict_against_yours"] = agreement(
                [bool(frames[row].passed) for row in judged], outputs["standard"][judged]
            )
    return result


def _box_figures(model: Detector, matches: Matches, patients: list[str | None]) -> dict[str, Any]:
    def means(rows: np.ndarray) -> list[float]:
        drawn = matches.resample(rows)
        return [drawn.mean_ap50(), drawn.mean_ap50_95()]

    precision, recall = matches.precision_recall(model.thresholds)
    columns = {
        "boxes": matches.truth_counts,
        "threshold": model.thresholds,
        "recall": recall,
        "precision": precision,
        "ap50": matches.ap50(),
        "ap50_95": matches.ap50_95(),
    }
    value, low, high = bootstrap_interval(means, patients, resamples=500)
    return {
        "classes": {
            name: {key: column[label] for key, column in columns.items()}
            for label, name in enumerate(model.classes)
            if matches.truth_counts[label]
        },
        "map50": value[0],
        "map50_interval": [low[0], high[0]],
        "map50_95": value[1],
        "map50_95_interval": [low[1], high[1]],
    }


def _plane_figures(frames: Sequence[LabelledFrame], outputs: Outputs) -> dict[str, Any]:
    truth = np.array([plane_index(frame.plane) for frame in frames])
    rows = np.flatnonzero(np.isin(truth, BRAIN_PLANES))
    if len(set(truth[rows])) < len(BRAIN_PLANES):
        return {}
    truth, answers = truth[rows], outputs["plane_probabilities"][rows].argmax(axis=1)
    value, low, high = bootstrap_interval(
        lambda drawn: plane_f1(truth[drawn], answers[drawn]),
        [frames[int(row)].patient for row in rows],
        resamples=200,
    )
    return {"plane": {"frames": len(rows), "macro_f1": value, "macro_f1_interval": [low, high]}}


def _verdict_figures(
    model: Detector, frames: Sequence[LabelledFrame], standard: np.ndarray
) -> dict[str, Any]:
    planes = np.array([frame.plane or "" for frame in frames])
    rows = [row for row, plane in enumerate(planes) if plane_index(plane) >= 0]
    if not rows:
        return {}
    result: dict[str, Any] = {
        "pass_rate": {
            plane: {"frames": (planes == plane).sum(), "standard": standard[planes == plane].mean()}
            for plane in sorted(set(planes[rows].tolist()))
        }
    }
    names = [{model.classes[label] for label in _labels(model, frame) if label >= 0} for frame in frames]
    # Labels that never box some structure cannot say whether it was there.
    if set(STRUCTURES) <= set().union(*names):
        by_rule = [is_standard(PLANES[plane_index(planes[row])], names[row]) for row in rows]
        result["verdict_against_rule"] = agreement(by_rule, standard[rows])
    return result
