"""MR and CT slices, from one file or many, stacked by position."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from tfsono.data.readers.acquisition import read_acquisition
from tfsono.data.readers.dicom_file import DicomFile, reading_dicom
from tfsono.data.readers.scan import Failure, Scan, scan_of_volume
from tfsono.data.readers.stacks import SAME_POSITION_MM, Slice, stacks_of
from tfsono.data.readers.volume import Volume, check_volume_size, placed_volume, unplaced_volume
from tfsono.errors import InputError

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
UNEVEN_STEP_SHARE = 0.1


def open_series(slices: Iterable[Slice]) -> Iterator[Scan | Failure]:
    """A scan for each stack in the series, each decoded only when its turn comes."""
    for stack in stacks_of(slices):
        yield from _open_stack(stack)


def _open_stack(slices: Sequence[Slice]) -> list[Scan | Failure]:
    """A failure for each damaged file, and a scan of the slices that are whole."""
    first = slices[0]
    try:
        check_volume_size(first.file, len(slices), *first.shape)
    except InputError as error:
        return [Failure(first.file, str(error))]
    is_placed = all(one.is_placed for one in slices)
    slices = sorted(
        slices, key=lambda one: (first.normal @ one.position_mm if is_placed else 0, one.instance)
    )
    voxels, whole, failures = _decode(slices)
    if not whole:
        return [*failures]
    volume = _stack(voxels.T, whole) if is_placed else _stack_unplaced(voxels.T, whole)
    scan = scan_of_volume(replace(volume, modality=first.modality), first.study)
    return [*failures, replace(scan, acquisition=partial(read_acquisition, scan.file))]


def _decode(slices: Sequence[Slice]) -> tuple[np.ndarray, list[Slice], list[Failure]]:
    places = {(one.file, one.frame): place for place, one in enumerate(slices)}
    voxels = np.zeros((len(slices), *slices[0].shape), np.float32)
    decoded, failures = [], []
    for file in dict.fromkeys(one.file for one in slices):
        try:
            dicom = DicomFile(file)
            for frame, (stored, colour_space) in enumerate(dicom.stored_frames()):
                if (place := places.get((file, frame))) is None:
                    continue
                with reading_dicom(file):
                    voxels[place] = np.nan_to_num(stored, posinf=0, neginf=0)
                    if colour_space == "MONOCHROME1":
                        white = 0 if stored.dtype.kind == "f" else 2**dicom.header.BitsStored - 1
                        voxels[place] = white - voxels[place]
                voxels[place] = voxels[place] * slices[place].slope + slices[place].intercept
                decoded.append(place)
        except InputError as error:
            failures.append(Failure(file, str(error)))
    decoded.sort()
    return voxels[decoded], [slices[place] for place in decoded], failures


def _stack_unplaced(grid: np.ndarray, slices: Sequence[Slice]) -> Volume:
    problems = (
        ("positions are missing, so slices are in the order of their numbers",) if len(slices) > 1 else ()
    )
    volume = unplaced_volume(grid, [one.file for one in slices])
    return replace(volume, pixel_spacing_mm=slices[0].spacing_mm, problems=problems)


def _stack(grid: np.ndarray, slices: Sequence[Slice]) -> Volume:
    first = slices[0]
    assert first.spacing_mm is not None
    positions_mm = np.array([one.position_mm for one in slices])
    steps_mm = np.diff(positions_mm @ first.normal)
    advances_mm = steps_mm[steps_mm > SAME_POSITION_MM]
    problems = []
    if len(advances_mm) < len(steps_mm):
        problems.append(f"{len(steps_mm) - len(advances_mm)} of the slices repeat another's position")
    if len(advances_mm) and np.ptp(advances_mm) > UNEVEN_STEP_SHARE * advances_mm.min():
        problems.append(
            f"there are gaps: slices are {advances_mm.min():.1f} to {advances_mm.max():.1f} mm apart"
        )

    is_regular = len(slices) > 1 and not problems
    affine = np.eye(4)
    affine[:3, 0] = np.multiply(first.directions[:3], first.spacing_mm[1])
    affine[:3, 1] = np.multiply(first.directions[3:], first.spacing_mm[0])
    affine[:3, 2] = (positions_mm[-1] - positions_mm[0]) / len(steps_mm) if is_regular else first.normal
    affine[:3, 3] = positions_mm[0]
    volume = placed_volume(grid, LPS_TO_RAS @ affine, 2, [one.file for one in slices])
    if is_regular:
        return volume
    # No affine describes an uneven stack. A lone slice's is true in its plane.
    return replace(
        volume, slice_spacing_mm=None, affine=None if problems else volume.affine, problems=tuple(problems)
    )
