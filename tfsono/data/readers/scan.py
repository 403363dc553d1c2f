"""What every reader gives: a scan, whose frames are decoded one at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from tfsono.data.readers.volume import Volume

AcquisitionField = Literal["operator", "station", "month"]
SAME_SCALE_SHARE = 1e-3  # scanners round each region's scale on its own


class Region(NamedTuple):
    """A part of a frame with one scale."""

    box: tuple[int, int, int, int]  # xyxy in pixels
    spacing_mm: tuple[float, float] | None  # between rows, between columns

    def holds(self, x: float, y: float) -> bool:
        x0, y0, x1, y1 = self.box
        return x0 <= x < x1 and y0 <= y < y1


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture: uint8 grey (height, width), upright.

    Attributes:
        regions: Every part that the file gives a scale for.
        tissue_regions: The 2D scans that a DICOM header places on the screen, from left to right and then
            downward: one for each panel of a split screen. Empty where the file does not say.
    """

    pixels: np.ndarray = field(repr=False)
    file: str
    index: int = 0
    time_s: float | None = None
    regions: tuple[Region, ...] = ()
    tissue_regions: tuple[Region, ...] = ()

    def spacing_mm_at(self, x: float, y: float) -> tuple[float, float] | None:
        """Millimetres between rows and between columns at a point; None if unknown or contradictory."""
        spacings = [region.spacing_mm for region in self.regions if region.spacing_mm and region.holds(x, y)]
        return spacings[0] if spacings and np.allclose(spacings, spacings[0], SAME_SCALE_SHARE, 0) else None


@dataclass(frozen=True, eq=False)
class Scan:
    """A still, clip or volume.

    `frames()` starts from the first frame each time. If the file is damaged, it yields the frames that
    are whole and then raises InputError. `acquisition("operator")`, "station" or "month" reads that field
    from a DICOM header, and gives None where there is none.
    """

    file: str  # for a series, its first slice
    kind: Literal["still", "clip", "volume"]
    frames: Callable[[], Iterator[Frame]] = field(repr=False)
    modality: str | None = None
    study: bytes | None = field(default=None, repr=False)  # a digest: only for telling studies apart
    volume: Volume | None = field(default=None, repr=False)
    acquisition: Callable[[AcquisitionField], str | None] = field(default=lambda _: None, repr=False)


@dataclass(frozen=True)
class Failure:
    """A file that could not be read or assessed, in whole or in part."""

    file: str
    error: str

    def __str__(self) -> str:
        return self.error


def scan_of_volume(volume: Volume, study: bytes | None = None) -> Scan:
    """A volume's slices as frames, all in one grey scale. Its problems are raised after the last."""

    def frames() -> Iterator[Frame]:
        height, width = volume.voxels.shape[1:]
        regions = (Region((0, 0, width, height), volume.pixel_spacing_mm),)
        for index, (pixels, file) in enumerate(zip(volume.grey_slices(), volume.files, strict=True)):
            yield Frame(pixels, file, index, regions=regions)
        volume.raise_problems()

    return Scan(volume.files[0], "volume", frames, volume.modality, study, volume)
