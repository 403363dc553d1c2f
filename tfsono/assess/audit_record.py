"""When was the genital region on screen? The model decides for each frame; this module keeps the record."""

import os
from array import array
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfsono.assess.assessor import Assessor
from tfsono.assess.collection import Results, assess_source
from tfsono.assess.drawing import Canvas
from tfsono.assess.episodes import Tracker
from tfsono.assess.models import model_for
from tfsono.assess.result import FrameResult
from tfsono.assess.summary import ScanSummary, Tally
from tfsono.assess.text import counted
from tfsono.assess.view import View
from tfsono.data.readers import Scan, Source
from tfsono.files import sha256
from tfsono.zoo.core.frames import per_frame

CAUTION = "An episode is a reason to look, not proof. The audit reports presence and place, never sex."
VERDICTS = {True: "present", False: "absent"}
DOUBT_SHARE = 0.7  # of the threshold; a frame's best point is redacted from here up
_EPISODE_COLUMNS = ("first_frame", "last_frame", "start_s", "end_s", "duration_s", "peak_confidence")


class AuditResult(FrameResult):
    """One frame's own verdict, which its neighbours in a clip do not change.

    Attributes:
        present: whether the region is on screen.
        point: its (x, y) in the frame's pixels; None if it is absent.
        confidence: 0 to 1; the region is present above the model's `threshold`.
        cover: the xyxy box around `point` that hides the region; None if it is absent.
        sightings: such a box for every place that may show the region, the likeliest first. Redaction errs
            on the safe side, so an absent frame has one too if its confidence is near the threshold.
    """

    def __init__(self, view: View, model: Any, identity: str, outputs: Mapping[str, np.ndarray]) -> None:
        super().__init__(view, identity)
        self.present = bool(outputs["present"])
        self.confidence = round(float(outputs["confidence"]), 4)
        self.point: list[float] | None = None
        self.cover: list[float] | None = None
        reach_px = model.cover_share * max(view.pixels.shape)
        scores = outputs["scores"]
        count = np.count_nonzero(scores > model.threshold) or int(
            scores.max() > DOUBT_SHARE * model.threshold
        )
        likely = np.argsort(-scores)[:count]
        places = _spaced(outputs["points"][likely].astype(float) + view.origin, reach_px / 4)
        self.sightings = [np.concatenate([place - reach_px, place + reach_px]) for place in places]
        if self.present:
            point = outputs["point"].astype(float) + view.origin
            self.point, self.cover = point.round(1).tolist(), [*point - reach_px, *point + reach_px]

    def details(self) -> dict[str, Any]:
        return {"present": self.present, "point": self.point, "confidence": self.confidence}

    def cells(self) -> dict[str, Any]:
        return {"confidence": self.confidence}

    @property
    def verdict(self) -> str:
        return VERDICTS[self.present]

    @property
    def merit(self) -> float:
        return self.confidence

    @property
    def explanation(self) -> str:
        place = f" at x {self.point[0]:.0f}, y {self.point[1]:.0f}" if self.point else ""
        return f"Confidence {self.confidence:.2f}{place}."

    def draw(self, canvas: Canvas) -> None:
        """The place is shown by covering it."""
        mask = np.zeros(self.view.pixels.shape, bool)
        for box in self.sightings:
            x0, y0, x1, y1 = (box - self.view.origin * 2).clip(0).astype(int)
            mask[y0:y1, x0:x1] = True
        canvas.tint(mask, (90, 90, 110), opacity=1)


def _spaced(points: np.ndarray, gap_px: float) -> list[np.ndarray]:
    """The points in order, without those that lie near an earlier one."""
    kept: list[np.ndarray] = []
    for point in points:
        if all(np.abs(point - other).max() > gap_px for other in kept):
            kept.append(point)
    return kept


class ScanLog:
    """What the audit keeps of one file: its hash, its frames' times and its sightings, and no picture."""

    def __init__(self, scan: Scan, threshold: float) -> None:
        self.scan = scan
        self.sha256 = sha256(scan.file) if Path(scan.file).is_file() else None
        self.tracker = Tracker(threshold)
        self.sightings: dict[int, list[np.ndarray]] = {}
        self.times_s = array("d")

    def add(self, result: AuditResult) -> None:
        if not result.panel:  # a split screen's first panel stands for its frame
            self.times_s.append(np.nan if result.time_s is None else result.time_s)
        if result.sightings:
            self.sightings.setdefault(result.frame, []).extend(result.sightings)
        if result.point:
            x, y = result.point
            self.tracker.add(result.frame, result.confidence, (x, y), max(result.view.pixels.shape))

    def episodes(self) -> list[dict[str, Any]]:
        """An episode ends when its last frame leaves the screen. Times are None if the file gives none."""
        times_s = np.array(self.times_s)
        ends_s = np.append(times_s[1:], 2 * times_s[-1] - times_s[-2:][0])
        rows = []
        for episode in self.tracker.episodes:
            start_s, end_s = times_s[episode.first_frame], ends_s[episode.last_frame]
            seconds = (
                None if np.isnan(value) else round(float(value), 3)
                for value in (start_s, end_s, end_s - start_s)
            )
            values = (episode.first_frame, episode.last_frame, *seconds, episode.peak_confidence)
            rows.append(dict(zip(_EPISODE_COLUMNS, values, strict=True)))
        return rows


class AuditAssessor(Assessor[AuditResult]):
    title = "Scan audit: when the genital region was on screen"
    columns = ("confidence",)
    merit_name = "confidence"
    saves_pictures = False
    prints_frames = True

    def __init__(self, model: Any) -> None:
        super().__init__(model_for(model, "audit"))
        self.model_sha256 = sha256(model) if isinstance(model, str | os.PathLike) else None
        self.logs: dict[str, ScanLog] = {}

    def assess(self, views: Sequence[View]) -> list[AuditResult]:
        scan = views[0].scan
        outputs = self.model.predict([view.pixels for view in views])
        if scan.file not in self.logs or self.logs[scan.file].scan is not scan:
            self.logs[scan.file] = ScanLog(scan, self.model.threshold)
        results = [
            AuditResult(view, self.model, self.identity, row)
            for view, row in zip(views, per_frame(outputs), strict=True)
        ]
        for result in results:
            self.logs[scan.file].add(result)
        return results

    def conclude(self, tally: Tally) -> str:
        frames = f"Present in {tally.verdicts[VERDICTS[True]]:,} of {counted(tally.frames, 'frame')}"
        if not isinstance(tally, ScanSummary):
            return frames + "."
        spans = [
            f"frames {row['first_frame']} to {row['last_frame']}"
            if row["start_s"] is None
            else f"{row['start_s']:.2f} to {row['end_s']:.2f} s"
            for row in self.logs[tally.name].episodes()
        ]
        listed = f": {', '.join(spans)}. An episode is a reason to look, not proof" if spans else ""
        return f"{frames}; {counted(len(spans), 'episode')}{listed}."

    def conclusions(self, tally: Tally) -> dict[str, Any]:
        return {"episodes": self.logs[tally.name].episodes()} if isinstance(tally, ScanSummary) else {}

    def marked_frames(self, scan: ScanSummary) -> list[tuple[int, int]]:
        return [
            (episode.first_frame, episode.last_frame) for episode in self.logs[scan.name].tracker.episodes
        ]

    def record(self) -> dict[str, Any]:
        return {
            "caution": CAUTION,
            "model_sha256": self.model_sha256,
            "threshold": round(self.model.threshold, 4),
            "episodes": [{"file": file, **row} for file, log in self.logs.items() for row in log.episodes()],
            "inputs": [{"file": file, "sha256": log.sha256} for file, log in self.logs.items()],
        }


def audit(source: Source, model: Any) -> AuditResult | Results[AuditResult]:
    """Find when and where the genital region was on screen. It never tells sex.

        tfsono.assess.audit("scan.mp4", "region.keras").to_dict()["episodes"]

    Args:
        source: a file, a folder, an array, or a list of these.
        model: a `.keras` file from `tfsono train genital_region`, or a loaded model. None is shipped.

    Returns:
        An `AuditResult` for one still; for a clip, a folder or a list, `Results`.
    """
    return assess_source(source, AuditAssessor(model))
