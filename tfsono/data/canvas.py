"""Bringing frames of mixed sizes to one shape, with the decoded ones kept in bounded memory."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from tfsono.data.labels.problems import Problems
from tfsono.errors import InputError

Size = tuple[int, int]
Decoder = Callable[[Path], np.ndarray]
ImageSource = Path | np.ndarray


class CommonShape:
    """One shape for a set of frames: each is scaled down to `max_side`, then padded right and below."""

    def __init__(self, sizes: Sequence[Size], max_side: int) -> None:
        self._max_side = max_side
        self._sizes = [(height, width) for height, width in sizes]
        heights, widths = zip(*map(self.scaled_size, set(self._sizes)), strict=True)
        self.shape = (max(heights), max(widths), 1)

    def scaled_size(self, size: Size) -> Size:
        """The (height, width) that a frame of this size has on the canvas."""
        scale = min(1, self._max_side / max(size))
        return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))

    def pad(self, image: np.ndarray) -> np.ndarray:
        """A scaled frame at the canvas's shape."""
        below, right = self.shape[0] - image.shape[0], self.shape[1] - image.shape[1]
        if below or right:
            image = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=0)
        return image[..., None]

    def loader(
        self, sources: Sequence[ImageSource], decode: Decoder, cache_bytes: int
    ) -> Callable[[int], np.ndarray]:
        """A function from a frame's index to its scaled uint8 pixels, which the caller must not change.

        The cache is filled now, so that damaged files are reported together before training. It never
        evicts: each epoch reads every frame once, so none is likelier to return than another.
        """
        cache: dict[Path, np.ndarray] = {}

        def load(index: int) -> np.ndarray:
            source, size = sources[index], self._sizes[index]
            if isinstance(source, Path) and source in cache:
                return cache[source]
            image = decode(source) if isinstance(source, Path) else source
            if image.shape != size:
                raise InputError(
                    f"{source}: its (height, width) is {image.shape}, but its labels are for {size}"
                )
            scaled = self.scaled_size(size)
            return image if scaled == size else cv2.resize(image, scaled[::-1], interpolation=cv2.INTER_AREA)

        files = {source: index for index, source in enumerate(sources) if isinstance(source, Path)}
        total_bytes = np.cumsum([np.prod(self.scaled_size(self._sizes[index])) for index in files.values()])
        cached_files = list(files)[: np.count_nonzero(total_bytes <= cache_bytes)]
        problems = Problems()
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            for file, decoding in {file: pool.submit(load, files[file]) for file in cached_files}.items():
                with problems.at(None):
                    cache[file] = decoding.result()
        problems.raise_if_any()
        return load
