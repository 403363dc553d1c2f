"""The results of several frames, as the Python functions return them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from tfsono.assess.assessor import Assessor, Result
from tfsono.assess.overview import Findings
from tfsono.assess.runner import Run, ScanEnd
from tfsono.assess.summary import ScanSummary, examinations
from tfsono.assess.text import printable
from tfsono.data.readers import Failure, Source, is_one_source, list_inputs
from tfsono.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KEPT_PIXEL_BYTES = 64 * 2**20  # frames past this are read again when they are shown
PRINTED_SCANS = 20


class Results(Sequence[Result]):
    """Each frame's result, in order.

    Attributes:
        errors: a `Failure` (`file`, `error`) for each file that could not be read, in whole or in part.
        scans: for each still, clip or volume: `verdicts`, `best`, `curve`, `smoothed_curve`, `times_s`.
        examinations: for each DICOM study, else folder: `verdicts`, `passed_frames`, `best`.
    """

    def __init__(self, run: Run[Result]) -> None:
        self._results: list[Result] = []
        self.scans: list[ScanSummary] = []
        self.errors: list[Failure] = []
        pixel_bytes = 0
        for event in run:
            if isinstance(event, Failure):
                self.errors.append(event)
            elif isinstance(event, ScanEnd):
                self.scans.append(event.summary)
            else:
                pixel_bytes += event.view.frame.pixels.nbytes
                if self._results and pixel_bytes > KEPT_PIXEL_BYTES:
                    event.release_pixels()
                self._results.append(event)
        places: dict[str, int] = {}
        in_order = sorted(self.scans, key=lambda scan: places.setdefault(scan.examination_key, len(places)))
        self.examinations = list(examinations(in_order))
        stacks = [scan for scan in self.scans if scan.kind != "still"]
        self._findings = Findings(run.assessor, self.scans, stacks, self.examinations, self.errors)

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> list[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | list[Result]:
        return self._results[index]

    def __len__(self) -> int:
        return len(self._results)

    @property
    def best(self) -> Result:
        """Of the frames that passed, if any did, the one of highest quality."""
        if not self._results:
            raise InputError("no frame was assessed; see `errors`")
        return max(self._results, key=lambda result: result.rank)

    def to_dict(self) -> dict[str, Any]:
        """What `summary.json` holds, and each frame's dictionary under `frames`."""
        summary = {
            key: list(value) if isinstance(value, Iterator) else value
            for key, value in self._findings.summary().items()
        }
        return {**summary, "frames": [result.to_dict() for result in self]}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Show the best frame's overlay."""
        return self.best.plot(ax)

    def __repr__(self) -> str:
        hidden = len(self.scans) - PRINTED_SCANS
        parts = [
            *self._findings.table(self.scans[:PRINTED_SCANS]),
            f"... and {hidden:,} more" if hidden > 0 else "",
            *(printable(f"error: {failure}") for failure in self.errors),
            *self._findings.conclusions(),
        ]
        return "\n".join(filter(None, parts))

    def _ipython_display_(self) -> None:
        from IPython.display import display

        print(self)
        display(*[self.best] if self._results else [])


def assess_source(source: Source, assessor: Assessor[Result]) -> Result | Results[Result]:
    """A still of one scan gives its result, and anything else `Results`. A lone unreadable file raises."""
    results = Results(Run(list_inputs(source), assessor))
    if not is_one_source(source):
        return results
    if not results and len(results.errors) == 1:
        raise InputError(results.errors[0].error)
    is_folder = isinstance(source, str | os.PathLike) and Path(source).is_dir()
    is_one_still = (
        not results.errors and [scan.kind for scan in results.scans] == ["still"] and len(results) == 1
    )
    return results[0] if is_one_still and not is_folder else results
