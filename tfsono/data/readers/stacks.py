"""Dividing the slices of a DICOM series into the stacks that were acquired."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfsono.data.readers.dicom_file import DicomFile, reading_dicom
from tfsono.data.readers.dicom_values import frame_group, numbers, pixel_spacing_mm, rescale
from tfsono.data.readers.volume import check_volume_size

SAME_POSITION_MM = 0.01
SAME_COSINE = 0.01
SAME_SPACING_SHARE = 0.005
WHOLE_STACK_SHARE = 0.75
# What can tell two images of one place apart, as (functional group, attribute), most telling first.
CONTRASTS = (
    ("MRImageFrameTypeSequence", "ImageType"),
    ("MRImageFrameTypeSequence", "FrameType"),
    ("MREchoSequence", "EchoTime"),
    ("MRDiffusionSequence", "DiffusionBValue"),
    ("MRModifierSequence", "SequenceName"),
    ("MRModifierSequence", "InversionTime"),
    ("FrameContentSequence", "StackID"),
    ("FrameContentSequence", "AcquisitionNumber"),
    ("FrameContentSequence", "TriggerTime"),
    ("FrameContentSequence", "AcquisitionTime"),
)


@dataclass(frozen=True, eq=False)
class Slice:
    """What stacking needs from a header. The header itself is let go: an export can hold thousands."""

    file: str
    frame: int
    series: Hashable
    contrast: tuple[int, ...]  # a hash of each of CONTRASTS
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

    def is_parallel_to(self, other: "Slice") -> bool:
        """Whether both have one orientation and pixel spacing. Scanners round these anew for each slice."""
        return (
            len(self.directions) == len(other.directions)
            and np.allclose(self.directions, other.directions, 0, SAME_COSINE)
            and np.allclose(self.spacing_mm or 0, other.spacing_mm or 0, SAME_SPACING_SHARE, 0)
        )


def holds_slices(dicom: DicomFile) -> bool:
    return dicom.modality in ("MR", "CT") and dicom.header.PhotometricInterpretation.startswith("MONO")


def slices_in(dicom: DicomFile) -> list[Slice]:
    with reading_dicom(dicom.file):
        check_volume_size(dicom.file, dicom.frame_count, dicom.header.Rows, dicom.header.Columns)
        return [_slice(dicom, frame) for frame in range(dicom.frame_count)]


def _slice(dicom: DicomFile, frame: int) -> Slice:
    header = dicom.header

    def value(group: str, keyword: str) -> list[float]:
        return numbers(frame_group(header, frame, group).get(keyword))

    shape = (header.Rows, header.Columns)
    is_classic_stack = dicom.frame_count > 1 and "PerFrameFunctionalGroupsSequence" not in header
    echo = numbers(header.get("EchoNumbers")) or value("MREchoSequence", "EffectiveEchoTime")
    phase = numbers(header.get("TemporalPositionIdentifier")) or value(
        "FrameContentSequence", "TemporalPositionIndex"
    )
    slope, intercept = rescale(header, frame)
    return Slice(
        file=dicom.file,
        frame=frame,
        series=(
            dicom.digest("SeriesInstanceUID") or Path(dicom.file).parent,
            shape,
            tuple(echo),
            tuple(phase),
        ),
        contrast=tuple(hash(str(frame_group(header, frame, group).get(name))) for group, name in CONTRASTS),
        study=dicom.digest("StudyInstanceUID"),
        modality=dicom.modality,
        shape=shape,
        instance=(numbers(header.get("InstanceNumber")) or [0])[0],
        position_mm=[] if is_classic_stack else value("PlanePositionSequence", "ImagePositionPatient"),
        directions=value("PlaneOrientationSequence", "ImageOrientationPatient"),
        spacing_mm=pixel_spacing_mm(header, frame),
        slope=slope,
        intercept=intercept,
    )


def stacks_of(series: Iterable[Slice]) -> list[list[Slice]]:
    """One series can hold several: a localiser's planes, Dixon's water and fat, b-values, repeats."""
    planes: list[list[Slice]] = []
    for one in sorted(series, key=lambda one: one.instance):
        plane = next((plane for plane in reversed(planes) if one.is_parallel_to(plane[0])), None)
        if plane is None:
            planes.append(plane := [])
        plane.append(one)
    return [stack for plane in planes for stack in _without_repeats(plane)]


def _without_repeats(slices: list[Slice]) -> list[list[Slice]]:
    """Divide slices that share positions by the first contrast that leaves a whole stack, or by order."""
    if not all(one.is_placed for one in slices):
        return [slices]
    places = _by_position(slices)
    if len(places) == len(slices):
        return [slices]
    for index in range(len(CONTRASTS)):
        groups = defaultdict(list)
        for one in slices:
            groups[one.contrast[index]].append(one)
        # A value that changes from slice to slice, or with each breath hold, marks no stack.
        covered = (len(_by_position(group)) for group in groups.values())
        if len(groups) > 1 and max(covered) > WHOLE_STACK_SHARE * len(places):
            return [stack for group in groups.values() for stack in _without_repeats(group)]
    if len(places) > 1 and len(set(map(len, places))) == 1:
        return [list(repeat) for repeat in zip(*places, strict=True)]
    return [slices]


def _by_position(slices: Sequence[Slice]) -> list[list[Slice]]:
    """The slices at each position along the stack, in the order given."""
    depths_mm = np.array([one.position_mm for one in slices]) @ slices[0].normal
    order = np.argsort(depths_mm)
    starts = np.flatnonzero(np.diff(depths_mm[order]) > SAME_POSITION_MM) + 1
    return [[slices[index] for index in sorted(indices)] for indices in np.split(order, starts)]
