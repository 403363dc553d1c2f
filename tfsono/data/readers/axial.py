"""Any scan as a stack of axial MR slices, unless its header shows that it is something else."""

import numpy as np

from tfsono.data.readers.scan import Scan
from tfsono.data.readers.volume import Volume
from tfsono.errors import InputError


def axial_mr_obstacle(scan: Scan) -> str | None:
    """What the header says against it, if anything."""
    if scan.modality not in (None, "MR"):
        return f"its modality is {scan.modality}; the liver models need MR"
    if scan.volume and scan.volume.orientation not in (None, "axial"):
        return f"its slices are {scan.volume.orientation}; the liver models need axial ones"
    return None


def axial_mr_volume(scan: Scan) -> Volume:
    """The scan's volume; for pictures, which have no header, a stack of them as they are."""
    if obstacle := axial_mr_obstacle(scan):
        raise InputError(f"{scan.file}: {obstacle}")
    if scan.volume:
        return scan.volume
    frames = list(scan.frames())
    if len({frame.pixels.shape for frame in frames}) != 1:
        raise InputError(f"{scan.file}: its frames differ in size, so they are no stack of slices")
    return Volume(np.array([frame.pixels for frame in frames], np.float32), (scan.file,) * len(frames))
