"""Which standard plane is this frame? The model decides; this module puts it in words."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfsono.assess.assessor import Assessor
from tfsono.assess.collection import Results, assess_source
from tfsono.assess.defaults import DEFAULT_PLANE_MODEL
from tfsono.assess.models import model_for
from tfsono.assess.result import FrameResult
from tfsono.assess.summary import BestFrame, Tally
from tfsono.assess.text import counted
from tfsono.assess.view import View
from tfsono.data.readers import Source
from tfsono.errors import InputError
from tfsono.zoo.core.frames import per_frame
from tfsono.zoo.planes.view_names import OTHER, usual_name

MIN_OBTAINED_PROBABILITY = 0.5  # a sweep passes through frames that are merely least unlike some view
_FINDINGS = {"normal", "abnormal"}  # classes that are no views, and that nobody sets out to obtain


class PlaneResult(FrameResult):
    """One frame's plane.

    Attributes:
        label: one of the model's classes, or `other` for a frame unlike any of them.
        probabilities: each class's, were the frame one of them; they sum to 1.
        novelty: above 1 makes the label `other`.
    """

    def __init__(self, view: View, model: Any, identity: str, outputs: Mapping[str, np.ndarray]) -> None:
        super().__init__(view, identity)
        self.is_familiar = bool(outputs["label"] >= 0) and view.scan.modality not in ("MR", "CT")
        self.label: str = model.classes[outputs["label"]] if self.is_familiar else OTHER
        self.probabilities = dict(
            zip(model.classes, outputs["probabilities"].astype(float).round(6).tolist(), strict=True)
        )
        self.novelty = round(float(outputs["novelty"]), 4)

    def details(self) -> dict[str, Any]:
        return {"label": self.label, "probabilities": dict(self.probabilities), "novelty": self.novelty}

    def cells(self) -> dict[str, Any]:
        return {"probability": self.probabilities[self.label] if self.is_familiar else None}

    @property
    def verdict(self) -> str:
        return self.label

    @property
    def merit(self) -> float:
        return 0.0 if usual_name(self.label) == OTHER else self.probabilities[self.label]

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
    shows_each_verdict = True
    merit_name = "probability"

    def __init__(self, model: Any = DEFAULT_PLANE_MODEL) -> None:
        super().__init__(model_for(model, "classification"))
        if self.model.input_dtype_name != "uint8":
            raise InputError(f"{self.identity} does not label planes; try {DEFAULT_PLANE_MODEL}")
        names = {name: usual_name(name) for name in self.model.classes}
        lists_views = _FINDINGS.isdisjoint(names.values())
        self._wanted = [name for name, usual in names.items() if lists_views and usual != OTHER]

    def assess(self, views: Sequence[View]) -> list[PlaneResult]:
        # These models find the sector themselves, as they did in training.
        outputs = self.model.predict([view.uncropped_pixels for view in views])
        return [
            PlaneResult(view, self.model, self.identity, row)
            for view, row in zip(views, per_frame(outputs), strict=True)
        ]

    def _coverage(self, tally: Tally) -> tuple[dict[str, BestFrame], list[str]]:
        """The best frame of each view that was obtained, and the missing views."""
        obtained = {
            name: best
            for name in self._wanted
            if (best := tally.best_by_verdict.get(name))
            and best.cells["probability"] >= MIN_OBTAINED_PROBABILITY
        }
        return obtained, [name for name in self._wanted if name not in obtained]

    def conclude(self, tally: Tally) -> str:
        if not self._wanted:
            return super().conclude(tally)
        obtained, missing = self._coverage(tally)
        own_file = f"{tally.name}, "
        shown = [
            f"{name} in {counted(tally.verdicts[name], 'frame')}, best {str(best).removeprefix(own_file)}"
            for name, best in obtained.items()
        ]
        return f"Obtained: {'; '.join(shown) or 'none'}. Missing: {', '.join(missing) or 'none'}."

    def conclusions(self, tally: Tally) -> dict[str, Any]:
        if not self._wanted:
            return {}
        obtained, missing = self._coverage(tally)
        views = {
            name: {"frames": tally.verdicts[name], "best": best.to_dict() | best.cells}
            for name, best in obtained.items()
        }
        return {"views_obtained": views, "views_missing": missing}

    def record(self) -> dict[str, Any]:
        credit = getattr(self.model.settings, "credit", "")
        return {"credit": credit} if credit else {}


def plane(source: Source, model: Any = DEFAULT_PLANE_MODEL) -> PlaneResult | Results[PlaneResult]:
    """Label ultrasound frames and clips by plane.

        tfsono.assess.plane("scan.png").label

    Args:
        source: a file, a folder, an array, or a list of these.
        model: an entry's name, a `.keras` file, or a loaded model.

    Returns:
        A `PlaneResult` for one still; for a clip, a folder or a list, `Results`, which print the
        views obtained and missing.
    """
    return assess_source(source, PlaneAssessor(model))
