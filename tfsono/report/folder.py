"""Everything that `--out DIR` writes."""

import json
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from tfsono.assess.overview import failure_record, summary_record
from tfsono.assess.result import FrameResult
from tfsono.assess.runner import Run, ScanEnd
from tfsono.data.readers import Failure
from tfsono.errors import InputError
from tfsono.files import atomic_path, refuse_existing
from tfsono.report.page import Page
from tfsono.report.pictures import PictureFolder
from tfsono.report.tables import CsvTable

PAGE, CSV, LINES, SUMMARY, PICTURES = (
    "report.html",
    "results.csv",
    "results.jsonl",
    "summary.json",
    "overlays",
)
MAX_WAITING_EVENTS = 16

Event = FrameResult | ScanEnd[Any] | Failure


def check_report_folder(folder: Path, overwrite: bool) -> None:
    """Fail before any work is done if the report could not be written."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    for name in (PAGE, CSV, LINES, SUMMARY, PICTURES):
        refuse_existing(folder / name, overwrite)


@contextmanager
def report_writer(folder: Path, run: Run[Any], overwrite: bool = False) -> Iterator[Callable[[Event], None]]:
    """Yield a function that takes each of the run's events. The report is whole when the block ends.

    Pictures are drawn and written on another thread, while the model works.
    """
    check_report_folder(folder, overwrite)
    with ExitStack() as stack:
        page, csv, lines, summary = (
            stack.enter_context(atomic_path(folder / name, overwrite)) for name in (PAGE, CSV, LINES, SUMMARY)
        )
        writer = _Writer(
            run,
            PictureFolder(folder / PICTURES, overwrite),
            Page(stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", dir=page.parent))),
            # Excel takes a CSV for UTF-8 only if it starts with the byte order mark.
            stack.enter_context(csv.open("w", encoding="utf-8-sig", newline="")),
            stack.enter_context(lines.open("w", encoding="utf-8")),
        )
        thread = stack.enter_context(ThreadPoolExecutor(1))
        waiting: deque[Future[None]] = deque()

        def add(event: Event) -> None:
            waiting.append(thread.submit(writer.add, event))
            if len(waiting) > MAX_WAITING_EVENTS:
                waiting.popleft().result()

        yield add
        for future in waiting:
            future.result()
        writer.page.write(page, run)
        summary.write_text(json.dumps(summary_record(run), indent=1) + "\n", encoding="utf-8")


class _Writer:
    def __init__(
        self, run: Run[Any], pictures: PictureFolder, page: Page, csv: TextIO, lines: TextIO
    ) -> None:
        self._run, self._pictures, self.page, self._lines = run, pictures, page, lines
        columns = ("file", "frame", "time_s", "verdict", *run.assessor.columns)
        self._table = CsvTable(csv, (*columns, "explanation", "overlay", "model", "error", "panel"))
        self._scan_number = 1

    def add(self, event: Event) -> None:
        if isinstance(event, Failure):
            record = failure_record(self._run, event.file, event.error)
            print(json.dumps(record), file=self._lines)
            self._table.add(record)
        elif isinstance(event, ScanEnd):
            if event.summary.kind == "clip" and self._run.assessor.saves_pictures:
                self._add_best(event)
            self._scan_number += 1
        else:
            self._add_frame(event)

    def _add_frame(self, result: FrameResult) -> None:
        overlay = saved = None
        kind = result.view.scan.kind
        if kind != "clip" and self._run.assessor.saves_pictures:
            overlay = result.overlay()
            ending = "overlay" if kind == "still" else f"slice_{result.frame:03d}_overlay"
            ending = ending if result.panel is None else f"panel_{result.panel}_{ending}"
            saved = self._pictures.save(overlay, self._scan_number, result.view.scan.file, ending)
        print(json.dumps(result.to_dict()), file=self._lines)
        self.page.add_frame(result, overlay)
        time_s = None if result.time_s is None else round(result.time_s, 4)
        place = {"file": result.file, "frame": result.frame, "time_s": time_s, "model": result.model}
        words = {"verdict": result.verdict, "explanation": result.explanation, "overlay": saved}
        self._table.add(place | words | result.cells() | {"panel": result.panel})

    def _add_best(self, end: ScanEnd[Any]) -> None:
        best = end.best
        overlay = best.overlay()
        self._pictures.save(best.view.picture(), self._scan_number, best.file, f"best_frame_{best.frame}")
        self._pictures.save(overlay, self._scan_number, best.file, f"best_frame_{best.frame}_overlay")
        self.page.add_best(end.summary, overlay)
