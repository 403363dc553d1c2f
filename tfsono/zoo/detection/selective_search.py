"""Region proposals without a network: OpenCV's selective search (Uijlings et al., 2013)."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import cv2
import numpy as np

from tfsono.errors import InputError
from tfsono.zoo.core.frames import batches

_WORKING_SIDE_PX = 224
_SEGMENT_SCALES = (15, 50)  # Felzenszwalb's k; the structures are small and faint
_SIDE_RANGE = (0.045, 0.3)  # a box's longer side, as a share of the frame's
_REMEMBERED_BYTES = 2**28


def with_proposals(x: Any, batch_size: int, count: int) -> Iterator[dict[str, np.ndarray]]:
    """Batches of `images` with the `proposals` that `x` gives, or else with `count` from selective search."""
    if not (isinstance(x, Mapping) and "proposals" in x):
        for images in batches(x, batch_size, "uint8"):
            yield {"images": images, "proposals": propose(images, count)}
        return
    if len(x["images"]) != len(x["proposals"]):
        raise InputError(f"{len(x['images'])} frames came with {len(x['proposals'])} lists of proposals")
    for images, proposals in zip(batches(x, 1, "uint8"), x["proposals"], strict=True):
        yield {"images": images, "proposals": np.asarray(proposals, np.float32).reshape(1, -1, 4)}


def propose(images: np.ndarray, count: int) -> np.ndarray:
    found = [selective_search(np.atleast_3d(frame).astype(np.uint8), count) for frame in images]
    return np.array(found, np.float32).reshape(len(images), count, 4)


class RememberedSearch:
    """`propose`, which searches a frame only the first time that it sees it, while its memory lasts."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._found: dict[tuple[Any, ...], np.ndarray] = {}

    def __call__(self, images: np.ndarray) -> np.ndarray:
        return np.reshape([self._search(frame) for frame in images], (-1, self.count, 4)).astype(np.float32)

    def _search(self, frame: np.ndarray) -> np.ndarray:
        key = (frame.shape, hashlib.sha256(frame.tobytes()).digest())
        if (proposals := self._found.get(key)) is None:
            proposals = propose(frame[None], self.count)[0]
            if len(self._found) * proposals.nbytes < _REMEMBERED_BYTES:
                self._found[key] = proposals
        return proposals


def selective_search(frame: np.ndarray, count: int) -> np.ndarray:
    """float32 `(count, 4)` xyxy boxes for a uint8 `(height, width, 1 or 3)` frame; zeros pad the list."""
    grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) if frame.shape[2] == 3 else frame[..., 0]
    proposals = np.zeros((count, 4), np.float32)
    left, top, width, height = cv2.boundingRect(grey)
    if not width:
        return proposals
    size = np.maximum(np.rint(np.array([width, height]) * _WORKING_SIDE_PX / max(width, height)), 8).astype(
        int
    )
    small = cv2.resize(grey[top : top + height, left : left + width], size, interpolation=cv2.INTER_AREA)
    search = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
    search.addImage(cv2.cvtColor(cv2.equalizeHist(small), cv2.COLOR_GRAY2BGR))
    for scale in _SEGMENT_SCALES:
        search.addGraphSegmentation(cv2.ximgproc.segmentation.createGraphSegmentation(0.8, scale, 12))
    strategies = cv2.ximgproc.segmentation
    search.addStrategy(
        strategies.createSelectiveSearchSegmentationStrategyMultiple(
            strategies.createSelectiveSearchSegmentationStrategyColor(),
            strategies.createSelectiveSearchSegmentationStrategyFill(),
            strategies.createSelectiveSearchSegmentationStrategySize(),
        )
    )
    # OpenCV's ranking is random. Sorting, then thinning evenly, gives the same boxes every time.
    found = np.unique(np.reshape(search.process(), (-1, 4)), axis=0)
    share = found[:, 2:].max(axis=1) / _WORKING_SIDE_PX
    found = found[(share >= _SIDE_RANGE[0]) & (share <= _SIDE_RANGE[1])]
    found = found[np.linspace(0, len(found) - 1, min(count, len(found))).astype(int)]
    corners = np.hstack([found[:, :2], found[:, :2] + found[:, 2:]])
    proposals[: len(found)] = corners * np.tile((width, height) / size, 2) + (left, top, left, top)
    return proposals
