"""Is the liver in this MR slice fit to read, and should the series be repeated?"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from tfsono.anatomy import SLICE_VERDICTS
from tfsono.assess.assessor import Assessor
from tfsono.assess.collection import Results, assess_source
from tfsono.assess.defaults import DEFAULT_LIVER_MODEL, DEFAULT_REPEAT_SHARE
from tfsono.assess.drawing import COLOURS, Canvas
from tfsono.assess.models import model_for
from tfsono.assess.result import FrameResult
from tfsono.assess.scale import stated_spacing
from tfsono.assess.summary import Tally
from tfsono.assess.text import counted
from tfsono.assess.view import View
from tfsono.data.readers import Source
from tfsono.data.readers.axial import axial_mr_obstacle
from tfsono.errors import InputError
from tfsono.zoo.core.frames import per_frame

DIAGNOSTIC, NON_DIAGNOSTIC, NOT_ASSESSABLE = SLICE_VERDICTS
_OUTLINE_COLOUR, _ARTEFACT_COLOUR = COLOURS[1], COLOURS[4]
_MAX_NAMED_SERIES = 10  # in a sentence; summary.json names all


class LiverResult(FrameResult):
    """One slice's verdict: `diagnostic`, `non-diagnostic` or `not-assessable`.

    Attributes:
        nd_share: the share of the liver's patches that are non-diagnostic; None if there are too few.
        liver_pixels: the size of `mask`.
    """

    def __init__(self, view: View, model: Any, identity: str, outputs: Mapping[str, np.ndarray]) -> None:
        super().__init__(view, identity)
        self._verdict = SLICE_VERDICTS[outputs["verdict"]]
        self._cutoff = model.cutoff
        self._is_axial = outputs.get("axial_probability", 1.0) >= 0.5
        self.nd_share = None if self._verdict == NOT_ASSESSABLE else round(float(outputs["nd_share"]), 4)
        self.liver_pixels = int(outputs["liver_pixels"])
        # Packed, since a folder of series holds thousands of slices.
        self._size = outputs["mask"].shape
        self._mask, self._artefacts = (
            np.packbits(outputs["mask"] > 0),
            np.packbits(outputs["patch_map"] > 0.5),
        )

    @property
    def mask(self) -> np.ndarray:
        """bool (height, width): the liver, in the standard view."""
        return self._unpacked(self._mask)

    @property
    def artefacts(self) -> np.ndarray:
        """bool (height, width): where in the liver the patches are non-diagnostic."""
        return self._unpacked(self._artefacts)

    def _unpacked(self, bits: np.ndarray) -> np.ndarray:
        return np.unpackbits(bits, count=int(np.prod(self._size))).reshape(self._size).view(bool)

    def details(self) -> dict[str, Any]:
        return {"verdict": self.verdict, **self.cells()}

    def cells(self) -> dict[str, Any]:
        return {"nd_share": self.nd_share, "liver_pixels": self.liver_pixels}

    @property
    def verdict(self) -> str:
        return self._verdict

    @property
    def passed(self) -> bool | None:
        return None if self.nd_share is None else self.verdict == DIAGNOSTIC

    @property
    def merit(self) -> float | None:
        return None if self.nd_share is None else 1 - self.nd_share

    @property
    def explanation(self) -> str:
        if not self._is_axial:
            return "No liver found: this does not look like an axial MR slice of the upper abdomen."
        if self.nd_share is None:
            return "Too little liver to judge." if self.liver_pixels else "No liver found."
        return f"Artefacts in {self.nd_share:.0%} of the liver's patches; the cut-off is {self._cutoff:.0%}."

    def draw(self, canvas: Canvas) -> None:
        sector = self.view.sector
        canvas.tint(sector.crop(self.artefacts) if sector else self.artefacts, _ARTEFACT_COLOUR, opacity=0.25)
        for contour in cv2.findContours(self.mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
            canvas.line(np.vstack([contour[:, 0], contour[0]]) + 0.5, _OUTLINE_COLOUR)


class LiverAssessor(Assessor[LiverResult]):
    title = "Liver MRI: motion artefacts"
    columns = ("nd_share", "liver_pixels")
    merit_name = "share of diagnostic patches"
    lists_slices = True

    def __init__(
        self,
        model: Any = DEFAULT_LIVER_MODEL,
        repeat_share: float = DEFAULT_REPEAT_SHARE,
        pixel_size_mm: float | None = None,
    ) -> None:
        if not 0 <= repeat_share <= 1:
            raise InputError(f"the repeat share is {repeat_share}; give a share from 0 to 1")
        self.repeat_share, self.spacing_mm = repeat_share, stated_spacing(pixel_size_mm)
        super().__init__(model_for(model, "slice_quality"))

    def assess(self, views: Sequence[View]) -> list[LiverResult]:
        if obstacle := axial_mr_obstacle(views[0].scan):
            raise InputError(obstacle)
        # A volume's frames are windowed to 8 bits for display; the model gets its own intensities.
        volume = views[0].scan.volume
        slices = [volume.voxels[view.frame.index] if volume else view.frame.pixels for view in views]
        spacing_mm = self.spacing_mm or (volume.pixel_spacing_mm if volume else None)
        outputs = self.model.predict({"images": slices, "spacing_mm": spacing_mm})
        return [
            LiverResult(view, self.model, self.identity, row)
            for view, row in zip(views, per_frame(outputs), strict=True)
        ]

    def _is_to_repeat(self, verdicts: Counter[str]) -> bool | None:
        share = _non_diagnostic_share(verdicts)
        return None if share is None else share > self.repeat_share

    def conclusions(self, tally: Tally) -> dict[str, Any]:
        """Each series is judged alone: an average would let clean series hide a ruined one."""
        series = tally.series or {tally.name: tally.verdicts}
        advice = {name: self._is_to_repeat(verdicts) for name, verdicts in series.items()}
        judged = [repeat for repeat in advice.values() if repeat is not None]
        found: dict[str, Any] = {
            "assessable_slices": tally.frames - tally.verdicts[NOT_ASSESSABLE],
            "non_diagnostic_share": _non_diagnostic_share(tally.verdicts),
            "repeat_share": self.repeat_share,
            "repeat": any(judged) if judged else None,
        }
        if tally.series:
            found["series_to_repeat"] = [name for name, repeat in advice.items() if repeat]
            found["series_not_assessable"] = [name for name, repeat in advice.items() if repeat is None]
        return found

    def conclude(self, tally: Tally) -> str:
        found = self.conclusions(tally)
        if found["repeat"] is None:
            return f"Cannot be judged: too little liver in {counted(tally.frames, 'slice')}."
        if len(tally.series) > 1:
            return _advice_by_series(
                len(tally.series), found["series_to_repeat"], found["series_not_assessable"]
            )
        return (
            f"{'Repeat the series' if found['repeat'] else 'No need to repeat'}. "
            f"Non-diagnostic: {tally.verdicts[NON_DIAGNOSTIC]:,} of "
            f"{counted(found['assessable_slices'], 'assessable slice')} "
            f"({found['non_diagnostic_share']:.0%}; the limit is {self.repeat_share:.0%})."
        )


def _non_diagnostic_share(verdicts: Counter[str]) -> float | None:
    assessable = verdicts.total() - verdicts[NOT_ASSESSABLE]
    return verdicts[NON_DIAGNOSTIC] / assessable if assessable else None


def _advice_by_series(count: int, to_repeat: Sequence[str], not_assessable: Sequence[str]) -> str:
    if to_repeat:
        advice = f"Repeat {len(to_repeat):,} of {count:,} series: {_listed(to_repeat)}."
    else:
        judged = count - len(not_assessable)
        advice = f"No need to repeat {f'{judged:,}' if not_assessable else 'any'} of the {count:,} series."
    return advice + (f" Cannot be judged: {_listed(not_assessable)}." if not_assessable else "")


def _listed(names: Sequence[str]) -> str:
    rest = len(names) - _MAX_NAMED_SERIES
    return ", ".join(names[:_MAX_NAMED_SERIES]) + (f" and {rest:,} more" if rest > 0 else "")


def liver(
    source: Source,
    model: Any = DEFAULT_LIVER_MODEL,
    repeat_share: float = DEFAULT_REPEAT_SHARE,
    pixel_size_mm: float | None = None,
) -> LiverResult | Results[LiverResult]:
    """Look for motion artefacts in axial T2 slices of the liver.

        results = tfsono.assess.liver("series/")
        [one.verdict for one in results], results.to_dict()["scans"][0]["repeat"]

    Args:
        source: a folder of DICOM slices, a NIfTI file, a picture, an array, or a list of these.
        model: an entry's name, a `.keras` file, a LiteRT export, or a loaded model.
        repeat_share: a series is to be repeated if more than this share of its assessable slices is
            non-diagnostic.
        pixel_size_mm: in place of the file's own. With neither, the body is taken to be of typical size.

    Returns:
        A `LiverResult` for one picture; otherwise `Results`, a sequence of them.

    Raises:
        InputError: if a lone scan cannot be read, or its header shows that it is not axial MR.
    """
    return assess_source(source, LiverAssessor(model, repeat_share, pixel_size_mm))
