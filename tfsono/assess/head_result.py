"""One frame's head verdict, in words and in a picture."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfsono.anatomy import PLANES, STANDARD_PLANE, STRUCTURE_NAMES, STRUCTURES
from tfsono.assess import head_advice
from tfsono.assess.drawing import COLOURS, Canvas
from tfsono.assess.result import FrameResult
from tfsono.assess.text import listed
from tfsono.assess.view import View
from tfsono.ellipses import Ellipse
from tfsono.protocols import CRITERIA, FIRST_TRIMESTER_HC_MM, Protocol

VERDICTS = {True: "standard", False: "not standard", None: "not graded"}
OUT_OF_SCOPE = "out of scope"
_STATES = {1: True, 0: False, -1: None}
_SKULL_COLOUR, _MIDLINE_COLOUR = COLOURS[5], COLOURS[6]


@dataclass(frozen=True)
class Structure:
    name: str
    box: tuple[float, ...]  # xyxy in the frame's pixels
    confidence: float


class HeadResult(FrameResult):
    """One frame's verdict. What the model cannot give is None.

    Attributes:
        standard: whether the frame meets the protocol.
        protocol: the protocol's name.
        criteria: for each of its criteria True, False, or None if it cannot be judged.
        advice: a sentence for each failed criterion, the root cause first.
        fault: the name of that first failed criterion.
        has_head: whether a fetal head is in view.
        in_scope: False for a frame with no head, or a first-trimester one. It is no failed plane.
        plane: `transthalamic`, `transventricular`, `transcerebellar` or `other`.
        score: how many of the five structures were found.
        quality: 0 to 1; ranks frames as transthalamic planes.
        structures: those found, surest first.
        missing: the names of those not found.
        skull, midline: an `Ellipse`, and the line's two ends, in the frame's pixels.
    """

    def __init__(
        self,
        view: View,
        model: Any,
        identity: str,
        outputs: Mapping[str, np.ndarray],
        protocol: Protocol,
        spacing_mm: tuple[float, float] | None = None,
    ) -> None:
        super().__init__(view, identity)
        self.protocol, self.pass_mark = protocol.name, protocol.pass_mark
        self._classes = list(model.classes)
        probabilities = outputs.get("plane_probabilities")
        self.plane: str | None = None if probabilities is None else model.planes[int(probabilities.argmax())]
        self.score = int(outputs["score"]) if "score" in outputs else None
        self.quality = round(float(outputs["quality"]), 6) if "quality" in outputs else None
        self._merit = self.quality
        if self.quality and probabilities is not None and protocol.plane != PLANES[STANDARD_PLANE]:
            odds = probabilities[PLANES.index(protocol.plane)] / probabilities[STANDARD_PLANE]
            self._merit = round(float(outputs["quality"] * odds), 6)

        labels, confidence = outputs["labels"], outputs["confidence"]
        found = (labels >= 0) & (confidence >= np.asarray(model.thresholds, confidence.dtype)[labels])
        boxes = outputs["boxes"][found].astype(float).round(1).tolist()
        self.structures = [
            Structure(self._classes[label], tuple(box), round(float(sureness), 4))
            for label, box, sureness in zip(labels[found], boxes, confidence[found], strict=True)
        ]
        names = {structure.name for structure in self.structures}
        self.missing = [
            name for name in (self._classes if self.score is None else STRUCTURES) if name not in names
        ]

        self.has_head = has_head = bool(outputs.get("head", True))
        self.skull = Ellipse(*outputs["skull"].tolist()) if has_head and "skull" in outputs else None
        self.midline = (
            outputs["midline"].reshape(2, 2).tolist() if has_head and "midline" in outputs else None
        )
        self.in_scope = has_head and not self._is_first_trimester(outputs, spacing_mm)
        self.standard: bool | None = None
        self.criteria: dict[str, bool | None] = dict.fromkeys(protocol.criteria)
        self.advice: list[str] = []
        self.fault: str | None = None
        if not self.in_scope:
            self.advice = [head_advice.FIRST_TRIMESTER if has_head else head_advice.NO_HEAD]
            self.standard = False if "standard" in outputs else None
        elif "standard" in outputs:
            self._judge(outputs, protocol)

    def _is_first_trimester(
        self, outputs: Mapping[str, np.ndarray], spacing_mm: tuple[float, float] | None
    ) -> bool:
        """By the circumference where the scale is known; else by how the head looks to the model."""
        if self.skull and (spacing_mm := spacing_mm or self.view.frame.spacing_mm_at(*self.skull[:2])):
            return self.skull.scaled(*spacing_mm).circumference < FIRST_TRIMESTER_HC_MM
        return bool(outputs.get("first_trimester", False))

    def _judge(self, outputs: Mapping[str, np.ndarray], protocol: Protocol) -> None:
        assert self.plane is not None and self.score is not None
        states = dict(zip(CRITERIA, map(_STATES.get, outputs.get("criteria", ())), strict=False))
        found = {name: name not in self.missing for name in STRUCTURES}
        states |= protocol.anatomy_criteria(PLANES.index(self.plane), found)
        self.criteria = {name: states[name] for name in protocol.criteria}
        self.standard = protocol.is_met({name: bool(state) for name, state in states.items()}, self.score)
        failed = [name for name, state in self.criteria.items() if state is False]
        self.fault = failed[0] if failed else None
        self.advice = [
            head_advice.TOO_DARK
            if name == "exposure" and outputs["too_dark"]
            else head_advice.advice_for(name, self.plane, protocol.plane)
            for name in failed
        ]
        if self.score < self.pass_mark:
            self.advice.append(
                f"{self.score} of {len(STRUCTURES)} structures found, and the pass mark is {self.pass_mark}: "
                f"look for the {_in_words(self.missing)}."
            )
        elif not (failed or self.standard):
            self.advice.append(head_advice.NO_MIDLINE)

    def details(self) -> dict[str, Any]:
        return {
            "plane": self.plane,
            "score": self.score,
            "standard": self.standard,
            "quality": self.quality,
            "structures": [{**vars(structure), "box": list(structure.box)} for structure in self.structures],
            "missing": list(self.missing),
            "protocol": self.protocol,
            "criteria": dict(self.criteria),
            "advice": list(self.advice),
            "ellipse": self.skull and self.skull.to_dict(),
            "midline": self.midline and np.round(self.midline, 1).tolist(),
        }

    def cells(self) -> dict[str, Any]:
        return {
            "plane": self.plane,
            "score": self.score,
            "quality": self.quality,
            "missing": " ".join(self.missing) if self.in_scope else "",
            "failed": " ".join(name for name, state in self.criteria.items() if state is False),
        }

    @property
    def verdict(self) -> str:
        return VERDICTS[self.standard] if self.in_scope else OUT_OF_SCOPE

    @property
    def passed(self) -> bool | None:
        return self.standard if self.in_scope else None

    @property
    def merit(self) -> float | None:
        return self._merit

    @property
    def rank(self) -> tuple[bool, float]:
        passed, merit = super().rank
        return passed, merit if self.in_scope else merit - 2

    @property
    def explanation(self) -> str:
        if not self.in_scope:
            return self.advice[0]
        plane = "None of the three brain planes." if self.plane == "other" else f"{self.plane} plane."
        sentences = [plane.capitalize()] if self.plane else []
        if self.standard is not None:
            return " ".join(sentences + (self.advice or [f"It meets every criterion of {self.protocol}."]))
        if self.structures:
            sentences.append(f"Found: {_in_words([*dict.fromkeys(one.name for one in self.structures)])}.")
        if self.missing:
            sentences.append(f"Missing: {_in_words(self.missing)}.")
        return " ".join(sentences)

    def draw(self, canvas: Canvas) -> None:
        if self.skull:
            canvas.outline(self.skull, _SKULL_COLOUR)
        if not self.in_scope:
            return
        if self.midline:
            # The middle is left out, where the line would hide the very structures that it is judged by.
            start, end = np.array(self.midline)
            for near, far in ((start, end), (end, start)):
                canvas.line([near, near + 0.2 * (far - near)], _MIDLINE_COLOUR)
        for structure in self.structures:
            canvas.box(
                structure.box, structure.name, COLOURS[self._classes.index(structure.name) % len(COLOURS)]
            )
        if self.standard is not None:
            canvas.checklist({head_advice.LABELS[name]: state for name, state in self.criteria.items()})


def _in_words(names: list[str]) -> str:
    return listed([STRUCTURE_NAMES.get(name, name) for name in names])
