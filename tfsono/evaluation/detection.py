"""A detector's boxes, planes and verdicts against labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from tfsono.anatomy import STRUCTURES
from tfsono.data.labels import LabelledFrame, Record, plane_index, read_boxes, read_classes, read_masks
from tfsono.data.labels.box_table import has_box_columns
from tfsono.data.labels.fields import find_name
from tfsono.data.labels.reading import Reading
from tfsono.data.labels.splits import select_if_split
from tfsono.data.readers import read_image
from tfsono.errors import InputError
from tfsono.evaluation import callipers, head_checklist, thresholds
from tfsono.evaluation.agreement import agreement
from tfsono.evaluation.average_precision import Detections, Matches, Truth, match_detections
from tfsono.evaluation.head_checklist import Outputs
from tfsono.evaluation.head_measurements import number_in
from tfsono.evaluation.intervals import bootstrap_interval
from tfsono.files import PathLike
from tfsono.protocols import PROTOCOLS, STRUCTURE_CRITERIA, choose_protocol
from tfsono.zoo.head.checklist import HeadChecklist

_LEAST_KAPPA = 0.4  # from here, agreement is commonly called moderate


def evaluate(model: HeadChecklist, labels: PathLike, split: str = "test") -> dict[str, Any]:
    """Every figure that the labels allow. Intervals are 95%, by a bootstrap over patients.

    The labels are boxes or pass/fail verdicts; a table of planes, with or without experts' CSP flags; a
    table of masks with `hc_mm`; or a table of callipers.
    """
    kind = _kind_of(Path(labels))
    if kind == "boxes":
        frames = select_if_split(read_boxes(labels), split)
        return figures(model, frames, predict_frames(model, frames))
    if not (model.output_state() and model.verdict.has_structures):
        raise InputError(f"{labels}: has no boxes, and this model gives no verdict to hold against it")
    if kind == "planes":
        classified = select_if_split(read_classes(labels), split)
        outputs = predict_frames(model, classified)
        return _sample(classified) | head_checklist.against_clinicians(model, classified, outputs)
    choose_protocol("isuog", None, model.finds_skull)
    if kind == "callipers":
        marked = select_if_split(callipers.read_callipers(Path(labels)), split)
        return _sample(marked) | callipers.midline_figures(marked, predict_frames(model, marked))
    measured = select_if_split(read_masks(labels), split)
    hc_mm = np.array([number_in(frame, "hc_mm") for frame in measured], float)
    return _sample(measured) | head_checklist.against_circumferences(
        model, hc_mm, predict_frames(model, measured)
    )


def _kind_of(labels: Path) -> str:
    reading, header = Reading(labels), callipers.header_of(labels)
    if callipers.has_callipers(header):
        return "callipers"
    if has_box_columns(header) or reading.name_of(header, "passed"):
        return "boxes"
    if reading.name_of(header, "mask") and find_name(header, ["hc_mm"]):
        return "circumferences"
    return "planes" if reading.name_of(header, "label") else "boxes"


def _sample(frames: Sequence[Record]) -> dict[str, Any]:
    return {"frames": len(frames), "patients": len({frame.patient for frame in frames} - {None}) or None}


def refit(model: HeadChecklist, labels: PathLike, split: str = "val") -> None:
    """Fit the model's thresholds to the labels' pass/fail verdicts if they have any, else to their boxes.

    Raises:
        InputError: if no thresholds reproduce those verdicts. The model is then left as it was.
    """
    frames = select_if_split(read_boxes(labels), split)
    fit_thresholds(model, frames, predict_frames(model, frames), must_agree=True)


def predict_frames(model: HeadChecklist, frames: Sequence[Record]) -> Outputs:
    return model.predict(
        read_image(frame.image) for frame in tqdm(frames, unit="frame", leave=False, disable=None)
    )


def fit_thresholds(
    model: HeadChecklist, frames: Sequence[LabelledFrame], outputs: Outputs, must_agree: bool = False
) -> None:
    confidence = head_checklist.best_confidence(model, outputs)
    judged = [row for row, frame in enumerate(frames) if frame.passed is not None]
    if judged and "standard" in outputs:
        passed = np.array([frames[row].passed for row in judged])
        if passed.all() or not passed.any():
            raise InputError("thresholds cannot be fitted to verdicts that are all pass or all fail")
        protocol = choose_protocol(None, None, model.finds_skull)
        holds = head_checklist.criteria_met(model, outputs, protocol) | dict.fromkeys(
            STRUCTURE_CRITERIA, True
        )
        otherwise_standard = head_checklist.in_scope(outputs) & protocol.is_met(holds, len(STRUCTURES))
        before = model.thresholds
        model.thresholds = thresholds.fit_to_verdicts(
            confidence[judged], otherwise_standard[judged], passed, model.classes, before, protocol.pass_mark
        )
        if must_agree:
            answers = predict_frames(model, [frames[row] for row in judged])["standard"]
            if (kappa := agreement(passed, answers)["kappa"]) < _LEAST_KAPPA:
                model.thresholds = before
                raise InputError(
                    f"no thresholds reproduce your verdicts (kappa {kappa:.2f}, and {_LEAST_KAPPA} is "
                    "needed), so nothing is saved. They may rest on other criteria: try another protocol"
                )
    else:
        present = np.array([np.isin(range(len(model.classes)), _labels(model, frame)) for frame in frames])
        model.thresholds = thresholds.fit_to_presence(confidence, present, model.thresholds)


def _labels(model: HeadChecklist, frame: LabelledFrame) -> list[int]:
    index = {name.casefold(): label for label, name in enumerate(model.classes)}
    return [index.get(name.casefold(), -1) for name in frame.names]


def match(model: HeadChecklist, frames: Sequence[LabelledFrame], outputs: Outputs) -> Matches:
    truths = [Truth(frame.boxes, _labels(model, frame), frame.crowd) for frame in frames]
    found = list(map(Detections, outputs["boxes"], outputs["labels"], outputs["confidence"]))
    return match_detections(truths, found, len(model.classes))


def figures(model: HeadChecklist, frames: Sequence[LabelledFrame], outputs: Outputs) -> dict[str, Any]:
    patients = [frame.patient for frame in frames]
    result: dict[str, Any] = _sample(frames)
    planes = [frame.plane for frame in frames]
    matches = match(model, frames, outputs)
    judged = [row for row, frame in enumerate(frames) if frame.passed is not None]
    if matches.truth_counts.any():
        result |= _box_figures(model, matches, patients)
    elif not (judged and "standard" in outputs):
        raise InputError(
            f"the labels have no box of the model's classes ({', '.join(model.classes)}) and no verdict"
        )
    if "plane_probabilities" in outputs:
        result |= head_checklist.plane_figures(planes, patients, outputs)
    if "standard" in outputs:
        result |= head_checklist.pass_rates(model, planes, outputs) | _verdict_against_rule(
            model, frames, outputs
        )
        if judged:
            result["verdict_against_yours"] = agreement(
                [bool(frames[row].passed) for row in judged], outputs["standard"][judged]
            )
    return result


def _box_figures(model: HeadChecklist, matches: Matches, patients: list[str | None]) -> dict[str, Any]:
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


def _verdict_against_rule(
    model: HeadChecklist, frames: Sequence[LabelledFrame], outputs: Outputs
) -> dict[str, Any]:
    rows = [row for row, frame in enumerate(frames) if plane_index(frame.plane) >= 0]
    names = [{model.classes[label] for label in _labels(model, frame) if label >= 0} for frame in frames]
    # Labels that never box some structure cannot say whether it was there.
    if not rows or not set(STRUCTURES) <= set().union(*names):
        return {}
    by_rule = [head_checklist.rule_on_labels(frames[row].plane, names[row]) for row in rows]
    answers = head_checklist.passes(model, outputs, PROTOCOLS["structures"])
    return {"verdict_against_rule": agreement(by_rule, answers[rows])}
