"""YOLO text files: one for each image, with `class x_centre y_centre width height` as shares of its sides."""

import logging
import math
from pathlib import Path
from typing import Any

import yaml

from tfsono.data.labels.documents import read_lines, read_text
from tfsono.data.labels.fields import as_text, parse_number
from tfsono.data.labels.folders import (
    set_root,
    split_named_by,
)
from tfsono.data.labels.reading import Reading
from tfsono.data.labels.shapes import (
    MAX_OVERSHOOT_SHARE,
    BoxEntry,
    BoxLabels,
    Shape,
    around_centre,
    around_points,
)
from tfsono.data.labels.yolo_sets import members_by_layout, members_by_yaml
from tfsono.errors import InputError, printable

logger = logging.getLogger(__name__)
YAML_SUFFIXES = (".yaml", ".yml")
_NAME_FILES = ("data.yaml", "data.yml", "dataset.yaml", "classes.txt", "obj.names")


def find_names_file(path: Path) -> Path | None:
    """The file of class names that makes this a YOLO set: the path itself, or one in or beside the folder."""
    if path.is_file():
        return path if path.suffix.lower() in YAML_SUFFIXES or path.name.lower() in _NAME_FILES else None
    root = set_root(path)
    places = (path, path / "labels", root.parent if split_named_by([root.name]) else root)
    folders = [folder for folder in places if folder.is_dir()]
    files = [
        file
        for folder in folders
        for name in _NAME_FILES
        for file in folder.iterdir()
        if file.name.lower() == name
    ]
    return files[0] if files else None


def read_yolo(reading: Reading, names_file: Path) -> BoxLabels:
    """Every image of the set. As in YOLO, one with an empty or missing label file is a negative."""
    try:
        document = _read_description(names_file)
        names, keypoint_values = _names(document.get("names")), _keypoint_values(document.get("kpt_shape"))
    except InputError as error:
        raise InputError(error if names_file == reading.path else f"{names_file.name}: {error}") from None
    stated = [] if reading.images else members_by_yaml(reading, names_file, document)
    members = stated or members_by_layout(reading)
    entries = []
    for image, label_file, split in members:
        entry = BoxEntry(str(label_file or image), label_file or image, image, relative=True)
        reading.merge_value(entry, "split", split)
        if label_file:
            entry.shapes = _read_shapes(reading, label_file, names, keypoint_values)
        entries.append(entry)
    missing = sum(not member.label_file for member in members)
    if negatives := sum(not entry.shapes for entry in entries):
        logger.log(
            logging.WARNING if missing else logging.INFO,
            "%s: taken as having no boxes: %d missing label files, %d empty",
            printable(str(reading.path)),
            missing,
            negatives - missing,
        )
    return BoxLabels(entries, list(names.values()), states_splits=bool(stated))


def _read_description(path: Path) -> dict[str, Any]:
    """A data.yaml; or a list of names, as if it were one."""
    if path.suffix.lower() not in YAML_SUFFIXES:
        return {"names": read_text(path).strip().splitlines()}
    try:
        # The base loader keeps every value as text, so a class called "no" or "on" stays one.
        document = yaml.load(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"is not valid YAML: {' '.join(str(error).split())}") from None
    return document if isinstance(document, dict) else {}


def _keypoint_values(shape: Any) -> int:
    """How many values follow the box in a pose set."""
    if shape and not (isinstance(shape, list) and len(shape) == 2):
        raise InputError("kpt_shape must be [keypoints, values for each]")
    return int(math.prod(parse_number(value, "kpt_shape") for value in shape)) if shape else 0


def _names(names: Any) -> dict[str, str]:
    """Each class's name by its number."""
    numbered = names if isinstance(names, dict) else dict(enumerate(names if isinstance(names, list) else []))
    if not numbered or not all(isinstance(name, str) and name.strip() for name in numbered.values()):
        raise InputError("must list the class names, with no blank among them")
    return {str(number): as_text(name) for number, name in numbered.items()}


def _read_shapes(reading: Reading, path: Path, names: dict[str, str], keypoint_values: int) -> list[Shape]:
    shapes = []
    with reading.problems.at(path):
        for number, line in read_lines(path):
            origin = f"{path}: line {number}"
            with reading.problems.at(origin):
                label, *values = (parse_number(value, "a value") for value in line.split())
                if as_text(label) not in names:
                    raise InputError(
                        f"class {label:g} is not among the {len(names)} names, which count from 0"
                    )
                shapes.append(Shape(origin, names[as_text(label)], _corners(values, keypoint_values)))
    return shapes


def _corners(values: list[float], keypoint_values: int) -> list[float]:
    """The box of a line. Keypoints, a confidence and a track id may follow the shape, and are left out."""
    if keypoint_values and len(values) - keypoint_values not in (4, 5, 6) and len(values) != 4:
        raise InputError(f"must be a class, a box and the {keypoint_values} values that kpt_shape states")
    shape = values[:4] if keypoint_values or _has_visibility_flags(values) else _without_extras(values)
    if any(value > 1 + MAX_OVERSHOOT_SHARE for value in shape):
        raise InputError("has a value above 1: YOLO gives shares of the image's sides, not pixels")
    if len(shape) < 4:
        raise InputError(
            "must be a class and x_centre y_centre width height, or a class and an outline's x y pairs"
        )
    if len(shape) == 4:
        x, y, width, height = shape
        return around_centre(x, y, width / 2, height / 2)
    return around_points(list(zip(shape[::2], shape[1::2], strict=True)))


def _has_visibility_flags(values: list[float]) -> bool:
    """Keypoints as (x, y, 0 to 2). An outline has no 2, and an even count."""
    flags = values[6::3]
    is_no_outline = 2 in flags or len(values) % 2 == 1
    return len(values) >= 7 and len(values) % 3 == 1 and set(flags) <= {0, 1, 2} and is_no_outline


def _without_extras(values: list[float]) -> list[float]:
    # An outline may end on the image's edge, at 1; six such values are far likelier a box with track id 1.
    has_track_id = (
        len(values) > 4 and values[-1].is_integer() and values[-1] >= (1 if len(values) == 6 else 2)
    )
    count = len(values) - has_track_id
    return values[: count - count % 2]
