"""YOLO text files: one for each image, with `class x_centre y_centre width height` as shares of its sides."""

import logging
from pathlib import Path

import yaml

from tfsono.data.labels.documents import read_lines, read_text
from tfsono.data.labels.fields import as_text, parse_number
from tfsono.data.labels.folders import (
    IMAGE_SUFFIXES,
    files_under,
    normalised,
    pairing_key,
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
from tfsono.errors import InputError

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
        names = _read_names(names_file)
    except InputError as error:
        raise InputError(error if names_file == reading.path else f"{names_file.name}: {error}") from None
    folder = normalised(reading.folder)
    root = set_root(folder)
    image_root = reading.images or root
    # Images in a folder of their own mirror the given folder; otherwise they mirror the whole set.
    label_root = folder if reading.images else root
    label_files = {pairing_key(file, label_root): file for file in files_under(folder, (".txt",))}
    scope = pairing_key(folder / "_", label_root)[:-1]
    entries, paired = [], set()
    empty = 0
    for image in files_under(image_root, IMAGE_SUFFIXES):
        key = pairing_key(image, image_root)
        if key[: len(scope)] != scope:
            continue
        label_file = label_files.get(key, image)
        entry = BoxEntry(str(label_file), label_file, image, relative=True)
        reading.merge_value(entry, "split", split_named_by(key[:-1]))
        if key in label_files:
            paired.add(key)
            entry.shapes = _read_shapes(reading, label_file, names)
            empty += not entry.shapes
        entries.append(entry)
    if not paired:
        raise InputError(f"no .txt label file has an image of the same name under {image_root}")
    for key, file in label_files.items():
        if key not in paired and _is_label_file(file):
            reading.problems.add(file, f"has no image of the same name under {image_root}")
    if missing := len(entries) - len(paired):
        logger.warning(
            "%s: taken as having no boxes: %d missing label files, %d empty", reading.path, missing, empty
        )
    elif empty:
        logger.info("%s: taken as having no boxes: 0 missing label files, %d empty", reading.path, empty)
    return BoxLabels(entries, list(names.values()))


def _is_label_file(file: Path) -> bool:
    other_uses = file.stem.lower().startswith(("classes", "readme", "licen", "trainval", "notes"))
    return not other_uses and not split_named_by([file.stem])


def _read_names(path: Path) -> dict[str, str]:
    """Each class's name by its number."""
    if path.suffix.lower() not in YAML_SUFFIXES:
        names = read_text(path).strip().splitlines()
    else:
        try:
            # The base loader keeps every value as text, so a class called "no" or "on" stays one.
            document = yaml.load(read_text(path), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"is not valid YAML: {error}") from None
        names = document.get("names", []) if isinstance(document, dict) else []
    numbered = names if isinstance(names, dict) else dict(enumerate(names if isinstance(names, list) else []))
    if not numbered or not all(isinstance(name, str) and name.strip() for name in numbered.values()):
        raise InputError("must list the class names, with no blank among them")
    return {str(number): as_text(name) for number, name in numbered.items()}


def _read_shapes(reading: Reading, path: Path, names: dict[str, str]) -> list[Shape]:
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
                shapes.append(Shape(origin, names[as_text(label)], _corners(values)))
    return shapes


def _corners(values: list[float]) -> list[float]:
    if any(value > 1 + MAX_OVERSHOOT_SHARE for value in values):
        raise InputError("has a value above 1: YOLO gives shares of the image's sides, not pixels")
    if len(values) in (4, 5):  # The fifth is a confidence.
        x, y, width, height = values[:4]
        return around_centre(x, y, width / 2, height / 2)
    if len(values) < 6 or len(values) % 2:
        raise InputError(
            "must be a class and x_centre y_centre width height, or a class and an outline's x y pairs"
        )
    return around_points(list(zip(values[::2], values[1::2], strict=True)))
