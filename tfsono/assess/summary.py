"""What a clip, a volume or an examination adds up to. Nothing here holds a picture."""

import json
import os
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from tfsono.assess.result import FrameResult
from tfsono.data.readers import Scan

SMOOTHING_FRAMES = 5


@dataclass(frozen=True)
class BestFrame:
    file: str
    frame: int
    time_s: float | None
    verdict: str
    rank: tuple[bool, float]
    cells: dict[str, Any]
    in_stack: bool  # of a clip or a volume
    panel: int | None = None  # of a split screen

    def __str__(self) -> str:
        moment = "" if self.time_s is None else f" ({self.time_s:.2f} s)"
        place = f"{self.file}, frame {self.frame}{moment}" if self.in_stack else self.file
        return place if self.panel is None else f"{place}, panel {self.panel}"

    def to_dict(self) -> dict[str, Any]:
        panel = {} if self.panel is None else {"panel": self.panel}
        return {"file": self.file, "frame": self.frame, "time_s": self.time_s, **panel}


def _rank(frame: BestFrame) -> tuple[bool, float]:
    return frame.rank


@dataclass(eq=False)
class Tally:
    """Counts of verdicts, and the best frame: of those that passed, if any did, the one of highest merit."""

    name: str
    verdicts: Counter[str] = field(default_factory=Counter)
    passed_frames: int = 0
    best: BestFrame | None = None
    best_by_verdict: dict[str, BestFrame] = field(default_factory=dict)
    # Of an examination: the verdicts of each clip or volume by its name, and of stills by their folder's.
    series: dict[str, Counter[str]] = field(default_factory=dict)

    @property
    def frames(self) -> int:
        return self.verdicts.total()

    def _consider(self, frame: BestFrame) -> None:
        """Of equal frames, the first is kept."""
        self.best = max(self.best or frame, frame, key=_rank)
        self.best_by_verdict[frame.verdict] = max(
            self.best_by_verdict.get(frame.verdict, frame), frame, key=_rank
        )

    def to_dict(self) -> dict[str, Any]:
        best = self.best and self.best.to_dict()
        return {"name": self.name, "frames": self.frames, "verdicts": dict(self.verdicts), "best": best}


@dataclass(eq=False)
class ScanSummary(Tally):
    """One still, clip or volume, at 16 bytes a frame."""

    kind: str = "still"
    slices: list[BestFrame] = field(default_factory=list)  # of a volume, which is in memory whole anyway
    panels: list[BestFrame] = field(default_factory=list)  # of a still that is a split screen
    _study: str | None = field(default=None, repr=False)
    _merits: array = field(default_factory=lambda: array("d"), repr=False)
    _times_s: array = field(default_factory=lambda: array("d"), repr=False)

    @classmethod
    def of(cls, scan: Scan) -> "ScanSummary":
        return cls(scan.file, kind=scan.kind, _study=scan.study.hex() if scan.study else None)

    def to_json(self) -> str:
        """All of it, for `from_json`."""
        return json.dumps(vars(self), default=lambda part: list(part) if type(part) is array else vars(part))

    @classmethod
    def from_json(cls, text: str) -> "ScanSummary":
        def frame(fields: dict[str, Any]) -> BestFrame:
            fields["rank"] = tuple(fields["rank"])
            return BestFrame(**fields)

        state = json.loads(text)
        state |= {"verdicts": Counter(state["verdicts"]), "best": frame(state["best"])}
        state["best_by_verdict"] = {verdict: frame(one) for verdict, one in state["best_by_verdict"].items()}
        state |= {name: list(map(frame, state[name])) for name in ("slices", "panels")}
        return cls(**state | {name: array("d", state[name]) for name in ("_merits", "_times_s")})

    @property
    def folder(self) -> str:
        return "arrays" if self.name.startswith("<array ") else f"{Path(self.name).parent}{os.sep}"

    @property
    def examination_key(self) -> str:
        """Equal for the scans of one examination: a DICOM study, else a folder. Never to be shown."""
        return self._study or self.folder

    def add(self, result: FrameResult) -> bool:
        """Count a frame, and say whether it is the best so far."""
        self.verdicts[result.verdict] += 1
        self.passed_frames += bool(result.passed)
        merit = np.nan if result.merit is None else result.merit
        if result.panel:  # a further panel of the same frame, whose point on the curve is its best panel's
            self._merits[-1] = np.fmax(self._merits[-1], merit)
        else:
            self._merits.append(merit)
            self._times_s.append(np.nan if result.time_s is None else result.time_s)
        place = (result.file, result.frame, result.time_s)
        row = BestFrame(
            *place, result.verdict, result.rank, result.cells(), self.kind != "still", result.panel
        )
        if self.kind == "volume":
            self.slices.append(row)
        elif self.kind == "still" and result.panel is not None:
            self.panels.append(row)
        self._consider(row)
        return self.best is row

    @property
    def curve(self) -> np.ndarray:
        """Each frame's merit (for the head, its quality); NaN where it has none."""
        return np.array(self._merits)

    @property
    def smoothed_curve(self) -> np.ndarray:
        """`curve` as a centred moving average."""
        padded = np.pad(self.curve, SMOOTHING_FRAMES // 2, constant_values=np.nan)
        windows = np.lib.stride_tricks.sliding_window_view(padded, SMOOTHING_FRAMES)
        means = np.nansum(windows, axis=1) / np.maximum(np.isfinite(windows).sum(axis=1), 1)
        return np.where(np.isnan(self.curve), np.nan, means)

    @property
    def times_s(self) -> np.ndarray | None:
        """Each frame's time, if the file gives them all."""
        return None if np.isnan(self._times_s).any() else np.array(self._times_s)

    def to_dict(self) -> dict[str, Any]:
        smoothed = [None if np.isnan(value) else round(value, 4) for value in self.smoothed_curve.tolist()]
        return {**super().to_dict(), "kind": self.kind, "smoothed_curve": smoothed}


def examinations(scans: Iterable[ScanSummary]) -> Iterator[Tally]:
    """Add up each examination's scans, which must be adjacent. Studies are numbered, as a UID identifies."""
    studies = 0
    for _, members in groupby(scans, lambda scan: scan.examination_key):
        tally = None
        for scan in members:
            if tally is None:
                studies += scan._study is not None
                tally = Tally(f"study {studies} in {scan.folder}" if scan._study else scan.folder)
            tally.verdicts.update(scan.verdicts)
            series = scan.folder if scan.kind == "still" else scan.name
            tally.series.setdefault(series, Counter()).update(scan.verdicts)
            tally.passed_frames += scan.passed_frames
            for frame in filter(None, (scan.best, *scan.best_by_verdict.values())):
                tally._consider(frame)
        assert tally
        yield tally
