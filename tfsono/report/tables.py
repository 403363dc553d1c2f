"""Results as CSV files that are safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfsono.assess.groups import Group, criterion_names
from tfsono.assess.text import printable

FORMULA_STARTS = ("=", "+", "-", "@")
_ENCODING = "utf-8-sig"  # Excel takes a CSV for UTF-8 only if it starts with the byte order mark
_GROUP_COLUMNS = (
    *("by", "name", "examinations", "standard_examinations", "standard_share", "standard_low"),
    *("standard_high", "too_small", "images", "standard_images", "left_out_images", "commonest_fault"),
)


def write_frames(path: Path, own_columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """`own_columns` are the assessor's."""
    last = ("explanation", "overlay", "model", "error", "panel")
    write_csv(path, ("file", "frame", "time_s", "verdict", *own_columns, *last), rows)


def write_groups(path: Path, groups: Sequence[Group]) -> None:
    """A row for each group, with each criterion's pass rate in a column of its name."""

    def row(group: Group) -> dict[str, Any]:
        record = group.to_dict()
        low, high = record["standard_interval"] or (None, None)
        return record | {"standard_low": low, "standard_high": high} | record["criteria"]

    write_csv(path, (*_GROUP_COLUMNS, *criterion_names(groups)), map(row, groups))


def is_group_table(path: Path) -> bool:
    """Whether `write_groups` wrote this file, which a user's own of the same name is not."""
    header = ",".join(f'"{column}"' for column in _GROUP_COLUMNS).encode(_ENCODING)
    return path.is_file() and path.read_bytes().startswith(header)


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with path.open("w", encoding=_ENCODING, newline="") as stream:
        # Quoted, so that a spreadsheet which splits at semicolons starts no cell inside a name.
        writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(columns)
        writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)


def _inert(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text
