"""What a kind of assessment supplies. Reading, summaries, reports and the command do the rest."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, TypeVar

from tfsono.assess.result import FrameResult
from tfsono.assess.summary import ScanSummary, Tally
from tfsono.assess.view import View

Result = TypeVar("Result", bound=FrameResult)


class Assessor(ABC, Generic[Result]):
    title: ClassVar[str]  # heads the page
    columns: ClassVar[tuple[str, ...]]  # of the table, the CSV and the page
    merit_name: ClassVar[str] = "quality"
    saves_pictures: ClassVar[bool] = True
    mixes_stills: ClassVar[bool] = False  # whether `assess` may get several files' stills at once
    lists_slices: ClassVar[bool] = False  # whether the table has each slice of a volume, or only the best
    shows_each_verdict: ClassVar[bool] = False  # whether a clip's best frame of every verdict is pictured
    prints_frames: ClassVar[bool] = False  # whether the terminal gets a line for each frame, not the table

    def __init__(self, model: Any) -> None:
        self.model = model
        self.identity: str = model.identity

    @abstractmethod
    def assess(self, views: Sequence[View]) -> Sequence[Result]:
        """A result for each view: a still, a few successive frames of a clip, or all slices of a volume.

        An InputError fails that scan alone.
        """

    def conclude(self, tally: Tally) -> str:
        """A sentence about a clip, a volume or an examination."""
        return ", ".join(f"{count:,} {verdict}" for verdict, count in tally.verdicts.most_common()) + "."

    def conclusions(self, tally: Tally) -> dict[str, Any]:
        """The same for programs: further keys of its entry in `summary.json`."""
        return {}

    def marked_frames(self, scan: ScanSummary) -> list[tuple[int, int]]:
        """The first and last frame of each stretch to shade on a clip's curve."""
        return []

    def record(self) -> dict[str, Any]:
        """Facts about the whole run, for `summary.json` and the page: plain values, or lists of rows."""
        return {}
