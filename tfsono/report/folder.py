"""Everything that `--out DIR` writes. A report is made in a hidden draft, and moves into place when whole."""

import json
import os
import shutil
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tfsono.assess.assessor import Assessor
from tfsono.assess.groups import Grouping
from tfsono.assess.overview import Findings
from tfsono.assess.result import FrameResult
from tfsono.assess.runner import Event, Run, ScanEnd
from tfsono.errors import InputError
from tfsono.files import check_writable, naming_full_disk, refuse_existing
from tfsono.report import tables
from tfsono.report.ledger import Ledger, Picture, open_database
from tfsono.report.page import write_page
from tfsono.report.pictures import PICTURES, PictureFolder

PAGE, CSV, LINES, GROUPS, SUMMARY = (
    "report.html",
    "results.csv",
    "results.jsonl",
    "groups.csv",
    "summary.json",
)
DRAFT, LEDGER = ".tfsono-draft", "ledger.sqlite"
DRAWING_THREADS = min(4, os.cpu_count() or 1)
MAX_WAITING_EVENTS = 32


def check_report_folder(folder: Path, overwrite: bool, resume: bool | None, has_groups: bool) -> None:
    """Fail early if the report cannot or may not be written. `resume` is None where it is not offered."""
    for path in (folder, folder / PICTURES):
        if path.exists() and not path.is_dir():
            raise InputError(f"{path}: not a folder")
    files = (PAGE, CSV, LINES, SUMMARY, *[GROUPS] * has_groups)
    for name in files:
        check_writable(folder / name, overwrite=True)
    is_interrupted = (folder / DRAFT / LEDGER).is_file()
    if overwrite or (resume and is_interrupted):
        return
    if resume and (folder / SUMMARY).exists():
        raise InputError(
            f"{folder}: its run has ended, so there is nothing to resume; --overwrite starts anew"
        )
    if resume is not None and is_interrupted and (folder / SUMMARY).exists():
        raise InputError(
            f"{folder / SUMMARY}: already exists; pass --resume to carry the interrupted run on, "
            "or --overwrite to start anew"
        )
    for name in (*files, PICTURES):
        refuse_existing(folder / name)


@contextmanager
def open_report(
    folder: Path,
    assessor: Assessor[Any],
    grouping: Grouping | None = None,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
) -> Iterator["Report"]:
    """Start a draft in a folder that `check_report_folder` has passed, or take up an interrupted one.

    `settings` are what a later run must share to resume this one. With None it cannot, and no draft is left.
    """
    draft = folder / DRAFT
    with naming_full_disk(folder):
        if draft.exists() and not resume:
            with suppress(OSError), open_database(draft / LEDGER):  # refuses a live run's, not a damaged one
                pass
            shutil.rmtree(draft)
        draft.mkdir(parents=True, exist_ok=True)
        report = None
        try:
            with open_database(draft / LEDGER) as database:
                ledger = Ledger(database, assessor, grouping)
                _check_settings(folder, ledger.note("settings", settings) or {}, settings or {})
                ledger.forget_unfinished()
                yield (report := Report(folder, ledger))
        finally:
            if report and (settings is None or report.is_finished):
                shutil.rmtree(draft)


def _check_settings(folder: Path, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    for name in before.keys() | now.keys():
        if before.get(name) != now.get(name):
            raise InputError(
                f"{folder}: the interrupted run had {name} {before.get(name)}, not {now.get(name)}; "
                "resume with the same, or start anew without --resume"
            )


class Report:
    def __init__(self, folder: Path, ledger: Ledger) -> None:
        self.ledger = ledger
        self.is_finished = False
        self._folder, self._draft = folder, folder / DRAFT
        self._pictures = PictureFolder(folder, self._draft)
        self._replaces_another = ledger.note(
            "replaces_another", any((folder / name).exists() for name in (PAGE, CSV, LINES, SUMMARY))
        )

    def with_pictures(self, run: Run[Any]) -> Iterator[tuple[Event, list[Picture]]]:
        """The run's events with the pictures saved for them, which are drawn while the model works."""
        waiting: deque[tuple[Event, Future[list[Picture]] | None]] = deque()

        def finished(most_waiting: int) -> Iterator[tuple[Event, list[Picture]]]:
            while waiting and (len(waiting) > most_waiting or not waiting[0][1] or waiting[0][1].done()):
                event, saving = waiting.popleft()
                yield event, saving.result() if saving else []

        scan_number = self.ledger.next_scan_number
        with ThreadPoolExecutor(DRAWING_THREADS) as threads:
            for event in run:
                shown = _pictured(event) if run.assessor.saves_pictures else ()
                saving = threads.submit(self._pictures.save, shown, scan_number) if shown else None
                waiting.append((event, saving))
                scan_number += isinstance(event, ScanEnd)
                yield from finished(MAX_WAITING_EVENTS)
            yield from finished(0)

    def publish(self, findings: Findings) -> bool:
        """Put the report in place, and say so. Only a finished one with results replaces an earlier one."""
        is_published = not self._replaces_another or (findings.complete and bool(findings.scans))
        if is_published:
            names = self._write(findings)
            # The summary goes first and comes last, so that it never vouches for another run's files.
            (self._folder / SUMMARY).unlink(missing_ok=True)
            if tables.is_group_table(self._folder / GROUPS):
                (self._folder / GROUPS).unlink()
            self._pictures.publish(self.ledger)
            for name in names:
                (self._draft / name).replace(self._folder / name)
        self.is_finished = findings.complete
        return is_published

    def _write(self, findings: Findings) -> list[str]:
        write_page(self._draft / PAGE, findings, self.ledger, self._pictures)
        tables.write_frames(self._draft / CSV, findings.assessor.columns, self.ledger.rows())
        with (self._draft / LINES).open("w", encoding="utf-8") as stream:
            stream.writelines(f"{line}\n" for line in self.ledger.lines())
        with (self._draft / SUMMARY).open("w", encoding="utf-8") as stream:
            stream.writelines(_json_parts(findings.summary()))
        if findings.groups is None:
            return [PAGE, CSV, LINES, SUMMARY]
        tables.write_groups(self._draft / GROUPS, findings.groups)
        return [PAGE, CSV, LINES, GROUPS, SUMMARY]


def _pictured(event: Event) -> Sequence[FrameResult]:
    """Every still and slice gets a picture, and of a clip only the best."""
    if isinstance(event, ScanEnd):
        return [event.best, *event.runners_up] if event.summary.kind == "clip" else []
    return [event] if isinstance(event, FrameResult) and event.view.scan.kind != "clip" else []


def _json_parts(record: Mapping[str, Any]) -> Iterator[str]:
    """A JSON object whose lists may be iterators, with a line for each key and item."""
    for place, (key, value) in enumerate(record.items()):
        yield f"{',' if place else '{'}\n {json.dumps(key)}: "
        if isinstance(value, Iterator | list):
            yield "["
            yield from (f"{',' if index else ''}\n  {json.dumps(item)}" for index, item in enumerate(value))
            yield "]"
        else:
            yield json.dumps(value)
    yield "\n}\n"
