"""From the model's sightings to the boxes that a redacted copy blacks out."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from tfsono.data.readers import Frame

MARGIN_FRAMES = 6  # on each side of a sighting, whatever they show; no gap within an episode is longer
LOOK_BACK_FRAMES = 750
SAME_VIEW = 0.75  # correlation with the sighting
SAME_PICTURE = 0.85  # correlation of a thumbnail with what it was shrunk from
_FOLLOWING_SIDE_PX, _SEARCH_PX = 160, 4
_COPY_SIDE_PX, _SMALLEST_COPY_PX = 480, 14
_COPY_SCALES = np.geomspace(0.12, 0.7, 15)


def covers_of(
    frames: Iterable[Frame], sightings: Mapping[int, Sequence[np.ndarray]]
) -> dict[int, list[np.ndarray]]:
    """Each frame's xyxy boxes.

    The model misses runs of frames, most often as the region comes into view or leaves it. So a sighting is
    followed backward and forward for as long as the picture beneath it stays the same.
    """
    covers: dict[int, list[np.ndarray]] = defaultdict(list)
    held: dict[int, list[np.ndarray]] = {}
    earlier: deque[tuple[int, np.ndarray]] = deque(maxlen=LOOK_BACK_FRAMES)
    followed: list[_Target] = []
    searched: list[np.ndarray] = []
    for frame in frames:
        small, scale = _reduced(frame.pixels, _FOLLOWING_SIDE_PX)
        seen = sightings.get(frame.index, ())
        moved = filter(None, (target.found_in(small) for target in followed))
        followed = [target for target in moved if not _is_among(target.box, seen)]
        # A copy's cover lasts as long as the margin, so the search need not be repeated in every frame.
        searched = searched if frame.index % MARGIN_FRAMES else []
        held[frame.index] = [target.box for target in followed]
        for box in seen:
            target = _Target(box, scale, _inside(small, box * scale))
            followed.append(target)
            for index, picture in reversed(earlier):
                found = target.found_in(picture)
                if not found or _is_among(found.box, [*sightings.get(index, ()), *held[index]]):
                    break
                target = found
                held[index].append(target.box)
            boxes = [box]
            if not _is_among(box, searched):
                searched.append(box)
                boxes += _smaller_copies(frame.pixels, box)
            for index in range(frame.index - MARGIN_FRAMES, frame.index + MARGIN_FRAMES + 1):
                covers[index] += boxes
        earlier.append((frame.index, small))
    return {index: covers[index] + boxes for index, boxes in held.items()}


@dataclass(frozen=True)
class _Target:
    """A sighting's box in the frame, and what it showed in the small copy."""

    box: np.ndarray
    scale: float
    look: np.ndarray

    def found_in(self, small: np.ndarray) -> "_Target | None":
        height, width = np.add(self.look.shape, 2 * _SEARCH_PX).tolist()
        around = cv2.getRectSubPix(small, (width, height), _centre(self.box * self.scale))
        _, likeness, _, place = cv2.minMaxLoc(cv2.matchTemplate(around, self.look, cv2.TM_CCOEFF_NORMED))
        shift = np.subtract(place, _SEARCH_PX) / self.scale
        return replace(self, box=self.box + np.tile(shift, 2)) if likeness >= SAME_VIEW else None


def _is_among(box: np.ndarray, others: Sequence[np.ndarray]) -> bool:
    return any(np.abs(other - box).max() < (box[2] - box[0]) / 8 for other in others)


def _smaller_copies(pixels: np.ndarray, box: np.ndarray) -> Iterator[np.ndarray]:
    """Where a thumbnail repeats what lies in `box`. One that overlaps the scan passes for a part of it."""
    picture, scale = _reduced(pixels, _COPY_SIDE_PX)
    look = _inside(picture, box * scale)
    for shrink in _COPY_SCALES[_COPY_SCALES * min(look.shape) >= _SMALLEST_COPY_PX]:
        copy = cv2.resize(look, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        if np.less_equal(copy.shape, picture.shape).all():
            likeness = cv2.matchTemplate(picture, copy, cv2.TM_CCOEFF_NORMED)
            stats = cv2.connectedComponentsWithStats((likeness >= SAME_PICTURE).view(np.uint8))[2]
            for x, y, width, height, _ in stats[1:]:
                yield np.array([x, y, x + width + copy.shape[1], y + height + copy.shape[0]]) / scale


def _reduced(pixels: np.ndarray, side_px: int) -> tuple[np.ndarray, float]:
    """Blurred too, as speckle changes from frame to frame."""
    scale = min(1.0, side_px / max(pixels.shape))
    height, width = (max(1, round(side * scale)) for side in pixels.shape)
    return cv2.blur(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA), (3, 3)), scale


def _inside(picture: np.ndarray, box: np.ndarray) -> np.ndarray:
    """What lies in `box`, with the picture's edge repeated beyond it."""
    width, height = np.ceil(box[2:] - box[:2]).astype(int).tolist()
    return cv2.getRectSubPix(picture, (width, height), _centre(box))


def _centre(box: np.ndarray) -> list[float]:
    return ((box[:2] + box[2:] - 1) / 2).tolist()
