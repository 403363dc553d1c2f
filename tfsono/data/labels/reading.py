"""What all label readers share: finding each frame's image, its patient and split, and gathering faults."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from tfsono.data.labels.fields import (
    FRAME_ROLES,
    ROLE_NAMES,
    SPLIT_WORDS,
    as_fields,
    find_name,
    is_blank,
    is_spreadsheet_error,
    parse_patient,
    parse_split,
    parse_yes_no,
    patient_key,
    squeeze,
)
from tfsono.data.labels.folders import ImageFinder, set_root
from tfsono.data.labels.planes import plane_index
from tfsono.data.labels.problems import Problems
from tfsono.data.labels.records import AnyRecord, Record
from tfsono.data.labels.splits import check_splits, select_split
from tfsono.data.labels.table import Row, read_table
from tfsono.data.readers import image_size
from tfsono.errors import InputError
from tfsono.files import PathLike

_SPLIT_FLAGS = ("train", "is_train", "training", "is_test")


class ReadOptions(TypedDict, total=False):
    """The keyword arguments that every reader takes.

    Attributes:
        split: Return only "train", "val" or "test".
        images: The folder that holds the images, if it is not beside the labels.
        columns: Your own column or field names by role, such as {"patient": "MRN", "passed": "Grade"}.
        details: A CSV with a row for each image, that gives the patient, split, plane or verdict.
        patient_pattern: A regular expression whose first group finds the patient in an image's path.
    """

    split: str | None
    images: PathLike | None
    columns: Mapping[str, str] | None
    details: PathLike | None
    patient_pattern: str | None


@dataclass
class Entry:
    """A frame as its label file states it. `image` is a name to look for, or a file already found."""

    origin: str
    label_file: Path
    image: str | Path
    fields: dict[str, str] = field(default_factory=dict)


class Reading:
    """One reading of one set of labels. See `ReadOptions` for the arguments."""

    def __init__(
        self,
        path: PathLike,
        *,
        split: str | None = None,
        images: PathLike | None = None,
        columns: Mapping[str, str] | None = None,
        details: PathLike | None = None,
        patient_pattern: str | None = None,
    ) -> None:
        self.path = Path(path).expanduser()
        self.images = None if images is None else Path(images).expanduser()
        if not self.path.exists():
            raise InputError(f"{self.path}: no such file or folder")
        if self.images and not self.images.is_dir():
            raise InputError(f"{self.images}: no such folder")
        self._columns = dict(columns or {})
        if unknown := self._columns.keys() - ROLE_NAMES.keys():
            raise InputError(f"columns: {', '.join(sorted(unknown))} is not one of {', '.join(ROLE_NAMES)}")
        self.problems = Problems()
        self.folder = self.path if self.path.is_dir() else self.path.parent
        self.finder = ImageFinder(self.images or set_root(self.folder))
        self._split = split
        self._role_names = ROLE_NAMES | {role: (name,) for role, name in self._columns.items()}
        self._patient_pattern = None if patient_pattern is None else _compile_pattern(patient_pattern)
        self._first_origins: dict[str, str] = {}
        self._details = {} if details is None else self._read_details(Path(details))

    def rows(self, path: Path, *roles: str) -> list[Row]:
        """A CSV's rows. It must have an image column, and one for each of these roles."""
        rows = read_table(path, self._role_names["image"], self.problems)
        for role in roles:
            if rows and not self.name_of(rows[0].cells, role):
                raise InputError(
                    f"has no {self._role_names[role][0]} column; add one, or name yours with "
                    f'columns={{"{role}": ...}}'
                )
        usable = []
        for row in rows:
            with self.problems.at(row.origin):
                self._refuse_spreadsheet_errors(row.cells)
                usable.append(Row(row.origin, row.cells | self._split_from_flag(row.cells)))
        return usable

    def _refuse_spreadsheet_errors(self, cells: Mapping[str, str]) -> None:
        for column, text in cells.items():
            if is_spreadsheet_error(text) and any(self.name_of(cells, role) == column for role in ROLE_NAMES):
                raise InputError(
                    f"its {column} cell holds the spreadsheet error {text}; mend it, or delete the row"
                )

    def _split_from_flag(self, cells: Mapping[str, str]) -> dict[str, str]:
        """The split cell that a yes-or-no column such as `Train` stands for, if there is no other."""
        column = self.name_of(cells, "split")
        flag = find_name([column] if column else cells, _SPLIT_FLAGS)
        if not flag or is_blank(cells[flag]):
            return {}
        if squeeze(cells[flag]) in SPLIT_WORDS:
            return {column or "split": cells[flag]}
        return {
            column or "split": "train" if parse_yes_no(cells[flag], flag) == ("train" in flag) else "test"
        }

    def name_of(self, fields: Mapping[str, str], role: str) -> str | None:
        """The name of the field that has this role."""
        return find_name(fields, self._role_names[role])

    def text(self, fields: Mapping[str, str], role: str) -> str:
        """The text of the field that has this role; empty if there is none."""
        name = self.name_of(fields, role)
        return fields[name] if name else ""

    def value(self, fields: Mapping[str, str], role: str) -> str | None:
        """As `text`, but None where it is blank or says "unknown"."""
        text = self.text(fields, role)
        return None if is_blank(text) else text

    def merge(self, entry: Entry, values: Mapping[str, Any]) -> None:
        """Take the patient, split, plane and verdict from a frame's further row, tag or box."""
        fields = as_fields(values)
        for role in FRAME_ROLES:
            self.merge_value(entry, role, self.value(fields, role))

    def merge_value(self, entry: Entry, role: str, stated: str | None) -> None:
        """Give the frame this text for this role, unless it has one; then the two must agree."""
        known = self.value(entry.fields, role)
        if known and stated and _meaning(role, known) != _meaning(role, stated):
            raise InputError(f"disagrees on the frame's {role} field with {entry.origin}")
        if stated and not known:
            entry.fields |= as_fields({self.name_of(entry.fields, role) or self._role_names[role][0]: stated})

    def locate(self, name: str, label_file: Path, *, mask: bool = False) -> Path:
        """The image that a label file calls by this name."""
        base = self.images if self.images and not mask else label_file.parent
        return self.finder.find(name, label_file, base, mask=mask, is_moved=self.images is not None)

    def named_or_paired(self, name: str, label_file: Path) -> str | Path:
        """The image of a one-frame label file. Renaming both files leaves the name inside stale."""
        for candidate in (name, label_file.stem):
            with suppress(InputError):
                return self.locate(candidate, label_file)
        return name or label_file.stem

    def record(self, entry: Entry) -> Record:
        """Find and measure the entry's image, and settle its patient and split."""
        image = entry.image if isinstance(entry.image, Path) else self.locate(entry.image, entry.label_file)
        # Absolute, so that a dataset outlives a change of working directory.
        image = image.absolute()
        real_path = os.path.realpath(image)
        if real_path in self._first_origins:
            raise InputError(f"its image is already labelled ({self._first_origins[real_path]})")
        self._first_origins[real_path] = entry.origin
        if self._details:
            if real_path not in self._details:
                raise InputError("its image has no row in the table given as details=")
            self.merge(entry, self._details[real_path])
            entry.fields = self._details[real_path] | entry.fields
        patient, split = self.value(entry.fields, "patient"), self.value(entry.fields, "split")
        return Record(
            image,
            image_size(image),
            patient=parse_patient(patient) if patient else self._patient_in_path(image),
            split=parse_split(split) if split else None,
            columns=entry.fields,
            origin=entry.origin,
        )

    def finish(self, records: Sequence[AnyRecord]) -> list[AnyRecord]:
        """The records of the split that was asked for, or an InputError with every fault."""
        check_splits(records, self.problems)
        self.problems.raise_if_any()
        if not records:
            raise InputError(f"{self.path}: holds no labelled frames")
        for role, name in self._columns.items():
            if role in (*FRAME_ROLES, "csp", "mask_value") and not any(
                self.name_of(record.columns, role) for record in records
            ):
                raise InputError(f"{self.path}: has no column or field named {name}")
        return select_split(records, self._split, self.path)

    def _read_details(self, path: Path) -> dict[str, dict[str, str]]:
        details: dict[str, dict[str, str]] = {}
        with self.problems.at(path):
            for origin, cells in self.rows(path):
                try:
                    image = os.path.realpath(self.locate(self.text(cells, "image"), path))
                except InputError:
                    continue  # The table may cover more frames than are here; `record` reports any it misses.
                if details.setdefault(image, cells) != cells:
                    self.problems.add(origin, "its image has an earlier row that differs")
            if not details:
                raise InputError("names no image that is found")
        self.problems.raise_if_any()
        return details

    def _patient_in_path(self, image: Path) -> str | None:
        if self._patient_pattern is None:
            return None
        patients = [match[1] for match in self._patient_pattern.finditer(image.as_posix()) if match[1]]
        if not patients:
            raise InputError("patient_pattern finds nothing in its image's path")
        return patients[-1]


def _meaning(role: str, text: str) -> object:
    """What two spellings of one value share."""
    if role == "patient":
        return patient_key(text)
    if role == "passed":
        return parse_yes_no(text, "the verdict")
    return parse_split(text) if role == "split" else plane_index(text)


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise InputError(f"patient_pattern is not a regular expression: {error}") from None
    if not compiled.groups:
        raise InputError(r'patient_pattern needs a group around the patient, as in r"Patient(\d+)"')
    return compiled
