"""From paths, folders and arrays to scans. Each format's library is loaded when its first file turns up."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from tfsono.data.readers.arrays import open_array
from tfsono.data.readers.faults import NoImageError
from tfsono.data.readers.folders import files_in, was_meant_as_scan
from tfsono.data.readers.formats import format_of, leading_bytes
from tfsono.data.readers.images import open_image, upright_size
from tfsono.data.readers.pixels import grey_of
from tfsono.data.readers.scan import Failure, Scan, scan_of_volume
from tfsono.data.readers.volume import Volume
from tfsono.errors import InputError
from tfsono.files import PathLike

if TYPE_CHECKING:
    from tfsono.data.readers.stacks import Slice

Source = PathLike | np.ndarray | Image.Image | Iterable[Any]


@dataclass(frozen=True, eq=False, slots=True)
class Input:
    """A file or an array that is waiting to be opened."""

    name: str
    array: np.ndarray | None = None
    folder: str | None = None  # the folder that was given, if the file was found in one


def list_inputs(source: Source) -> list[Input | Failure]:
    """Expand a path, a folder, an array or a list of these. No file is opened."""
    is_one = is_one_source(source)
    if not is_one and not isinstance(source, Iterable):
        raise InputError(f"expected a path, an array or a list of these, not {type(source).__name__}")
    inputs: list[Input | Failure] = []
    for place, item in enumerate([source] if is_one else source):  # type: ignore[arg-type]
        if _is_picture(item):
            array = grey_of(item) if isinstance(item, Image.Image) else np.asarray(item)
            inputs.append(Input(f"<array {place}>", array))
        elif not isinstance(item, str | os.PathLike):
            raise InputError(f"item {place}: expected a path or an array, not {type(item).__name__}")
        elif os.path.isdir(path := os.fspath(item)):  # noqa: PTH112 (Path would take "" for ".")
            found = [Input(file, folder=path) if isinstance(file, str) else file for file in files_in(path)]
            inputs += found or [_no_scans(path)]
        else:
            inputs.append(Input(path))
    return inputs


def is_one_source(source: Source) -> bool:
    """Whether `source` is one path or one array, not a list of them."""
    return isinstance(source, str | os.PathLike) or _is_picture(source)


def _is_picture(item: object) -> bool:
    """Arrays, tensors and Pillow images are; an array or a table column of paths is not."""
    is_array = hasattr(item, "__array__") and np.asarray(item).dtype.kind not in "OU"
    return is_array or isinstance(item, Image.Image)


def _no_scans(folder: str) -> Failure:
    return Failure(folder, f"{folder}: no scans in this folder")


def open_scans(source: Source) -> Iterator[Scan | Failure]:
    """The scans in a path, a folder, an array or a list of these; a Failure for each that will not open."""
    return open_inputs(list_inputs(source))


def open_inputs(inputs: Iterable[Input | Failure]) -> Iterator[Scan | Failure]:
    """Open inputs in order. MR and CT series come last, since their slices may lie anywhere."""
    series: dict[Hashable, dict[tuple[str, int], Slice]] = defaultdict(dict)
    folder_has_scans: dict[str | None, bool] = {}
    for item in inputs:
        if isinstance(item, Failure):
            yield item
            continue
        opened: Scan | Failure | list[Slice]
        try:
            opened = _open(item)
        except InputError as error:
            if isinstance(error, NoImageError) and item.folder is not None:
                folder_has_scans.setdefault(item.folder, False)
                continue
            opened = Failure(item.name, str(error))
        folder_has_scans[item.folder] = True
        if isinstance(opened, list):
            for one in opened:
                series[one.series][one.file, one.frame] = one
        else:
            yield opened
    for slices in series.values():
        from tfsono.data.readers.series import open_series

        yield from open_series(slices.values())
    yield from (_no_scans(folder) for folder, found in folder_has_scans.items() if folder and not found)


def _open(item: Input) -> "Scan | list[Slice]":
    file = item.name
    if item.array is not None:
        return open_array(item.array, file)
    start = leading_bytes(file)
    match format_of(start):
        case "image":
            return open_image(file)
        case "dicom":
            from tfsono.data.readers import dicom, dicom_file, stacks

            opened = dicom_file.DicomFile(file)
            return stacks.slices_in(opened) if stacks.holds_slices(opened) else dicom.open_dicom(opened)
        case "nifti1" | "nifti2" as name:
            from tfsono.data.readers.nifti import read_nifti

            return scan_of_volume(read_nifti(file, version=int(name[-1])))
        case str(container_format):
            from tfsono.data.readers.video import open_video

            return open_video(file, container_format)
    cause = "not a PNG, JPEG, BMP, TIFF, DICOM, NIfTI, MP4 or AVI file" if start else "the file is empty"
    raise (InputError if was_meant_as_scan(file, start) else NoImageError)(f"{file}: {cause}")


def open_scan(path: PathLike) -> Scan:
    """The one scan in a file, or in a folder that holds one series."""
    scans = []
    for scan in open_scans(path):
        if isinstance(scan, Failure):
            raise InputError(scan.error)
        scans.append(scan)
        if len(scans) > 1:
            raise InputError(f"{path}: holds more than one scan")
    return scans[0]


def read_image(path: PathLike) -> np.ndarray:
    """A single still, from an image or DICOM file, as upright uint8 grey (height, width)."""
    frames = open_scan(path).frames()
    first = next(frames)
    if next(frames, None) is not None:
        raise InputError(f"{path}: holds several frames, where one picture is needed")
    return first.pixels


def image_size(path: PathLike) -> tuple[int, int]:
    """The (height, width) that `read_image` gives; for an image file, from the header alone."""
    file = os.fspath(path)
    if format_of(leading_bytes(file)) == "image":
        return upright_size(file)
    height, width = read_image(file).shape
    return height, width


def read_volume(path: PathLike) -> Volume:
    """A NIfTI file, or a DICOM file or folder of one MR or CT series. Gaps and duplicates are errors."""
    volume = open_scan(path).volume
    if volume is None:
        raise InputError(f"{path}: not a NIfTI volume, nor an MR or CT series")
    volume.raise_problems()
    return volume
