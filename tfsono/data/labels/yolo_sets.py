"""Which images belong to a YOLO set, with each one's label file and split."""

import logging
import os
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from tfsono.data.labels.documents import read_lines
from tfsono.data.labels.folders import (
    IMAGE_FOLDERS,
    IMAGE_SUFFIXES,
    files_under,
    folder_names,
    normalised,
    pairing_key,
    set_root,
    split_named_by,
)
from tfsono.data.labels.reading import Reading
from tfsono.errors import InputError

logger = logging.getLogger(__name__)


class Member(NamedTuple):
    image: Path
    label_file: Path | None
    split: str | None


def members_by_yaml(reading: Reading, yaml_file: Path, document: Mapping[str, Any]) -> list[Member]:
    """The images under `train`, `val` and `test`; none if the YAML names no path that exists here."""
    home = normalised(yaml_file.parent)
    bases = [base for base in (_existing(str(document.get("path", "")), [home]), home) if base]
    stated = [
        (split, written, _existing(written, bases))
        for key, value in document.items()
        if (split := split_named_by([key]))
        for written in (value if isinstance(value, list) else [value])
        if isinstance(written, str) and written not in ("", "null", "~")
    ]
    if not any(source for _, _, source in stated):
        return []
    splits: dict[Path, str] = {}
    sources: dict[Path, str] = {}
    for split, written, source in sorted(stated, key=lambda one: ("train", "val", "test").index(one[0])):
        if source is None and split == "test":  # Roboflow names a test folder even when it writes none
            logger.info("the set's test folder is not found")
        elif source is None:
            reading.problems.add(yaml_file, f"its {split} path, {written}, is not found")
        elif sources.setdefault(source, split) != split:
            logger.warning(
                "The set's %s images are its %s images, and count only as such", split, sources[source]
            )
        else:
            for image in _images_in(reading, source, bases):
                if splits.setdefault(image, split) != split:
                    reading.problems.add(image, f"is listed under both {splits[image]} and {split}")

    @cache
    def label_files(folder: Path) -> dict[str, Path]:
        return {file.stem.casefold(): file for file in folder.glob("*") if file.suffix.lower() == ".txt"}

    def label_file(image: Path) -> Path | None:
        found = (label_files(folder).get(image.stem.casefold()) for folder in _label_folders(image))
        return next(filter(None, found), None)

    members = [Member(image, label_file(image), split) for image, split in sorted(splits.items())]
    whole_folders = {
        one.label_file.parent
        for one in members
        if one.label_file and any(one.image.is_relative_to(source) for source in sources)
    }
    _note_unpaired(
        reading, {file for folder in whole_folders for file in label_files(folder).values()}, members
    )
    given = normalised(reading.folder)
    if given == home:
        return members
    scope = pairing_key(given / "_", home)[:-1]  # the user gave one folder of the set
    inside = (one for one in members if one.image.is_relative_to(home))
    return [one for one in inside if pairing_key(one.image, home)[: len(scope)] == scope]


def members_by_layout(reading: Reading) -> list[Member]:
    """The images that lie beside the labels, or in a matching `images` folder."""
    folder = normalised(reading.folder)
    root = set_root(folder)
    image_root = reading.images or root
    # Images in a folder of their own mirror the given folder; otherwise they mirror the whole set.
    label_root = folder if reading.images else root
    label_files = {pairing_key(file, label_root): file for file in _outside_runs(folder, (".txt",))}
    scope = pairing_key(folder / "_", label_root)[:-1]
    keys = {image: pairing_key(image, image_root) for image in _outside_runs(image_root, IMAGE_SUFFIXES)}
    members = [
        Member(image, label_files.get(key), split_named_by(key[:-1]))
        for image, key in keys.items()
        if key[: len(scope)] == scope
    ]

    def is_in_images_folder(member: Member) -> bool:
        return any(name in IMAGE_FOLDERS for name in folder_names(member.image, image_root))

    if all(is_in_images_folder(one) for one in members if one.label_file):
        members = list(filter(is_in_images_folder, members))  # the rest are plots and previews
    _note_unpaired(reading, set(label_files.values()), members)
    return members


def _existing(written: str, bases: list[Path]) -> Path | None:
    """The path under one of `bases`. Another machine's is shortened from the left until it is found."""
    parts = PurePosixPath(written.replace("\\", "/")).parts
    for start in range(max(1, len(parts))):
        for base in bases:
            if os.path.exists(path := normalised(base.joinpath(*parts[start:]))):  # noqa: PTH110
                return path
        if split_named_by(parts[start : start + 1]):  # val/images is not images
            break
    return None


def _images_in(reading: Reading, source: Path, bases: list[Path]) -> Iterator[Path]:
    """The images in a folder, or in a list with a path on each line."""
    if source.is_dir():
        yield from _outside_runs(source, IMAGE_SUFFIXES)
        return
    with reading.problems.at(source):
        for number, line in read_lines(source):
            with reading.problems.at(f"{source}: line {number}"):
                yield _existing(line, [source.parent, *bases]) or normalised(reading.locate(line, source))


def _outside_runs(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Ultralytics writes its plots and predictions under `runs`."""
    return [file for file in files_under(folder, suffixes) if "runs" not in folder_names(file, folder)]


def _label_folders(image: Path) -> list[Path]:
    """Where YOLO looks: the last `images` in the path becomes `labels`. Or else beside the image."""
    parts = image.parent.parts
    places = [place for place, name in enumerate(parts) if name.casefold() in IMAGE_FOLDERS][-1:]
    mirrors = (
        Path(*parts[:place], name, *parts[place + 1 :]) for place in places for name in ("labels", "Labels")
    )
    return [*mirrors, image.parent]


def _note_unpaired(reading: Reading, label_files: set[Path], members: list[Member]) -> None:
    paired = {one.label_file for one in members} - {None}
    if not paired:
        raise InputError(f"no .txt label file has an image of the same name under {reading.finder.root}")
    for file in sorted(label_files - paired):
        other_uses = file.stem.lower().startswith(
            ("classes", "readme", "licen", "trainval", "notes", "autosplit")
        )
        if not other_uses and not split_named_by([file.stem]):
            reading.problems.add(file, f"has no image of the same name under {reading.finder.root}")
