"""Is this frame a standard plane for measuring the fetal head?"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfsono.assess.assessor import Assessor
from tfsono.assess.collection import Results, assess_source
from tfsono.assess.defaults import DEFAULT_HEAD_MODEL
from tfsono.assess.head_result import OUT_OF_SCOPE, VERDICTS, HeadResult
from tfsono.assess.models import model_for
from tfsono.assess.summary import Tally
from tfsono.assess.text import counted
from tfsono.assess.view import View
from tfsono.data.readers import Source
from tfsono.errors import InputError
from tfsono.protocols import Protocol, choose_protocol
from tfsono.zoo.core.frames import per_frame

_ULTRASOUND_MODALITIES = (None, "US", "OT", "SC")  # a screen capture is "other" or "secondary capture"


def require_ultrasound(views: Sequence[View]) -> None:
    for view in views:
        if view.scan.modality not in _ULTRASOUND_MODALITIES:
            raise InputError(f"out of scope: its modality is {view.scan.modality}, and this needs ultrasound")
        if view.scan.kind == "volume":
            raise InputError("out of scope: it is a volume, such as MR or CT, and this needs 2D ultrasound")


class HeadAssessor(Assessor[HeadResult]):
    """`spacing_mm` stands in for the frames' own scale, by which the first trimester is told."""

    title = "Fetal head: standard plane"
    columns = ("plane", "score", "quality", "missing", "failed")
    mixes_stills = True

    def __init__(
        self,
        model: Any = DEFAULT_HEAD_MODEL,
        protocol: str | Protocol | None = None,
        pass_mark: int | None = None,
        spacing_mm: tuple[float, float] | None = None,
    ) -> None:
        choose_protocol(protocol, pass_mark, finds_skull=True)  # refuses before a model is loaded
        super().__init__(model_for(model, "detection"))
        self.protocol = choose_protocol(protocol, pass_mark, self.model.finds_skull)
        self.spacing_mm = spacing_mm

    def assess(self, views: Sequence[View]) -> list[HeadResult]:
        require_ultrasound(views)
        outputs = self.model.predict([_in_place(view) for view in views])
        return [
            HeadResult(view, self.model, self.identity, row, self.protocol, self.spacing_mm)
            for view, row in zip(views, per_frame(outputs), strict=True)
        ]

    def conclude(self, tally: Tally) -> str:
        frames = counted(tally.frames, "frame")
        if tally.verdicts[VERDICTS[None]]:
            return f"{frames} not graded: this model finds structures, and gives no verdict."
        if tally.passed_frames:
            return f"Standard plane obtained in {tally.passed_frames:,} of {frames}. Best: {tally.best}."
        if tally.verdicts[OUT_OF_SCOPE] == tally.frames:
            return f"Out of scope: no head past the first trimester in {frames}."
        return f"No standard plane in {frames}. Nearest: {tally.best}."

    def conclusions(self, tally: Tally) -> dict[str, Any]:
        return {"standard_obtained": None if tally.verdicts[VERDICTS[None]] else tally.passed_frames > 0}

    def record(self) -> dict[str, Any]:
        return {"protocol": self.protocol.name, "pass_mark": self.protocol.pass_mark}


def _in_place(view: View) -> np.ndarray:
    """The scan alone, where it lies in the frame: its place counts towards the criterion `magnification`."""
    left, top = view.origin
    return np.pad(view.pixels, ((top, 0), (left, 0))) if left or top else view.pixels


def head(
    source: Source,
    model: Any = DEFAULT_HEAD_MODEL,
    pass_mark: int | None = None,
    protocol: str | Protocol | None = None,
) -> HeadResult | Results[HeadResult]:
    """Grade fetal head scans.

        result = tfsono.assess.head("scan.dcm")
        result.standard, result.criteria, result.advice

    Args:
        source: a file, a folder, an array, or a list of these.
        model: an entry's name, a `.keras` file, an export, or a loaded model.
        pass_mark: how many of the five structures must be found, beside the protocol's criteria.
        protocol: `"isuog"`, `"bmus"`, `"structures"`, or a `Protocol` of your own. The default is `"isuog"`,
            or `"structures"` for a model that does not find the skull.

    Returns:
        A `HeadResult` for one still. For a clip, a folder or a list, `Results`: a sequence of them, with
        `best`, `errors`, `scans` and `examinations`.

    Raises:
        InputError: if a lone file or array cannot be read, or is no ultrasound. In a folder or a list it
            goes to `errors`.
    """
    return assess_source(source, HeadAssessor(model, protocol, pass_mark))
