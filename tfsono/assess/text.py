"""Wording that results, the terminal and the page share."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from tfsono.errors import printable


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(words: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def cell_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value in (None, "") else f"{value:.2f}" if isinstance(value, float) else str(value)


def table(rows: Sequence[Sequence[object]]) -> str:
    """Rows in aligned columns."""
    return "\n".join(table_lines(lambda: rows))


def table_lines(rows: Callable[[], Iterable[Sequence[object]]]) -> Iterator[str]:
    """`table`, line by line. It goes through the rows twice, so as to hold none of them."""

    def cells() -> Iterator[list[str]]:
        return ([printable(cell_text(value)) for value in row] for row in rows())

    widths: list[int] = []
    for row in cells():
        widths = [max(len(cell), width) for cell, width in zip(row, widths or [0] * len(row), strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells())
