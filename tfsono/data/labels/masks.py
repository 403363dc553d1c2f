"""Reading labels that give each frame a mask."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Unpack

from tfsono.data.labels.folders import (
    IMAGE_SUFFIXES,
    files_under,
    in_mask_folder,
    pairing_key,
    split_named_by,
)
from tfsono.data.labels.mask_file import read_mask_and_values
from tfsono.data.labels.mask_values import (
    Choice,
    MaskValue,
    listed_values,
    parse_mask_value,
    several_structures,
)
from tfsono.data.labels.reading import Entry, Reading, ReadOptions
from tfsono.data.labels.records import MaskedFrame
from tfsono.data.readers import image_size
from tfsono.errors import InputError
from tfsono.files import PathLike

_NEARLY_WHITE = 240


def read_masks(
    path: PathLike, *, mask_value: MaskValue = None, **options: Unpack[ReadOptions]
) -> list[MaskedFrame]:
    """Read and check mask labels.

    Args:
        path: A CSV with `image` and `mask` columns; or a folder with `images` and `masks` folders, whose
            files have the same names. A mask's name may end in `_mask`.
        mask_value: Where masks hold several structures, the value to take; or a list, or "all", to merge.
        options: `split`, `images`, `columns`, `details` and `patient_pattern`; see `ReadOptions`.

    Raises:
        InputError: It lists every bad label, by file and entry.
    """
    reading = Reading(path, **options)
    pairs: list[tuple[Entry, Path]] = []
    with reading.problems.at(reading.path):
        pairs = _from_folders(reading) if reading.path.is_dir() else _from_table(reading)
    frames, choices = [], MaskChoices(reading, mask_value)
    for entry, mask in pairs:
        with reading.problems.at(entry.origin):
            record = reading.record(entry)
            if (size := image_size(mask)) != record.size:
                raise InputError(
                    f"the mask is {size[1]}x{size[0]}, but the image {record.size[1]}x{record.size[0]}"
                )
            choice = choices.for_row(record.columns)
            choices.note(choice, read_mask_and_values(mask, choice)[1])
            frames.append(MaskedFrame(**vars(record), mask=mask.absolute(), mask_value=choice))
    choices.check()
    return reading.finish(frames)


class MaskChoices:
    """Which values to take from each mask of a set, and whether the set as a whole bears them out."""

    def __init__(self, reading: Reading, mask_value: MaskValue) -> None:
        self._reading, self._choice = reading, parse_mask_value(mask_value)
        self._found: defaultdict[Choice, set[int]] = defaultdict(set)

    def for_row(self, cells: Mapping[str, str]) -> Choice:
        own = parse_mask_value(self._reading.value(cells, "mask_value"))
        if own and self._choice and own != self._choice:
            raise InputError("its mask_value differs from the one given as an argument")
        return own or self._choice

    def note(self, choice: Choice, values: set[int]) -> None:
        self._found[choice] |= values

    def check(self) -> None:
        """Masks of one structure each may still differ in which. Tools write a lone one as 1, or as white."""
        for choice, values in self._found.items():
            if choice is None and len(values) > 1 and any(1 < value < _NEARLY_WHITE for value in values):
                self._reading.problems.add(self._reading.path, several_structures("the masks hold", values))
            if isinstance(choice, tuple) and not values & set(choice):
                held = listed_values(values) or "none"
                cause = f"no mask has the value {listed_values(choice)}; they have {held}"
                self._reading.problems.add(self._reading.path, cause)


def _from_table(reading: Reading) -> list[tuple[Entry, Path]]:
    pairs = []
    for origin, cells in reading.rows(reading.path, "mask"):
        with reading.problems.at(origin):
            mask = reading.locate(reading.text(cells, "mask"), reading.path, mask=True)
            pairs.append((Entry(origin, reading.path, reading.text(cells, "image"), cells), mask))
    return pairs


def _from_folders(reading: Reading) -> list[tuple[Entry, Path]]:
    root, image_root = reading.path, reading.images or reading.path
    mask_files = [path for path in files_under(root, IMAGE_SUFFIXES) if in_mask_folder(path, root)]
    if not mask_files:
        raise InputError("needs a masks folder beside its images folder")
    masks: dict[tuple[str, ...], Path] = {}
    for mask in mask_files:
        *folders, stem = pairing_key(mask, root)
        if masks.setdefault((*folders, re.sub(r"[_ -]mask$", "", stem)), mask) != mask:
            reading.problems.add(mask, "is a second mask for its image")
    pairs = []
    for image in files_under(image_root, IMAGE_SUFFIXES):
        if in_mask_folder(image, image_root):
            continue
        key = pairing_key(image, image_root)
        if key not in masks:
            reading.problems.add(image, "has no mask of its own; for an empty one, save a black image")
            continue
        entry = Entry(str(image), image, image)
        reading.merge_value(entry, "split", split_named_by(key[:-1]))
        pairs.append((entry, masks.pop(key)))
    for mask in masks.values():
        reading.problems.add(mask, "has no image of the same name")
    return pairs
