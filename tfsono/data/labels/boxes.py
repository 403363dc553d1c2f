"""Reading box labels in any supported format."""

from pathlib import Path
from typing import Unpack

import numpy as np

from tfsono.data.labels.box_table import read_box_table
from tfsono.data.labels.classes import spellings
from tfsono.data.labels.coco import read_coco
from tfsono.data.labels.cvat import read_cvat
from tfsono.data.labels.documents import read_json, read_lines, read_xml
from tfsono.data.labels.fields import as_name, parse_yes_no
from tfsono.data.labels.folders import (
    files_under,
    folder_names,
    normalised,
    set_root,
    split_in_file_name,
    split_named_by,
)
from tfsono.data.labels.labelme import read_labelme
from tfsono.data.labels.planes import parse_plane
from tfsono.data.labels.reading import Reading, ReadOptions
from tfsono.data.labels.records import LabelledFrame
from tfsono.data.labels.shapes import BoxEntry, BoxLabels, check_size, checked_box
from tfsono.data.labels.table import TABLE_SUFFIXES
from tfsono.data.labels.voc import read_voc
from tfsono.data.labels.yolo import find_names_file, read_yolo
from tfsono.errors import InputError
from tfsono.files import PathLike

MAX_BOXES_PER_FRAME = 1000
_FORMATS = (
    "COCO or LabelMe JSON, Pascal VOC or CVAT XML, a CSV of boxes, or YOLO with classes.txt or data.yaml"
)


def read_boxes(path: PathLike, **options: Unpack[ReadOptions]) -> list[LabelledFrame]:
    """Read and check box labels. The format is told from the content.

    Args:
        path: A COCO, CVAT or CSV file; or a folder of Pascal VOC, LabelMe or YOLO files.
        options: `split`, `images`, `columns`, `details` and `patient_pattern`; see `ReadOptions`.

    Raises:
        InputError: It lists every bad label, by file and entry.
    """
    reading = Reading(path, **options)
    labels = BoxLabels([])
    with reading.problems.at(reading.path):
        labels = _read_any(reading)
    used = dict.fromkeys(as_name(shape.name) for entry in labels.entries for shape in entry.shapes)
    names = spellings(used, map(as_name, labels.declared_classes))
    frames = []
    for entry in labels.entries:
        with reading.problems.at(entry.origin):
            frames.append(_checked_frame(reading, entry, names))
    return reading.finish(frames)


def _read_any(reading: Reading) -> BoxLabels:
    path = reading.path
    names_file = find_names_file(path)
    if path.is_file() and not names_file:
        labels = _read_file(reading, path)
        if labels is None:
            raise InputError(f"is not {_FORMATS}")
        return labels
    labels = _read_folder(reading) if path.is_dir() else BoxLabels([])
    if not labels.entries:
        if not names_file:
            raise InputError(f"holds no {_FORMATS}")
        labels = read_yolo(reading, names_file)
    if not labels.states_splits:
        _add_layout_splits(reading, labels.entries)
    return labels


def _read_file(reading: Reading, path: Path) -> BoxLabels | None:
    """The file's labels; None if it is of no known format."""
    suffix = path.suffix.lower()
    if suffix in TABLE_SUFFIXES:
        return read_box_table(reading, path)
    if suffix == ".json" and isinstance(document := read_json(path), dict):
        if "shapes" in document:
            return read_labelme(reading, path, document)
        if "images" in document:
            return read_coco(reading, path, document)
    if suffix == ".xml" and (root := read_xml(path)).tag in ("annotation", "annotations"):
        return (read_voc if root.tag == "annotation" else read_cvat)(reading, path, root)
    return None


def _read_folder(reading: Reading) -> BoxLabels:
    entries: list[BoxEntry] = []
    declared: list[str] = []
    for path in files_under(reading.path, (".json", ".xml")):
        with reading.problems.at(path):
            if labels := _read_file(reading, path):
                if len(labels.entries) > 1:  # A one-frame file is named after its image, not its split.
                    for entry in labels.entries:
                        reading.merge_value(entry, "split", split_in_file_name(path))
                entries += labels.entries
                declared += labels.declared_classes
    return BoxLabels(entries, declared)


def _add_layout_splits(reading: Reading, entries: list[BoxEntry]) -> None:
    """Take splits from folders such as `val/`, or else from lists of images such as `val.txt`."""
    root = set_root(reading.folder)
    listed: dict[str, set[str]] = {}
    for path in sorted([*root.glob("*.txt"), *root.glob("ImageSets/Main/*.txt")]):
        word = path.stem.removeprefix("autosplit_")
        if word.isalpha() and (split := split_named_by([word])):
            with reading.problems.at(path):
                for _, line in read_lines(path):
                    listed.setdefault(Path(line.replace("\\", "/")).name.casefold(), set()).add(split)
    for entry in entries:
        path = normalised(entry.label_file)
        by_folder = split_named_by(folder_names(path, root)) if path.is_relative_to(root) else None
        name = Path(entry.image)
        by_list = listed.get(name.name.casefold()) or listed.get(name.stem.casefold(), set())
        with reading.problems.at(entry.origin):
            if not by_folder and len(by_list) > 1:
                raise InputError(f"its image is listed under both {' and '.join(sorted(by_list))}")
            reading.merge_value(entry, "split", by_folder or min(by_list, default=None))


def _checked_frame(reading: Reading, entry: BoxEntry, names: dict[str, str]) -> LabelledFrame:
    if len(entry.shapes) > MAX_BOXES_PER_FRAME:
        raise InputError(f"has {len(entry.shapes)} boxes; the limit for a frame is {MAX_BOXES_PER_FRAME}")
    record = reading.record(entry)
    check_size(entry, record.size)
    boxes, shapes = [], []
    for shape in entry.shapes:
        with reading.problems.at(shape.origin):
            boxes.append(checked_box(shape, record.size, entry.relative))
            shapes.append(shape)
    plane, passed = reading.value(entry.fields, "plane"), reading.value(entry.fields, "passed")
    return LabelledFrame(
        **vars(record),
        boxes=np.array(boxes),
        names=tuple(names[as_name(shape.name).casefold()] for shape in shapes),
        crowd=tuple(shape.crowd for shape in shapes),
        plane=parse_plane(plane) if plane else None,
        passed=parse_yes_no(passed, "the verdict") if passed else None,
        declared_classes=tuple(names.values()),
    )
