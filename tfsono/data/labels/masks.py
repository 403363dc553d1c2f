"""Reading labels that give each frame a mask."""

import re
from pathlib import Path
from typing import Unpack

import numpy as np

from tfsono.data.labels.folders import (
    IMAGE_SUFFIXES,
    files_under,
    in_mask_folder,
    pairing_key,
    split_named_by,
)
from tfsono.data.labels.reading import Entry, Reading, ReadOptions
from tfsono.data.labels.records import MaskedFrame
from tfsono.data.readers import image_size, read_image
from tfsono.errors import InputError
from tfsono.files import PathLike

_MAX_REGION_LEVELS = 16


def read_masks(path: PathLike, **options: Unpack[ReadOptions]) -> list[MaskedFrame]:
    """Read and check mask labels.

    Args:
        path: A CSV with `image` and `mask` columns; or a folder with `images` and `masks` folders, whose
            files have the same names. A mask's name may end in `_mask`.
        options: `split`, `images`, `columns`, `details` and `patient_pattern`; see `ReadOptions`.

    Raises:
        InputError: It lists every bad label, by file and entry.
    """
    reading = Reading(path, **options)
    pairs: list[tuple[Entry, Path]] = []
    with reading.problems.at(reading.path):
        pairs = _from_folders(reading) if reading.path.is_dir() else _from_table(reading)
    frames = []
    for entry, mask in pairs:
        with reading.problems.at(entry.origin):
            record = reading.record(entry)
            if (size := image_size(mask)) != record.size:
                raise InputError(
                    f"the mask is {size[1]}x{size[0]}, but the image {record.size[1]}x{record.size[0]}"
                )
            frames.append(MaskedFrame(**vars(record), mask=mask.absolute()))
    return reading.finish(frames)


def read_mask(path: PathLike) -> np.ndarray:
    """A mask file as bool (height, width): all but black, or the brighter half where edges are soft."""
    levels = read_image(path)
    lossy = Path(path).suffix.lower() in (".jpg", ".jpeg")
    soft = lossy or np.count_nonzero(np.bincount(levels.ravel())) > _MAX_REGION_LEVELS
    return levels > (levels.max() // 2 if soft else 0)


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
