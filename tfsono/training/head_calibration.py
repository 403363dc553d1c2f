"""Choosing a head detector's thresholds, plane odds and limits on validation frames."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from tfsono.anatomy import BRAIN_PLANES, STANDARD_PLANE
from tfsono.data.labels import ClassifiedFrame, LabelledFrame, plane_index
from tfsono.evaluation import thresholds
from tfsono.evaluation.detection import fit_thresholds, predict_frames
from tfsono.evaluation.head_checklist import best_confidence, criteria_met
from tfsono.protocols import MEASURES, PROTOCOLS
from tfsono.zoo.head.checklist import HeadChecklist

Model = TypeVar("Model", bound=HeadChecklist)

_LEAST_FRAMES = 100  # fewer cannot place a percentile, and leave the limits as they are
# Each limit is a percentile of the frames that clinicians stored, times a margin for other scanners.
_LIMITS = {
    "min_brightness": ("brightness", 1, 0.6),
    "min_sharpness": ("sharpness", 1, 0.9),
    "max_midline_offset": ("midline_offset", 99, 1.5),
}
_THALAMI_MISSED_PERCENT, _LOWEST_THRESHOLD = 10, 0.02


def calibrate(model: Model, boxed: Sequence[LabelledFrame], classified: Sequence[ClassifiedFrame]) -> Model:
    """A calibrated copy. Where `classified` has clinicians' planes and CSP flags, those outrank the boxes."""
    model = model.copy(standard_odds=1.0)
    outputs = predict_frames(model, boxed)
    fit_thresholds(model, boxed, outputs)
    if "standard" not in outputs:
        return model
    planes = np.array([plane_index(frame.plane) for frame in boxed])
    if heads := [frame for frame in classified if plane_index(frame.label) in BRAIN_PLANES]:
        outputs, planes = predict_frames(model, heads), np.array([plane_index(one.label) for one in heads])
        _follow_clinicians(model, heads, planes, best_confidence(model, outputs))
    is_brain, holds = np.isin(planes, BRAIN_PLANES), criteria_met(model, outputs, PROTOCOLS["isuog"])
    odds = thresholds.fit_standard_plane_odds(
        outputs["plane_probabilities"][is_brain],
        planes[is_brain],
        (holds["thalami"] & holds["csp"])[is_brain],
    )
    return model.copy(standard_odds=odds, **_limits(outputs["measures"][outputs["head"] & is_brain]))


def _follow_clinicians(
    model: HeadChecklist, heads: Sequence[ClassifiedFrame], planes: np.ndarray, confidence: np.ndarray
) -> None:
    thalami, csp = map(model.classes.index, ("T", "CSP"))
    fitted, flags = model.thresholds, np.array([head.csp for head in heads], float)
    known = np.isfinite(flags)
    fitted[[csp]] = thresholds.fit_to_presence(
        confidence[known][:, [csp]], flags[known, None] > 0, fitted[[csp]]
    )
    # A clinician's transthalamic frame shows the thalami, also where they were too faint to get a box.
    # The margin is for callipers drawn across them.
    if (is_good := (planes == STANDARD_PLANE) & (flags == 1)).any():
        faintest = np.percentile(confidence[is_good, thalami], _THALAMI_MISSED_PERCENT) / 3
        fitted[thalami] = min(fitted[thalami], max(round(faintest, 2), _LOWEST_THRESHOLD))
    model.thresholds = fitted


def _limits(measures: np.ndarray) -> dict[str, Any]:
    if len(measures) < _LEAST_FRAMES:
        return {}
    return {
        limit: round(margin * float(np.percentile(measures[:, MEASURES.index(name)], percent)), 3)
        for limit, (name, percent, margin) in _LIMITS.items()
    }
