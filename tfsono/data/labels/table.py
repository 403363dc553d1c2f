"""CSV files as spreadsheets save them: any usual separator, a title above the header, blank rows."""

import csv
import io
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tfsono.data.labels.documents import read_text
from tfsono.data.labels.fields import as_fields, as_text, find_name, is_spreadsheet_error, squeeze
from tfsono.data.labels.problems import Problems
from tfsono.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv")
_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 30


class Row(NamedTuple):
    """One row's file and line, and its cells by column name."""

    origin: str
    cells: dict[str, str]


def read_table(path: Path, image_names: Sequence[str], problems: Problems) -> list[Row]:
    """The rows under the header, the first line that has one of `image_names` among other columns."""
    lines = list(io.StringIO(read_text(path), newline=""))
    header_index, separator, header = _find_header(lines, image_names)
    names = [squeeze(name) for name in header if squeeze(name)]
    if len(set(names)) < len(names):
        raise InputError(f"line {header_index + 1}: two columns have the same name")
    image_column = header.index(find_name(header, image_names) or "")
    rows = []
    for number, cells in _numbered_rows(lines, header_index + 1, separator):
        origin = f"{path}: line {number}"
        if _is_comment(cells, image_column) or cells == header:
            continue
        if any(cells[len(header) :]):
            problems.add(
                origin, f"has more cells than the header's {len(header)}; quote cells that hold {separator!r}"
            )
            continue
        named = zip(header, itertools.chain(cells, itertools.repeat("")), strict=False)
        rows.append(Row(origin, as_fields({name: cell for name, cell in named if squeeze(name)})))
    return rows


def _is_comment(cells: list[str], image_column: int) -> bool:
    """A first cell such as #12 or #N/A, in a row that names an image, is data."""
    if not cells[0].startswith("#") or is_spreadsheet_error(cells[0]):
        return False
    image = "".join(cells[image_column : image_column + 1])
    is_row = image_column > 0 and image and not cells[0].startswith("# ")
    return not (is_row or Path(cells[0]).suffix[1:].isalpha())


def _find_header(lines: list[str], image_names: Sequence[str]) -> tuple[int, str, list[str]]:
    for (index, line), separator in itertools.product(enumerate(lines[:_MAX_TITLE_LINES]), _SEPARATORS):
        cells = next(
            csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), []
        )
        if sum(map(bool, cells)) > 1 and find_name(cells, image_names):
            return index, separator, [as_text(cell) for cell in cells]
    raise InputError(
        f"has no header row with a column named {image_names[0]} and at least one other, divided by commas, "
        'semicolons or tabs; add one, or name your column with columns={"image": ...}'
    )


def _numbered_rows(lines: list[str], start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        (line.rstrip(" \r\n") + "\n" for line in lines[start:]),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
    )
    number = start + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield number, [as_text(cell) for cell in cells]
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {number}: is not valid CSV; check its quotation marks ({error})") from None
