"""Bringing frames of mixed sizes to one shape, and keeping the decoded ones in bounded memory."""

import threading
from collections.abc import Callable, Iterable
from pathlib import Path

import cv2
import numpy as np

Size = tuple[int, int]


class Canvas:
    """One shape for a set of frames: each is scaled down to `max_side`, then padded at the right and bottom."""

    def __init__(self, sizes: Iterable[Size], max_side: int, cache_bytes: int) -> None:
        self.max_side = max_side
        heights, widths = zip(*map(self.scaled_size, set(sizes)), strict=True)
        self.shape = (max(heights), max(widths), 1)
        self._cache: dict[tuple[Path, Callable[[Path], np.ndarray]], np.ndarray] = {}
        self._free_bytes = cache_bytes
        self._lock = threading.Lock()

    def scaled_size(self, size: Size) -> Size:
        """The (height, width) that a frame of this size has on the canvas."""
        scale = min(1, self.max_side / max(size))
        return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))

    def scale(self, image: np.ndarray) -> np.ndarray:
        """A uint8 (height, width) frame at its size on the canvas."""
        size = self.scaled_size(image.shape)
        return image if size == image.shape else cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA)

    def load(self, path: Path, decode: Callable[[Path], np.ndarray]) -> np.ndarray:
        """The decoded and scaled file, which the caller must not change."""
        key = (path, decode)
        if key in self._cache:
            return self._cache[key]
        image = self.scale(decode(path))
        # Nothing is evicted: each epoch reads every frame once, so no frame is likelier to return than another.
        with self._lock:
            if image.nbytes <= self._free_bytes and key not in self._cache:
                self._cache[key] = image
                self._free_bytes -= image.nbytes
        return image

    def pad(self, image: np.ndarray) -> np.ndarray:
        """A scaled frame at the canvas's shape."""
        below, right = self.shape[0] - image.shape[0], self.shape[1] - image.shape[1]
        if below or right:
            image = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=0)
        return image[..., None]
