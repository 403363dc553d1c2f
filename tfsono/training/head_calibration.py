"""Choosing a head detector's thresholds, plane odds and limits on validation frames."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from tfsono.anatomy import BRAIN_PLANES
from tfsono.data.labels import ClassifiedFrame, LabelledFrame, plane_index
from tfsono.evaluation import thresholds
from tfsono.evaluation.detection import fit_thresholds, predict_frames
from tfsono.evaluation.head_checklist import best_confidence
from tfsono.protocols import MEASURES
from tfsono.zoo.head.checklist import HeadChecklist

Model = TypeVar("Model", bound=HeadChecklist)

_FAILING_PERCENT = 1.5  # of the frames that clinicians stored fall beyond each limit
_LEAST_FRAMES = 100  # fewer cannot place such a percentile, and leave the limits as they are


def calibrate(model: Model, boxed: Sequence[LabelledFrame], classified: Sequence[ClassifiedFrame]) -> Model:
    """A copy that is calibrated. Experts' flags in `classified`, if any, say when the cavum is found."""
    model = model.copy(standard_odds=1.0)
    outputs = predict_frames(model, boxed)
    fit_thresholds(model, boxed, outputs)
    if "standard" not in outputs:
        return model
    planes = np.array([plane_index(frame.plane) for frame in boxed])
    if heads := [frame for frame in classified if plane_index(frame.label) in BRAIN_PLANES]:
        outputs, planes = predict_frames(model, heads), np.array([plane_index(one.label) for one in heads])
        _fit_csp_threshold(model, heads, best_confidence(model, outputs))
    complete = model.completeness(best_confidence(model, outputs)).numpy() == 1
    odds = thresholds.fit_standard_plane_odds(outputs["plane_probabilities"][complete], planes[complete])
    measures = outputs["measures"][outputs["head"] & np.isin(planes, BRAIN_PLANES)]
    return model.copy(standard_odds=odds, **(_limits(measures) if len(measures) >= _LEAST_FRAMES else {}))


def _fit_csp_threshold(
    model: HeadChecklist, heads: Sequence[ClassifiedFrame], confidence: np.ndarray
) -> None:
    rows, label = [row for row, head in enumerate(heads) if head.csp is not None], model.classes.index("CSP")
    flags, fitted = np.array([[heads[row].csp] for row in rows], bool).reshape(-1, 1), model.thresholds
    fitted[label] = thresholds.fit_to_presence(confidence[rows][:, [label]], flags, fitted[[label]], 0.0)[0]
    model.thresholds = fitted


def _limits(measures: np.ndarray) -> dict[str, Any]:
    def percentile(name: str, percent: float) -> float:
        return round(float(np.percentile(measures[:, MEASURES.index(name)], percent)), 3)

    return {
        "min_brightness": percentile("brightness", _FAILING_PERCENT),
        "min_sharpness": percentile("sharpness", _FAILING_PERCENT),
        "max_midline_offset": percentile("midline_offset", 100 - _FAILING_PERCENT),
    }
