"""A run in a few lines of text, and as a dictionary."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tfsono.assess.assessor import Assessor
from tfsono.assess.groups import Group
from tfsono.assess.summary import ScanSummary, Tally
from tfsono.assess.text import counted, printable, table_lines
from tfsono.data.readers import Failure


@dataclass(frozen=True)
class Findings:
    """What a run found. The collections may lie on disk, so nothing here copies one."""

    assessor: Assessor[Any]
    scans: Collection[ScanSummary]
    stacks: Collection[ScanSummary]  # the clips and volumes among the scans
    examinations: Collection[Tally]
    failures: Collection[Failure]
    complete: bool = True
    groups: Sequence[Group] | None = None

    @cached_property
    def verdicts(self) -> Counter[str]:
        verdicts: Counter[str] = Counter()
        for scan in self.scans:
            verdicts.update(scan.verdicts)
        return verdicts

    def table(self, scans: Collection[ScanSummary]) -> Iterator[str]:
        """A row for each still, and for each clip's or volume's best frame, unless its slices are listed."""

        def rows() -> Iterator[list[object]]:
            yield ["verdict", *self.assessor.columns, "file"]
            for scan in scans:
                shown = scan.slices if self.assessor.lists_slices and scan.slices else scan.panels
                for row in filter(None, shown or (scan.best,)):
                    yield [row.verdict, *row.cells.values(), str(row)]

        if scans:
            yield from table_lines(rows)

    def totals(self) -> str:
        errors = f"; {counted(len(self.failures), 'error')}" if self.failures else ""
        stopped = "" if self.complete else " Stopped early: the rest were not assessed."
        frames = counted(self.verdicts.total(), "frame")
        return f"{frames} in {counted(len(self.scans), 'scan')}{errors}.{stopped}"

    def conclusions(self) -> Iterator[str]:
        """A line for each clip, volume and examination, and the totals."""
        conclude = self.assessor.conclude
        yield from (printable(f"{scan.kind.title()} {scan.name}: {conclude(scan)}") for scan in self.stacks)
        yield from (printable(f"Examination {one.name}: {conclude(one)}") for one in self.examinations)
        yield self.totals()

    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds. The lists that grow with the run come as iterators."""
        assessor = self.assessor
        return {
            "model": assessor.identity,
            "complete": self.complete,
            **assessor.record(),
            **({} if self.groups is None else {"groups": (group.to_dict() for group in self.groups)}),
            "examinations": (one.to_dict() | assessor.conclusions(one) for one in self.examinations),
            "scans": (scan.to_dict() | assessor.conclusions(scan) for scan in self.stacks),
            "errors": ({"file": failure.file, "error": failure.error} for failure in self.failures),
        }


def failure_record(failure: Failure, model: str) -> dict[str, Any]:
    return {"file": failure.file, "frame": None, "model": model, "error": failure.error}
