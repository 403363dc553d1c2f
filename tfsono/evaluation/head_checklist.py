"""A head detector's planes and verdicts against what clinicians said of whole frames."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfsono.anatomy import BRAIN_PLANES, PLANES, STRUCTURES
from tfsono.data.labels import ClassifiedFrame, plane_index
from tfsono.data.readers import read_image
from tfsono.ellipses import Ellipse
from tfsono.evaluation import faults
from tfsono.evaluation.agreement import agreement, plane_f1
from tfsono.evaluation.intervals import bootstrap_interval
from tfsono.protocols import CRITERIA, FIRST_TRIMESTER_HC_MM, PROTOCOLS, Protocol, choose_protocol
from tfsono.zoo.head.checklist import HeadChecklist

Outputs = Mapping[str, np.ndarray]

_MID_PREGNANCY_HC_MM = (130, 230)
_WIDEST_TURN_DEGREES = 70


def best_confidence(model: HeadChecklist, outputs: Outputs) -> np.ndarray:
    """`(frames, classes)`."""
    is_class = outputs["labels"][..., None] == np.arange(len(model.classes))
    return (outputs["confidence"][..., None] * is_class).max(axis=1)


def criteria_met(model: HeadChecklist, outputs: Outputs, protocol: Protocol) -> dict[str, np.ndarray]:
    """For each criterion that the model can judge, the frames in which it holds."""
    found = dict(zip(model.classes, (best_confidence(model, outputs) >= model.thresholds).T, strict=True))
    holds = dict(zip(CRITERIA, outputs["criteria"].T == 1, strict=True)) if "criteria" in outputs else {}
    return holds | protocol.anatomy_criteria(outputs["plane_probabilities"].argmax(axis=1), found)


def in_scope(outputs: Outputs) -> np.ndarray:
    return outputs["head"] & ~outputs["first_trimester"] if "head" in outputs else outputs["score"] >= 0


def passes(model: HeadChecklist, outputs: Outputs, protocol: Protocol) -> np.ndarray:
    return in_scope(outputs) & protocol.is_met(criteria_met(model, outputs, protocol), outputs["score"])


def share(flags: Sequence[bool] | np.ndarray) -> dict[str, Any]:
    """A row of a table: how many frames, and of how many of them something is true."""
    count = int(np.sum(flags))
    return {"frames": len(flags), "count": count, "share": count / len(flags) if len(flags) else None}


def plane_figures(
    planes: Sequence[str | None], patients: Sequence[str | None], outputs: Outputs
) -> dict[str, Any]:
    truth = np.array([plane_index(plane) for plane in planes])
    rows = np.flatnonzero(np.isin(truth, BRAIN_PLANES))
    if len(set(truth[rows])) < len(BRAIN_PLANES):
        return {}
    truth, answers = truth[rows], outputs["plane_probabilities"][rows].argmax(axis=1)
    value, low, high = bootstrap_interval(
        lambda drawn: plane_f1(truth[drawn], answers[drawn]),
        [patients[int(row)] for row in rows],
        resamples=200,
    )
    return {"plane": {"frames": len(rows), "macro_f1": value, "macro_f1_interval": [low, high]}}


def pass_rates(model: HeadChecklist, planes: Sequence[str | None], outputs: Outputs) -> dict[str, Any]:
    """By the labels' own planes: how many frames pass, and how many meet each criterion."""
    labels = np.array([plane or "" for plane in planes])
    groups = {label: labels == label for label in sorted(set(labels.tolist())) if plane_index(label) >= 0}
    protocol = choose_protocol(None, None, model.finds_skull)
    columns = {"standard": outputs["standard"]}
    if model.finds_skull:
        columns |= {name: passes(model, outputs, PROTOCOLS[name]) for name in ("bmus", "structures")}
        columns["out_of_scope"] = ~in_scope(outputs)
    holds = criteria_met(model, outputs, protocol)
    brain = {label: rows for label, rows in groups.items() if plane_index(label) in BRAIN_PLANES}
    figures = {
        "pass_rate": {
            label: {"frames": rows.sum(), **{name: column[rows].mean() for name, column in columns.items()}}
            for label, rows in groups.items()
        },
        "criterion_pass_rate": {
            name: {label: holds[name][rows].mean() for label, rows in brain.items()}
            for name in holds
            if brain
        },
    }
    return {"protocol": protocol.name, **figures} if groups else {}


def against_clinicians(
    model: HeadChecklist, frames: Sequence[ClassifiedFrame], outputs: Outputs
) -> dict[str, Any]:
    """What a table of planes and experts' CSP flags can show, on its frames and on spoilt copies."""
    labels, patients = [frame.label for frame in frames], [frame.patient for frame in frames]
    figures = plane_figures(labels, patients, outputs) | pass_rates(model, labels, outputs)
    planes, standard = np.array([plane_index(label) for label in labels]), outputs["standard"]
    is_thalamic = planes == PLANES.index("transthalamic")
    shares = {"passes that are transthalamic": share(is_thalamic[standard])}
    if flagged := [row for row, frame in enumerate(frames) if frame.csp is not None]:
        has_csp = np.array([bool(frame.csp) for frame in frames])
        found = criteria_met(model, outputs, PROTOCOLS["structures"])["csp"]
        figures["csp_against_experts"] = agreement(has_csp[flagged], found[flagged])
        shares["transthalamic with an expert's CSP that pass"] = share(standard[is_thalamic & has_csp])
    if not model.finds_skull:
        return figures | {"verdict": shares}
    images = [read_image(frame.image) for frame in frames]
    if "plane" in figures:
        brain = np.flatnonzero(np.isin(planes, BRAIN_PLANES))
        figures["plane"] |= _plane_in_other_poses(model, [images[row] for row in brain], planes[brain])
    if standard.any():
        passing = [
            (images[row], Ellipse(*outputs["skull"][row].tolist())) for row in np.flatnonzero(standard)
        ]
        rng = np.random.default_rng(0)
        marked = model.predict(faults.with_callipers(*pair, rng) for pair in passing)
        shares["passes that survive callipers"] = share(marked["standard"])
        figures["spoilt_copies_of_passes"] = {name: _spoilt(model, passing, name) for name in faults.FAULTS}
    return figures | {"verdict": shares}


def _plane_in_other_poses(
    model: HeadChecklist, images: Sequence[np.ndarray], truth: np.ndarray
) -> dict[str, float]:
    degrees = np.random.default_rng(0).uniform(-_WIDEST_TURN_DEGREES, _WIDEST_TURN_DEGREES, len(images))
    poses = {
        "macro_f1_turned": map(faults.turned, images, degrees),
        "macro_f1_upside_down": map(np.flipud, images),
    }
    return {
        name: plane_f1(truth, model.predict(copies)["plane_probabilities"].argmax(axis=1))
        for name, copies in poses.items()
    }


def _spoilt(
    model: HeadChecklist, passing: Sequence[tuple[np.ndarray, Ellipse]], fault: str
) -> dict[str, Any]:
    (spoil, criterion), rng = faults.FAULTS[fault], np.random.default_rng(0)
    outputs = model.predict(spoil(*pair, rng) for pair in passing)
    failed = (outputs["criteria"] == 0) & in_scope(outputs)[:, None]
    column = CRITERIA.index(criterion)
    return {
        "frames": len(passing),
        "pass": outputs["standard"].mean(),
        "criterion": criterion,
        "named": failed[:, column].mean(),
        "named_first": (failed[:, column] & (failed.argmax(axis=1) == column)).mean(),
    }


def against_circumferences(model: HeadChecklist, hc_mm: np.ndarray, outputs: Outputs) -> dict[str, Any]:
    """How many measured heads pass, and how well the first trimester is told without a scale."""
    mid = (hc_mm >= _MID_PREGNANCY_HC_MM[0]) & (hc_mm <= _MID_PREGNANCY_HC_MM[1])
    isuog, bmus = (passes(model, outputs, PROTOCOLS[name])[mid] for name in ("isuog", "bmus"))
    early = hc_mm < FIRST_TRIMESTER_HC_MM
    return {
        "hc 130 to 230 mm": {
            "isuog": share(isuog),
            "bmus": share(bmus),
            "either": share(isuog | bmus),
            **{
                name: share(holds[mid])
                for name, holds in criteria_met(model, outputs, PROTOCOLS["isuog"]).items()
                if name != "plane"
            },
        },
        "out of scope": {
            "hc under 100 mm": share(~in_scope(outputs)[early]),
            "larger heads": share(~in_scope(outputs)[hc_mm >= FIRST_TRIMESTER_HC_MM]),
        },
    }


def rule_on_labels(plane: str | None, names: set[str]) -> bool:
    """The protocol `structures`, applied to a frame's own plane and boxes."""
    protocol, found = PROTOCOLS["structures"], {name: name in names for name in STRUCTURES}
    return protocol.is_met(protocol.anatomy_criteria(plane_index(plane), found), sum(found.values()))
