"""From each frame's verdict to episodes, so that one noisy frame raises no event."""

import math
from dataclasses import dataclass

_MOST_EVIDENCE_A_FRAME = 0.25  # so an episode takes at least four frames
_LONGEST_GAP_FRAMES = 5
_FARTHEST_STEP_SHARE = 0.15  # of the scan's longer side, from one sighting to the next


@dataclass
class Track:
    """Sightings of the region that follow one another in time and place."""

    first_frame: int
    last_frame: int
    xy: tuple[float, float]
    evidence: float = 0.0
    peak_confidence: float = 0.0


class Tracker:
    """Follows one clip. A track becomes an episode once its sightings' margins over the threshold add up.

    A clear sighting counts for a quarter of an episode and a doubtful one for less, so a look-alike that
    hovers at the threshold must stay in view much longer.
    """

    def __init__(self, threshold: float) -> None:
        self.threshold = threshold
        self._live: list[Track] = []
        self._confirmed: list[Track] = []

    def add(self, frame: int, confidence: float, xy: tuple[float, float], scan_side_px: float) -> None:
        """Note a frame in which the region is present. Frames come in order."""
        self._live = [track for track in self._live if frame - track.last_frame <= _LONGEST_GAP_FRAMES + 1]
        near = [
            track for track in self._live if math.dist(track.xy, xy) <= _FARTHEST_STEP_SHARE * scan_side_px
        ]
        track = max(near, key=lambda track: track.evidence, default=Track(frame, frame, xy))
        if not near:
            self._live.append(track)
        was_confirmed = track.evidence >= 1
        margin = (confidence - self.threshold) / max(1 - self.threshold, 1e-6)
        track.evidence += min(margin, _MOST_EVIDENCE_A_FRAME)
        track.last_frame, track.xy = frame, xy
        track.peak_confidence = max(track.peak_confidence, confidence)
        if track.evidence >= 1 and not was_confirmed:
            self._confirmed.append(track)

    @property
    def episodes(self) -> list["Episode"]:
        """In order. Tracks that overlap or nearly meet are one episode."""
        episodes: list[Episode] = []
        for track in sorted(self._confirmed, key=lambda track: track.first_frame):
            if not episodes or track.first_frame - episodes[-1].last_frame > _LONGEST_GAP_FRAMES + 1:
                episodes.append(Episode(track.first_frame, track.last_frame, track.peak_confidence))
            episodes[-1].last_frame = max(episodes[-1].last_frame, track.last_frame)
            episodes[-1].peak_confidence = max(episodes[-1].peak_confidence, track.peak_confidence)
        return episodes


@dataclass
class Episode:
    first_frame: int
    last_frame: int
    peak_confidence: float
