"""Reading labels of MR slices: masks, a radiologist's grades, or both."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Unpack

import numpy as np

from tfsono.anatomy import SLICE_LABELS
from tfsono.data.labels.fields import parse_number, parse_split, squeeze
from tfsono.data.labels.mask_file import read_mask_and_values
from tfsono.data.labels.mask_values import Choice, MaskValue, select_structure
from tfsono.data.labels.masks import MaskChoices
from tfsono.data.labels.reading import Reading, ReadOptions
from tfsono.data.labels.records import Record
from tfsono.data.readers import Volume, image_size
from tfsono.data.readers.axial import axial_mr_volume
from tfsono.data.readers.sources import open_scan
from tfsono.errors import InputError
from tfsono.files import PathLike

_USUAL_FIELD_MM = 400.0
_GRADES = {"diagnostic": 0, "d": 0, "nondiagnostic": 1, "nd": 1}


@dataclass(frozen=True, eq=False)
class LabelledSlice(Record):
    """One slice of the scan `image`, in the standard view.

    Attributes:
        index: Its place along the stack, as `tfsono assess liver` counts.
        pixels: float32, in the scan's own intensities.
        spacing_mm: Between rows and between columns, if the scan says.
        mask: bool, if the labels give one.
        label: "diagnostic" or "non-diagnostic", if the labels say.
    """

    index: int
    pixels: np.ndarray = field(repr=False)
    spacing_mm: tuple[float, float] | None
    mask: np.ndarray | None = field(repr=False)
    label: str | None

    @property
    def likely_spacing_mm(self) -> tuple[float, float]:
        """The spacing; where the scan states none, that of a usual field of view."""
        return self.spacing_mm or (_USUAL_FIELD_MM / max(self.size),) * 2


def read_slices(
    path: PathLike, *, mask_value: MaskValue = None, **options: Unpack[ReadOptions]
) -> list[LabelledSlice]:
    """Read and check a CSV whose `image` is a NIfTI file, a folder of one DICOM series, or one slice.

    It has a `mask` column, a `label` column (diagnostic or non-diagnostic; D or ND), or both. A row stands
    for every slice of its scan, unless a `slice` column names one, counted from 0 at the feet. Where masks
    hold several organs, `mask_value` or a column of that name says which to take.

    Raises:
        InputError: It lists every bad label, by file and line.
    """
    reading = Reading(path, **options)
    load, choices = cache(_read_scan), MaskChoices(reading, mask_value)
    load_masks = cache(_read_masks)
    slices: dict[tuple[Path, int], LabelledSlice] = {}
    with reading.problems.at(reading.path):
        if reading.path.is_dir():
            raise InputError("is a folder; give a CSV with an image column, and a mask or label column")
        for origin, cells in reading.rows(reading.path):
            with reading.problems.at(origin):
                image = _locate(reading, reading.text(cells, "image"))
                volume, mask_name = load(image), reading.text(cells, "mask")
                masks = None
                if mask_name:
                    choice = choices.for_row(cells)
                    masks, values = load_masks(_locate(reading, mask_name, mask=True), volume, choice)
                    choices.note(choice, values)
                label, split = _grade(reading.value(cells, "label")), reading.value(cells, "split")
                if masks is None and label is None:
                    raise InputError("has neither a mask nor a label")
                for index in _indices(cells.get("slice", ""), len(volume.voxels)):
                    if (image, index) in slices:
                        raise InputError(f"its slice is already labelled ({slices[image, index].origin})")
                    slices[image, index] = LabelledSlice(
                        image,
                        volume.voxels.shape[1:],
                        index,
                        volume.voxels[index],
                        volume.pixel_spacing_mm,
                        None if masks is None else masks[index],
                        label,
                        patient=reading.value(cells, "patient"),
                        split=parse_split(split) if split else None,
                        columns=cells,
                        origin=origin,
                    )
    choices.check()
    return reading.finish(list(slices.values()))


def neighbours(slices: Sequence[LabelledSlice]) -> dict[LabelledSlice, tuple[np.ndarray, np.ndarray]]:
    """The pixels below and above each slice; where `slices` lacks one of them, the slice's own.

    They are counted from the slice's darkest level, which the simulations take for no signal.
    """
    stacks = {(one.image, one.index): one.pixels for one in slices}

    def beside(one: LabelledSlice, step: int) -> np.ndarray:
        return stacks.get((one.image, one.index + step), one.pixels) - one.pixels.min()

    return {one: (beside(one, -1), beside(one, 1)) for one in slices}


def _locate(reading: Reading, name: str, mask: bool = False) -> Path:
    beside = ((None if mask else reading.images) or reading.folder) / name
    return (beside if name and beside.exists() else reading.locate(name, reading.path, mask=mask)).resolve()


def _read_scan(path: Path) -> Volume:
    volume = axial_mr_volume(open_scan(path))
    volume.raise_problems()
    return volume


def _read_masks(path: Path, scan: Volume, choice: Choice) -> tuple[np.ndarray, set[int]]:
    volume = open_scan(path).volume
    shape = (1, *image_size(path)) if volume is None else volume.voxels.shape
    if shape != scan.voxels.shape:
        raise InputError(f"the mask has shape {shape}, but the scan {scan.voxels.shape}")
    if volume is None:
        mask, values = read_mask_and_values(path, choice)
        return mask[None], values
    if not volume.lies_on(scan):
        raise InputError(
            "the mask's and the scan's affines differ, so the mask may be turned or shifted; save it with "
            "the scan's affine, or resample it to the scan's grid"
        )
    return select_structure(volume.voxels, choice)


def _grade(text: str | None) -> str | None:
    if text is not None and squeeze(text) not in _GRADES:
        raise InputError(f"the label must be {' or '.join(SLICE_LABELS)} (D or ND)")
    return None if text is None else SLICE_LABELS[_GRADES[squeeze(text)]]


def _indices(text: str, count: int) -> range:
    if not text:
        return range(count)
    number = parse_number(text, "the slice")
    if number not in range(count):
        raise InputError(f"the slice must be a whole number from 0 to {count - 1}")
    return range(int(number), int(number) + 1)
