"""A frame, with the part of it that is the scan."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from tfsono.data.lettering import without_lettering
from tfsono.data.panels import find_sectors
from tfsono.data.readers import Frame, Scan
from tfsono.data.sector import Sector
from tfsono.errors import InputError


@dataclass(frozen=True, eq=False)
class View:
    """What an assessor is given: one scan on a screen. A volume's slice has no sector, and is used whole."""

    scan: Scan
    frame: Frame
    sector: Sector | None
    panel: int | None = None  # on a split screen, from 0 at the left

    @classmethod
    def all_in(cls, scan: Scan, frame: Frame) -> list["View"]:
        """One view of an ordinary frame, and one for each panel of a split screen."""
        if scan.kind == "volume" or scan.modality in ("MR", "CT"):
            return [cls(scan, frame, None)]
        sectors = find_sectors(frame.pixels, [region.box for region in frame.tissue_regions])
        if len(sectors) == 1:
            return [cls(scan, frame, sectors[0])]
        return [cls(scan, frame, sector, panel) for panel, sector in enumerate(sectors)]

    @property
    def pixels(self) -> np.ndarray:
        """What the model should see: the frame without the screen around the scan."""
        return self.sector.crop(self.frame.pixels) if self.sector else self.frame.pixels

    @property
    def uncropped_pixels(self) -> np.ndarray:
        """For a model that finds the sector itself: the whole frame, unless it holds other scans too."""
        return self.frame.pixels if self.panel is None else self.pixels

    @property
    def origin(self) -> tuple[int, int]:
        """The (x, y) in the frame of the top left corner of `pixels` and `picture`."""
        return self.sector.box[:2] if self.sector else (0, 0)

    def picture(self) -> np.ndarray:
        """What may be shown or saved: `pixels`, black outside the scan and over any lettering."""
        return self.sector.cut_out(self.frame.pixels) if self.sector else self.isolated()

    def isolated(self) -> np.ndarray:
        """`picture` in its place in a black frame."""
        return self.sector.isolate(self.frame.pixels) if self.sector else without_lettering(self.frame.pixels)

    def reader(self) -> Callable[[], "View"]:
        """A function that reads this view again, and holds none of its pixels."""
        scan, file, index, sector = self.scan, self.frame.file, self.frame.index, self.sector
        panel, checksum = self.panel, zlib.crc32(self.frame.pixels.tobytes())

        def read_again() -> View:
            frame = next(islice(scan.frames(), index, None), None)
            if frame is None or zlib.crc32(frame.pixels.tobytes()) != checksum:
                raise InputError(f"{file}: has changed since it was assessed")
            return View(scan, frame, sector, panel)

        return read_again
