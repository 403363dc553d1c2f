"""Head circumference and diameters, from an ellipse around the outside of the skull."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfsono.anatomy import gestational_weeks
from tfsono.assess.assessor import Assessor
from tfsono.assess.collection import Results, assess_source
from tfsono.assess.defaults import DEFAULT_BIOMETRY_MODEL, DEFAULT_HEAD_MODEL
from tfsono.assess.drawing import COLOURS, Canvas
from tfsono.assess.head_result import HeadResult
from tfsono.assess.head_verdict import HeadAssessor, require_ultrasound
from tfsono.assess.models import model_for
from tfsono.assess.result import FrameResult
from tfsono.assess.scale import stated_spacing
from tfsono.assess.summary import Tally
from tfsono.assess.text import counted
from tfsono.assess.view import View
from tfsono.data.readers import Source
from tfsono.ellipses import Ellipse, outlined_ellipse
from tfsono.errors import InputError
from tfsono.protocols import Protocol
from tfsono.zoo.core.frames import per_frame

CALLIPERS = "outer to outer"
NO_HEAD = "no measurement"
VERDICTS = {True: "standard plane", False: "not a standard plane", None: "plane not checked"}
_WHOLE_SHARE, _LEAST_SHARE = 0.97, 0.7  # of the outline, within the scan


class BiometryResult(FrameResult):
    """One frame's measurements, all outer to outer. What cannot be given is None.

    Attributes:
        hc_mm, bpd_mm, ofd_mm: the ellipse's circumference, and its short and long diameter.
        gestational_weeks: from the circumference, by Hadlock's formula.
        ellipse: in the frame's pixels.
        standard: whether the frame is a standard plane, as `assess.head` judges it.
        cut_off: whether a part of the ellipse lies beyond the scan's edge.
        reason: why there is no ellipse.
    """

    def __init__(
        self,
        view: View,
        model: str,
        outputs: Mapping[str, np.ndarray],
        plane: HeadResult | None,
        spacing_mm: tuple[float, float] | None,
    ) -> None:
        super().__init__(view, model)
        self.standard, self._quality = (plane.standard, plane.merit) if plane else (None, None)
        self.ellipse: Ellipse | None = None
        self.cut_off: bool | None = None
        self.reason: str | None = None
        self.hc_mm = self.bpd_mm = self.ofd_mm = None
        self.gestational_weeks: float | None = None
        mask = outputs["mask"]
        if plane and not plane.has_head:
            self.reason = "no head found"
        elif (fitted := outlined_ellipse(outputs)) is None:
            self.reason = "the outline is no ellipse" if mask.any() else "no head found"
        elif (within := fitted.share_within(mask.shape)) < _LEAST_SHARE:
            self.reason = "too much of the head is outside the scan"
        else:
            x, y = fitted.centre_x + view.origin[0], fitted.centre_y + view.origin[1]
            self.ellipse, self.cut_off = fitted._replace(centre_x=x, centre_y=y), within < _WHOLE_SHARE
            if spacing_mm := spacing_mm or view.frame.spacing_mm_at(x, y):
                lengths_mm = fitted.scaled(*spacing_mm).lengths
                self.hc_mm, self.bpd_mm, self.ofd_mm = (round(length, 2) for length in lengths_mm)
                self.gestational_weeks = round(gestational_weeks(lengths_mm[0]), 1)

    def details(self) -> dict[str, Any]:
        return {
            "hc_mm": self.hc_mm,
            "bpd_mm": self.bpd_mm,
            "ofd_mm": self.ofd_mm,
            "ellipse": self.ellipse and self.ellipse.to_dict(),
            "standard": self.standard,
            "gestational_weeks": self.gestational_weeks,
            "callipers": CALLIPERS,
            "cut_off": self.cut_off,
            "reason": self.reason,
        }

    def cells(self) -> dict[str, Any]:
        hc_px = self.ellipse and round(self.ellipse.circumference)
        lengths = {"hc_mm": self.hc_mm, "bpd_mm": self.bpd_mm, "ofd_mm": self.ofd_mm, "hc_px": hc_px}
        note = self.reason or ("partly outside the scan" if self.cut_off else "")
        return lengths | {"note": note, "gestational_weeks": self.gestational_weeks}

    @property
    def verdict(self) -> str:
        return VERDICTS[self.standard] if self.ellipse else NO_HEAD

    @property
    def passed(self) -> bool | None:
        return self.standard if self.ellipse else False

    @property
    def merit(self) -> float | None:
        return self._quality if self.ellipse else None

    @property
    def rank(self) -> tuple[bool, float]:
        passed, merit = super().rank
        return passed, merit if self.ellipse else -1.0

    @property
    def explanation(self) -> str:
        if self.ellipse is None:
            return f"{self.reason}.".capitalize()
        if self.hc_mm is None:
            words = _in_words(*self.ellipse.lengths, unit="px") + " The scale is unknown."
        else:
            words = _in_words(self.hc_mm, self.bpd_mm, self.ofd_mm, unit="mm")
            words += f" Gestational age by HC: {self.gestational_weeks} weeks."
        return words + (" The head is partly outside the scan." if self.cut_off else "")

    def draw(self, canvas: Canvas) -> None:
        if self.ellipse:
            centre = np.array(self.ellipse[:2])
            canvas.outline(self.ellipse, COLOURS[2])
            for semi_axis in self.ellipse.semi_axes_xy:
                canvas.line([centre - semi_axis, centre + semi_axis], COLOURS[1])


def _in_words(hc: float | None, bpd: float | None, ofd: float | None, unit: str) -> str:
    return f"HC {hc:.1f} {unit}, BPD {bpd:.1f} {unit}, OFD {ofd:.1f} {unit}, {CALLIPERS}."


class BiometryAssessor(Assessor[BiometryResult]):
    title = f"Fetal head: biometry, {CALLIPERS}"
    columns = ("hc_mm", "bpd_mm", "ofd_mm", "hc_px", "note", "gestational_weeks")

    def __init__(
        self,
        model: Any = DEFAULT_BIOMETRY_MODEL,
        pixel_size_mm: float | None = None,
        plane_model: Any = DEFAULT_HEAD_MODEL,
        protocol: str | Protocol | None = None,
    ) -> None:
        if protocol and plane_model is None:
            raise InputError("a protocol needs the plane check")
        self.spacing_mm = stated_spacing(pixel_size_mm)
        super().__init__(model_for(model, "segmentation"))
        if self.model.input_dtype_name != "uint8":
            raise InputError(f"{self.identity} is a model for MR slices, and this needs one for ultrasound")
        self.planes = (
            None if plane_model is None else HeadAssessor(plane_model, protocol, spacing_mm=self.spacing_mm)
        )

    def assess(self, views: Sequence[View]) -> list[BiometryResult]:
        require_ultrasound(views)
        outputs = self.model.predict([view.pixels for view in views])
        planes = self.planes.assess(views) if self.planes else [None] * len(views)
        return [
            BiometryResult(view, self.identity, row, plane, self.spacing_mm)
            for view, row, plane in zip(views, per_frame(outputs), planes, strict=True)
        ]

    def conclude(self, tally: Tally) -> str:
        best = tally.best
        if best is None or best.verdict == NO_HEAD:
            return f"No head to measure in {counted(tally.frames, 'frame')}."
        cells = best.cells
        if cells["hc_mm"] is None:
            numbers = f"HC {cells['hc_px']} px, {CALLIPERS}; the scale is unknown."
        else:
            numbers = _in_words(cells["hc_mm"], cells["bpd_mm"], cells["ofd_mm"], unit="mm")
        choice = "Best" if self.planes else "First with a head"
        return f"{choice}: {best} ({best.verdict}). {numbers}"

    def conclusions(self, tally: Tally) -> dict[str, Any]:
        best = tally.best
        is_measured = best is not None and best.verdict != NO_HEAD
        return {"measurement": {"verdict": best.verdict, **best.cells} if best and is_measured else None}


def biometry(
    source: Source,
    model: Any = DEFAULT_BIOMETRY_MODEL,
    pixel_size_mm: float | None = None,
    plane_model: Any = DEFAULT_HEAD_MODEL,
    protocol: str | Protocol | None = None,
) -> BiometryResult | Results[BiometryResult]:
    """Measure the fetal head.

        result = tfsono.assess.biometry("scan.dcm")
        result.hc_mm, result.standard

    Args:
        source: a file, a folder, an array, or a list of these.
        model: what outlines the head: an entry's name, a `.keras` file, or a loaded model.
        pixel_size_mm: in place of a DICOM file's own scale. With neither, there are only pixels.
        plane_model: the detector that says whether a frame is standard, and ranks a clip's frames. None
            leaves that out, which is faster.
        protocol: by which it judges; see `assess.head`.

    Returns:
        A `BiometryResult` for one still; otherwise `Results`, whose `best` is a clip's measurement.

    Raises:
        InputError: if a lone file or array cannot be read. In a folder or a list it goes to `errors`.
    """
    return assess_source(source, BiometryAssessor(model, pixel_size_mm, plane_model, protocol))
