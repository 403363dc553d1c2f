"""Which standard plane is this frame? The model decides; this module puts it in words."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfsono.assess.assessor import Assessor
from tfsono.assess.collection import Results, assess_source
from tfsono.assess.defaults import DEFAULT_PLANE_MODEL
from tfsono.assess.models import model_for
from tfsono.assess.result import FrameResult
from tfsono.assess.view import View
from tfsono.data.readers import Source
from tfsono.errors import InputError

OTHER = "other"


class PlaneResult(FrameResult):
    """One frame's plane.

    Attributes:
        label: one of the model's classes, or `other` for a frame unlike any of them.
        probabilities: each class's, were the frame one of them; they sum to 1.
        novelty: above 1 makes the label `other`.
    """

    def __init__(self, view: View, model: Any, outputs: Mapping[str, np.ndarray]) -> None:
        super().__init__(view, model.identity)
        self.is_familiar = bool(outputs["label"] >= 0)
        self.label: str = model.classes[outputs["label"]] if self.is_familiar else OTHER
        self.probabilities = dict(
            zip(model.classes, outputs["probabilities"].astype(float).round(6).tolist(), strict=True)
        )
        self.novelty = round(float(outputs["novelty"]), 4)

    def details(self) -> dict[str, Any]:
        return {"label": self.label, "probabilities": dict(self.probabilities), "novelty": self.novelty}

    def cells(self) -> dict[str, Any]:
        return {"probability": self.merit if self.is_familiar else None}

    @property
    def verdict(self) -> str:
        return self.label

    @property
    def merit(self) -> float:
        return self.probabilities[self.label] if self.is_familiar else 0.0

    @property
    def explanation(self) -> str:
        if not self.is_familiar:
            return "Unlike any plane that the model was trained on."
        likeliest = sorted(self.probabilities.items(), key=lambda item: -item[1])[:2]
        return "Probability: " + ", ".join(f"{name} {share:.2f}" for name, share in likeliest) + "."


class PlaneAssessor(Assessor[PlaneResult]):
    title = "Ultrasound plane"
    columns = ("probability",)
    mixes_stills = True
    merit_name = "probability"

    def __init__(self, model: Any = DEFAULT_PLANE_MODEL) -> None:
        super().__init__(model_for(model, "classification"))
        if self.model.input_dtype_name != "uint8":
            raise InputError(f"{self.identity} does not label planes; try {DEFAULT_PLANE_MODEL}")

    def assess(self, views: Sequence[View]) -> list[PlaneResult]:
        # These models find the sector themselves, as they did in training.
        outputs = self.model.predict([view.uncropped_pixels for view in views])
        return [
            PlaneResult(view, self.model, {key: values[row] for key, values in outputs.items()})
            for row, view in enumerate(views)
        ]


def plane(source: Source, model: Any = DEFAULT_PLANE_MODEL) -> PlaneResult | Results[PlaneResult]:
    """Label ultrasound frames and clips by plane.

        tfsono.assess.plane("scan.png").label

    Args:
        source: a file, a folder, an array, or a list of these.
        model: an entry's name, a `.keras` file, or a loaded model.

    Returns:
        A `PlaneResult` for one still; for a clip, a folder or a list, `Results`.
    """
    return assess_source(source, PlaneAssessor(model))
