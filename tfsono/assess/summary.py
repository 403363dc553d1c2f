"""What a clip, a volume or an examination adds up to. Nothing here holds a picture."""

import os
from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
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


@dataclass(eq=False)
class Tally:
    """Counts of verdicts, and the best frame: of those that passed, if any did, the one of highest merit."""

    name: str
    verdicts: Counter[str] = field(default_factory=Counter)
    passed_frames: int = 0
    best: BestFrame | None = None

    @property
    def frames(self) -> int:
        return self.verdicts.total()

    def to_dict(self) -> dict[str, Any]:
        best = self.best and {"file": self.best.file, "frame": self.best.frame, "time_s": self.best.time_s}
        if self.best and best and self.best.panel is not None:
            best["panel"] = self.best.panel
        return {"name": self.name, "frames": self.frames, "verdicts": dict(self.verdicts), "best": best}


class ScanSummary(Tally):
    """One still, clip or volume, at 16 bytes a frame."""

    def __init__(self, scan: Scan) -> None:
        super().__init__(scan.file)
        self.kind = scan.kind
        self.slices: list[BestFrame] = []  # of a volume, which is in memory whole anyway
        self.panels: list[BestFrame] = []  # of a still that is a split screen
        self._study = scan.study
        self._merits, self._times_s = array("d"), array("d")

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
        if self.best is not None and result.rank <= self.best.rank:
            return False
        self.best = row
        return True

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


def examinations(scans: Iterable[ScanSummary]) -> list[Tally]:
    """Scans grouped by DICOM study, else by folder. Studies are numbered: a UID identifies a patient."""
    groups: dict[bytes | str, Tally] = {}
    studies = 0
    for scan in scans:
        folder = "arrays" if scan.name.startswith("<array ") else f"{Path(scan.name).parent}{os.sep}"
        key = scan._study or folder
        if key not in groups:
            studies += scan._study is not None
            groups[key] = Tally(f"study {studies} in {folder}" if scan._study else folder)
        group = groups[key]
        group.verdicts += scan.verdicts
        group.passed_frames += scan.passed_frames
        group.best = max(filter(None, (group.best, scan.best)), key=lambda best: best.rank)
    return list(groups.values())
