"""MR and CT slices, from one file or many, grouped into series and stacked by position."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset

from tfsono.data.readers.acquisition import read_acquisition
from tfsono.data.readers.dicom import numbers, positive_pair
from tfsono.data.readers.dicom_file import DicomFile, reading_dicom
from tfsono.data.readers.scan import Failure, Scan, scan_of_volume
from tfsono.data.readers.volume import Volume, check_volume_size, placed_volume, unplaced_volume
from tfsono.errors import InputError

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
SAME_POSITION_MM = 0.01
UNEVEN_STEP_SHARE = 0.1


@dataclass(frozen=True)
class Slice:
    """What stacking needs from a header. The header itself is let go: an export can hold thousands."""

    file: str
    frame: int
    series: Hashable
    study: bytes | None
    modality: str | None
    shape: tuple[int, int]
    instance: float
    position_mm: list[float]
    directions: list[float]  # along a row, then down a column
    spacing_mm: tuple[float, float] | None
    slope: float
    intercept: float

    @property
    def is_placed(self) -> bool:
        if len(self.position_mm) != 3 or len(self.directions) != 6 or self.spacing_mm is None:
            return False
        return bool(abs(np.linalg.norm(self.normal) - 1) < 0.01)

    @property
    def normal(self) -> np.ndarray:
        return np.cross(self.directions[:3], self.directions[3:])


def holds_slices(dicom: DicomFile) -> bool:
    with reading_dicom(dicom.file):
        return dicom.modality in ("MR", "CT") and dicom.header.PhotometricInterpretation.startswith("MONO")


def slices_in(dicom: DicomFile) -> list[Slice]:
    with reading_dicom(dicom.file):
        check_volume_size(dicom.file, dicom.frame_count, dicom.header.Rows, dicom.header.Columns)
        return [_slice(dicom, frame) for frame in range(dicom.frame_count)]


def _slice(dicom: DicomFile, frame: int) -> Slice:
    header = dicom.header

    def value(group: str, keyword: str) -> list[float]:
        return numbers(_frame_attribute(header, frame, group, keyword))

    shape = (header.Rows, header.Columns)
    directions = value("PlaneOrientationSequence", "ImageOrientationPatient")
    spacing_mm = positive_pair(value("PixelMeasuresSequence", "PixelSpacing"))
    is_classic_stack = dicom.frame_count > 1 and "PerFrameFunctionalGroupsSequence" not in header
    # One series can hold several stacks: a localiser's planes, two echoes, the phases of a dynamic study.
    stack = (
        shape,
        tuple(round(number, 2) for number in (*directions, *(spacing_mm or ()))),
        tuple(numbers(header.get("EchoNumbers")) or value("MREchoSequence", "EffectiveEchoTime")),
        tuple(
            numbers(header.get("TemporalPositionIdentifier"))
            or value("FrameContentSequence", "TemporalPositionIndex")
        ),
    )
    return Slice(
        file=dicom.file,
        frame=frame,
        series=(dicom.digest("SeriesInstanceUID") or Path(dicom.file).parent, stack),
        study=dicom.digest("StudyInstanceUID"),
        modality=dicom.modality,
        shape=shape,
        instance=(numbers(header.get("InstanceNumber")) or [0])[0],
        position_mm=[] if is_classic_stack else value("PlanePositionSequence", "ImagePositionPatient"),
        directions=directions,
        spacing_mm=spacing_mm,
        slope=(value("PixelValueTransformationSequence", "RescaleSlope") or [1])[0],
        intercept=(value("PixelValueTransformationSequence", "RescaleIntercept") or [0])[0],
    )


def _frame_attribute(header: Dataset, frame: int, group: str, keyword: str) -> Any:
    """An enhanced file keeps geometry in functional groups, for each frame or shared."""
    per_frame = header.get("PerFrameFunctionalGroupsSequence") or []
    for groups in (*per_frame[frame : frame + 1], *(header.get("SharedFunctionalGroupsSequence") or [])):
        if groups.get(group):
            return groups.get(group)[0].get(keyword)
    return header.get(keyword)


def open_series(slices: Sequence[Slice]) -> list[Scan | Failure]:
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
                    voxels[place] = stored
                    if colour_space == "MONOCHROME1":
                        voxels[place] = 2**dicom.header.BitsStored - 1 - voxels[place]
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
