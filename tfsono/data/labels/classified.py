"""Reading labels that give each frame one class."""

from typing import Unpack

from tfsono.data.labels.classes import spellings
from tfsono.data.labels.fields import as_name, is_class_name, parse_yes_no
from tfsono.data.labels.folders import IMAGE_SUFFIXES, files_under, split_named_by
from tfsono.data.labels.reading import Entry, Reading, ReadOptions
from tfsono.data.labels.records import ClassifiedFrame
from tfsono.errors import InputError
from tfsono.files import PathLike


def read_classes(path: PathLike, **options: Unpack[ReadOptions]) -> list[ClassifiedFrame]:
    """Read and check class labels.

    Args:
        path: A CSV with `image` and `label` columns; or a folder with a folder for each class, which may
            lie inside `train`, `val` and `test` folders.
        options: `split`, `images`, `columns`, `details` and `patient_pattern`; see `ReadOptions`.

    Raises:
        InputError: It lists every bad label, by file and entry.
    """
    reading = Reading(path, **options)
    labelled: list[tuple[Entry, str]] = []
    with reading.problems.at(reading.path):
        labelled = _from_folders(reading) if reading.path.is_dir() else _from_table(reading)
    names = spellings(dict.fromkeys(label for _, label in labelled))
    classes = tuple(names.values())
    frames = []
    for entry, label in labelled:
        with reading.problems.at(entry.origin):
            record = reading.record(entry)
            csp = reading.value(record.columns, "csp")
            frames.append(
                ClassifiedFrame(
                    **vars(record),
                    label=names[label.casefold()],
                    csp=parse_yes_no(csp, "csp") if csp else None,
                    declared_classes=classes,
                )
            )
    return reading.finish(frames)


def _from_table(reading: Reading) -> list[tuple[Entry, str]]:
    labelled = []
    for origin, cells in reading.rows(reading.path, "label"):
        # Beside a plane column, "name" is the patient's.
        is_patients = reading.name_of(cells, "label") == "name" and reading.name_of(cells, "plane")
        label = as_name(reading.text(cells, "plane" if is_patients else "label"))
        if not is_class_name(label):
            reading.problems.add(origin, "has no label; give it one, or delete the row")
        else:
            labelled.append((Entry(origin, reading.path, reading.text(cells, "image"), cells), label))
    return labelled


def _from_folders(reading: Reading) -> list[tuple[Entry, str]]:
    labelled = []
    images = {
        image: image.relative_to(reading.path).parts[:-1]
        for image in files_under(reading.path, IMAGE_SUFFIXES)
    }
    only_splits = all(split_named_by(folders[:1]) for folders in images.values())
    for image, folders in images.items():
        # Beside a folder called "invalid", one called "valid" is a class.
        split = split_named_by(folders[:1]) if only_splits or len(folders) > 1 else None
        class_folders = folders[1:] if split else folders
        if not class_folders:
            reading.problems.add(image, "is not in a folder named after its class")
            continue
        entry = Entry(str(image), image, image)
        reading.merge_value(entry, "split", split)
        labelled.append((entry, as_name(class_folders[0])))
    if {label.casefold() for _, label in labelled} == {"images"}:
        raise InputError("has one folder, images, and none for each class; give the CSV that labels them")
    return labelled
