"""A run's results in an SQLite file, so that memory stays flat and a killed run can be resumed."""

import json
import os
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from tfsono.assess.assessor import Assessor
from tfsono.assess.groups import Grouping, Image
from tfsono.assess.overview import Findings, failure_record
from tfsono.assess.result import FrameResult
from tfsono.assess.runner import Event, ScanEnd
from tfsono.assess.summary import ScanSummary, examinations
from tfsono.data.readers import Failure
from tfsono.errors import InputError

Row = TypeVar("Row")

# Paths are stored as bytes, since a file's name need not be valid text.
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;  -- also keeps a second run out, until this one ends or is killed
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS notes (name PRIMARY KEY, value);
CREATE TABLE IF NOT EXISTS finished (file PRIMARY KEY, stamp);
CREATE TABLE IF NOT EXISTS frames (file, line, row, in_clip, is_error);
CREATE TABLE IF NOT EXISTS scans (file, examination, is_stack, summary, overlays, image);
CREATE TABLE IF NOT EXISTS pictures (name PRIMARY KEY, file);
COMMIT;
"""
_BY_EXAMINATION = "FROM scans ORDER BY min(rowid) OVER (PARTITION BY examination), rowid"


class Picture(NamedTuple):
    name: str  # its path from the report's folder
    is_overlay: bool


@dataclass(frozen=True)
class _Rows(Collection[Row]):
    """Read anew at each iteration."""

    read: Callable[[], Iterable[Row]]
    count: int

    def __iter__(self) -> Iterator[Row]:
        return iter(self.read())

    def __len__(self) -> int:
        return self.count

    def __contains__(self, row: object) -> bool:
        return any(row == one for one in self)


@contextmanager
def open_database(path: Path | None) -> Iterator[sqlite3.Connection]:
    """With no path, a temporary file that has no name and is gone when the process is."""
    try:
        with closing(sqlite3.connect(path or "", timeout=0)) as database:
            database.executescript(_SCHEMA)
            yield database
    except sqlite3.Error as error:
        if path and error.sqlite_errorname == "SQLITE_BUSY":
            raise InputError(f"{path}: another run is writing this report") from None
        raise OSError(f"{path or 'the folder for temporary files'}: {error}") from error


class Ledger:
    """Takes a run's events in order, and gives them back as findings, lines and rows."""

    def __init__(
        self, database: sqlite3.Connection, assessor: Assessor[Any], grouping: Grouping | None = None
    ) -> None:
        self._database, self._assessor, self._grouping = database, assessor, grouping
        self._overlays: dict[tuple[int, int | None], str] = {}  # of the scan in hand, by frame and panel

    def note(self, name: str, value: Any) -> Any:
        """Keep a JSON value, unless an earlier run kept one under that name. Give the one that is kept."""
        with self._database:
            self._database.execute("INSERT OR IGNORE INTO notes VALUES (?, ?)", (name, json.dumps(value)))
        return json.loads(self._one("SELECT value FROM notes WHERE name = ?", name))

    def add(self, event: Event, pictures: Sequence[Picture] = ()) -> None:
        """`pictures` are those that were saved for this event."""
        overlays = [picture.name for picture in pictures if picture.is_overlay]
        if isinstance(event, Failure):
            file, record = event.file, failure_record(event, self._assessor.identity)
            self._insert("frames", file, json.dumps(record), json.dumps(record), False, True)
        elif isinstance(event, ScanEnd):
            file = event.summary.name
            self._add_scan(event, overlays)
        else:
            file = event.view.scan.file
            self._add_frame(event, *overlays)
        self._database.executemany(
            "REPLACE INTO pictures VALUES (?, ?)", [(name, os.fsencode(file)) for name, _ in pictures]
        )
        if not isinstance(event, FrameResult):
            if isinstance(event, Failure) or event.is_whole:
                self._insert("finished", file, _stamp(file))
            self._database.commit()

    def _add_frame(self, result: FrameResult, overlay: str | None = None) -> None:
        row = {
            "file": result.file,
            "frame": result.frame,
            "panel": result.panel,
            "time_s": None if result.time_s is None else round(result.time_s, 4),
            "verdict": result.verdict,
            "passed": result.passed,
            "explanation": result.explanation,
            "overlay": overlay,
            "model": result.model,
            **result.cells(),
        }
        scan = result.view.scan
        self._insert(
            "frames", scan.file, *map(json.dumps, (result.to_dict(), row)), scan.kind == "clip", False
        )
        if overlay:
            self._overlays[result.frame, result.panel] = overlay

    def _add_scan(self, end: ScanEnd[Any], overlays: list[str]) -> None:
        scan, key = end.summary, end.summary.examination_key
        overlay = overlays[0] if overlays else self._overlays.get((end.best.frame, end.best.panel))
        self._overlays.clear()
        image = self._grouping and self._grouping.image(end.best, key, overlay)
        texts = scan.to_json(), json.dumps(overlays), json.dumps(image)
        self._insert("scans", scan.name, os.fsencode(key), scan.kind != "still", *texts)

    def forget_unfinished(self) -> None:
        """Drop what must be graded again: a clip that was cut short, and a file that has changed since."""
        self._database.create_function("stamp_now", 1, _stamp)
        with self._database:
            # A file that is gone keeps its result: its share may only be unmounted.
            self._database.execute("DELETE FROM finished WHERE stamp IS NULL OR stamp != stamp_now(file)")
            for table in ("frames", "scans", "pictures"):
                self._database.execute(f"DELETE FROM {table} WHERE file NOT IN (SELECT file FROM finished)")

    def has_finished(self, file: str) -> bool:
        return bool(self._one("SELECT count(*) FROM finished WHERE file = ?", os.fsencode(file)))

    def has_picture(self, name: str) -> bool:
        return bool(self._one("SELECT count(*) FROM pictures WHERE name = ?", name))

    def pictures(self) -> Iterator[str]:
        return self._column("SELECT name FROM pictures")

    @property
    def next_scan_number(self) -> int:
        return self._one("SELECT coalesce(max(rowid), 0) + 1 FROM scans")

    def lines(self) -> Iterator[str]:
        """What `--json` prints."""
        return self._column("SELECT line FROM frames ORDER BY rowid")

    def rows(self) -> Iterator[dict[str, Any]]:
        """The cells of each frame and each error."""
        return map(json.loads, self._column("SELECT row FROM frames ORDER BY rowid"))

    def first_frame_rows(self, most: int) -> list[dict[str, Any]]:
        """In the run's order. Stills and slices are chosen first, as one clip would crowd them all out."""
        chosen = f"SELECT rowid FROM frames WHERE NOT is_error ORDER BY in_clip, rowid LIMIT {most:d}"
        rows = self._column(f"SELECT row FROM frames WHERE rowid IN ({chosen}) ORDER BY rowid")
        return list(map(json.loads, rows))

    def stack_overlays(self) -> Iterator[list[str]]:
        """Those of the best frames, for each of the findings' `stacks`."""
        return map(json.loads, self._column("SELECT overlays FROM scans WHERE is_stack ORDER BY rowid"))

    def findings(self, complete: bool) -> Findings:
        def scans(clause: str) -> Iterator[ScanSummary]:
            return map(ScanSummary.from_json, self._column(f"SELECT summary {clause}"))

        def failures() -> Iterator[Failure]:
            lines = map(json.loads, self._column("SELECT line FROM frames WHERE is_error ORDER BY rowid"))
            return (Failure(line["file"], line["error"]) for line in lines)

        def count(clause: str, what: str = "*") -> int:
            return self._one(f"SELECT count({what}) FROM {clause}")

        images = (Image(*json.loads(image)) for image in self._column(f"SELECT image {_BY_EXAMINATION}"))
        return Findings(
            self._assessor,
            _Rows(lambda: scans("FROM scans ORDER BY rowid"), count("scans")),
            _Rows(lambda: scans("FROM scans WHERE is_stack ORDER BY rowid"), count("scans WHERE is_stack")),
            _Rows(lambda: examinations(scans(_BY_EXAMINATION)), count("scans", "DISTINCT examination")),
            _Rows(failures, count("frames WHERE is_error")),
            complete,
            self._grouping.groups(images) if self._grouping else None,
        )

    def _insert(self, table: str, file: str, *values: object) -> None:
        self._database.execute(
            f"REPLACE INTO {table} VALUES (?{', ?' * len(values)})", (os.fsencode(file), *values)
        )

    def _one(self, query: str, *parameters: object) -> Any:
        return self._database.execute(query, parameters).fetchone()[0]

    def _column(self, query: str) -> Iterator[Any]:
        for (value,) in self._database.execute(query):
            yield value


def _stamp(file: str | bytes) -> str | None:
    """Changes when the file does. None for a folder, or a file that is out of reach and may come back."""
    path = Path(os.fsdecode(file))
    if not os.access(path, os.R_OK) or not path.is_file():
        return None
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"
