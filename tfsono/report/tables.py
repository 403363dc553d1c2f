"""Results as a CSV that is safe to open in a spreadsheet."""

import csv
from collections.abc import Mapping, Sequence
from typing import Any, TextIO

from tfsono.assess.text import printable

FORMULA_STARTS = ("=", "+", "-", "@")


class CsvTable:
    def __init__(self, stream: TextIO, columns: Sequence[str]) -> None:
        # Quoted, so that a spreadsheet which splits at semicolons starts no cell inside a name.
        self._writer = csv.DictWriter(stream, columns, quoting=csv.QUOTE_NONNUMERIC)
        self._writer.writeheader()

    def add(self, row: Mapping[str, Any]) -> None:
        self._writer.writerow({column: _inert(value) for column, value in row.items()})


def _inert(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text
