"""Is this frame a standard transthalamic plane? The model decides; this module puts it in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfsono.anatomy import (
    DEFAULT_PASS_MARK,
    PLANES,
    REQUIRED_STRUCTURES,
    STANDARD_PLANE,
    STRUCTURE_NAMES,
    STRUCTURES,
)
from tfsono.assess.assessor import Assessor
from tfsono.assess.collection import Results, assess_source
from tfsono.assess.defaults import DEFAULT_HEAD_MODEL
from tfsono.assess.drawing import COLOURS, Canvas
from tfsono.assess.models import model_for
from tfsono.assess.result import FrameResult
from tfsono.assess.summary import Tally
from tfsono.assess.text import counted, listed
from tfsono.assess.view import View
from tfsono.data.readers import Source
from tfsono.errors import InputError

VERDICTS = {True: "standard", False: "not standard", None: "not graded"}


@dataclass(frozen=True)
class Structure:
    name: str
    box: tuple[float, ...]  # xyxy in the frame's pixels
    confidence: float


class HeadResult(FrameResult):
    """One frame's verdict. What the model cannot give is None.

    Attributes:
        plane: `transthalamic`, `transventricular`, `transcerebellar` or `other`.
        score: how many of the five structures were found.
        standard: whether the frame is a standard transthalamic plane.
        quality: 0 to 1; ranks frames as transthalamic planes.
        structures: those found, surest first.
        missing: the names of those not found.
    """

    def __init__(self, view: View, model: Any, outputs: Mapping[str, np.ndarray], pass_mark: int) -> None:
        super().__init__(view, model.identity)
        self.pass_mark = pass_mark
        self._classes = list(model.classes)
        probabilities = outputs.get("plane_probabilities")
        self.plane: str | None = None if probabilities is None else model.planes[int(probabilities.argmax())]
        self.score = int(outputs["score"]) if "score" in outputs else None
        self.standard = bool(outputs["standard"]) if "standard" in outputs else None
        self.quality = round(float(outputs["quality"]), 6) if "quality" in outputs else None

        labels, confidence = outputs["labels"], outputs["confidence"]
        found = (labels >= 0) & (confidence >= np.asarray(model.thresholds, confidence.dtype)[labels])
        boxes = (outputs["boxes"][found].astype(float) + view.origin * 2).round(1).tolist()
        self.structures = [
            Structure(self._classes[label], tuple(box), round(float(sureness), 4))
            for label, box, sureness in zip(labels[found], boxes, confidence[found], strict=True)
        ]
        names = {structure.name for structure in self.structures}
        self.missing = [
            name for name in (self._classes if self.score is None else STRUCTURES) if name not in names
        ]

    def details(self) -> dict[str, Any]:
        return {
            "plane": self.plane,
            "score": self.score,
            "standard": self.standard,
            "quality": self.quality,
            "structures": [{**vars(structure), "box": list(structure.box)} for structure in self.structures],
            "missing": list(self.missing),
        }

    def cells(self) -> dict[str, Any]:
        return {
            "plane": self.plane,
            "score": self.score,
            "quality": self.quality,
            "missing": " ".join(self.missing),
        }

    @property
    def verdict(self) -> str:
        return VERDICTS[self.standard]

    @property
    def passed(self) -> bool | None:
        return self.standard

    @property
    def merit(self) -> float | None:
        return self.quality

    @property
    def explanation(self) -> str:
        sentences = []
        if self.plane == PLANES[STANDARD_PLANE]:
            sentences.append("Transthalamic plane.")
        elif self.plane == "other":
            sentences.append("None of the three brain planes.")
        elif self.plane is not None:
            sentences.append(f"{self.plane.title()} plane, not transthalamic.")
        if self.score is not None:
            shortfall = f"; the pass mark is {self.pass_mark}" if self.score < self.pass_mark else ""
            sentences.append(f"{self.score} of {len(STRUCTURES)} structures found{shortfall}.")
        elif self.structures:
            names = dict.fromkeys(structure.name for structure in self.structures)
            sentences.append(f"Found: {listed([STRUCTURE_NAMES.get(name, name) for name in names])}.")
        if self.missing:
            sentences.append(f"Missing: {listed([self._missing_words(name) for name in self.missing])}.")
        return " ".join(sentences)

    def _missing_words(self, name: str) -> str:
        is_required = self.standard is not None and name in REQUIRED_STRUCTURES
        return STRUCTURE_NAMES.get(name, name) + (" (required)" if is_required else "")

    def draw(self, canvas: Canvas) -> None:
        for structure in self.structures:
            canvas.box(
                structure.box, structure.name, COLOURS[self._classes.index(structure.name) % len(COLOURS)]
            )


class HeadAssessor(Assessor[HeadResult]):
    title = "Fetal head: standard transthalamic plane"
    columns = ("plane", "score", "quality", "missing")
    mixes_stills = True

    def __init__(self, model: Any = DEFAULT_HEAD_MODEL, pass_mark: int = DEFAULT_PASS_MARK) -> None:
        if pass_mark not in range(len(STRUCTURES) + 1):
            raise InputError(
                f"the pass mark is a whole number from 0 to {len(STRUCTURES)}, not {pass_mark!r}"
            )
        super().__init__(model_for(model, "detection"))
        self.pass_mark = int(pass_mark)

    def assess(self, views: Sequence[View]) -> list[HeadResult]:
        outputs = self.model.predict([view.pixels for view in views], pass_mark=self.pass_mark)
        return [
            HeadResult(
                view, self.model, {key: values[row] for key, values in outputs.items()}, self.pass_mark
            )
            for row, view in enumerate(views)
        ]

    def conclude(self, tally: Tally) -> str:
        frames = counted(tally.frames, "frame")
        if tally.verdicts[VERDICTS[None]]:
            return f"{frames} not graded: this model finds structures, and gives no verdict."
        if tally.passed_frames:
            return f"Standard plane obtained in {tally.passed_frames:,} of {frames}. Best: {tally.best}."
        return f"No standard plane in {frames}. Nearest: {tally.best}."

    def conclusions(self, tally: Tally) -> dict[str, Any]:
        return {"standard_obtained": None if tally.verdicts[VERDICTS[None]] else tally.passed_frames > 0}


def head(
    source: Source, model: Any = DEFAULT_HEAD_MODEL, pass_mark: int = DEFAULT_PASS_MARK
) -> HeadResult | Results[HeadResult]:
    """Grade fetal head scans.

        result = tfsono.assess.head("scan.dcm")
        result.standard, result.missing

    Args:
        source: a file, a folder, an array, or a list of these.
        model: an entry's name, a `.keras` file, or a loaded model.
        pass_mark: how many of the five structures a standard plane must show.

    Returns:
        A `HeadResult` for one still. For a clip, a folder or a list, `Results`: a sequence of them, with
        `best`, `errors`, `scans` and `examinations`.

    Raises:
        InputError: if a lone file or array cannot be read. In a folder or a list it goes to `errors`.
    """
    return assess_source(source, HeadAssessor(model, pass_mark))
