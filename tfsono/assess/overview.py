"""A run in a few lines of text, and as a dictionary."""

from collections.abc import Sequence
from typing import Any

from tfsono.assess.runner import Run
from tfsono.assess.summary import ScanSummary, examinations
from tfsono.assess.text import counted, printable, table


def scan_table(run: Run[Any], scans: Sequence[ScanSummary]) -> str:
    """A row for each still, and for the best frame of each clip or volume, unless its slices are listed."""
    shown = [
        scan.slices if run.assessor.lists_slices and scan.slices else scan.panels or [scan.best]
        for scan in scans
    ]
    rows = [[row.verdict, *row.cells.values(), str(row)] for group in shown for row in group if row]
    return table([["verdict", *run.assessor.columns, "file"], *rows]) if rows else ""


def totals(run: Run[Any]) -> str:
    frames = sum(scan.frames for scan in run.scans)
    errors = f"; {counted(len(run.failures), 'error')}" if run.failures else ""
    stopped = " Stopped early: the rest were not assessed." if run.stopped else ""
    return f"{counted(frames, 'frame')} in {counted(len(run.scans), 'scan')}{errors}.{stopped}"


def conclusions(run: Run[Any]) -> str:
    """A line for each clip, volume and examination, and the totals."""
    conclude = run.assessor.conclude
    lines = [
        f"{scan.kind.title()} {scan.name}: {conclude(scan)}" for scan in run.scans if scan.kind != "still"
    ]
    lines += [f"Examination {group.name}: {conclude(group)}" for group in examinations(run.scans)]
    return "\n".join(map(printable, [*lines, totals(run)]))


def failure_record(run: Run[Any], file: str, error: str) -> dict[str, Any]:
    return {"file": file, "frame": None, "model": run.assessor.identity, "error": error}


def summary_record(run: Run[Any]) -> dict[str, Any]:
    assessor = run.assessor
    return {
        "model": assessor.identity,
        "complete": not run.stopped,
        **assessor.record(),
        "examinations": [group.to_dict() | assessor.conclusions(group) for group in examinations(run.scans)],
        "scans": [scan.to_dict() | assessor.conclusions(scan) for scan in run.scans if scan.kind != "still"],
        "errors": [{"file": failure.file, "error": failure.error} for failure in run.failures],
    }
