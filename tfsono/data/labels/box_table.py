"""A CSV with one row for each box. A row with no box makes its frame a negative."""

from collections.abc import Mapping
from pathlib import Path

from tfsono.data.labels.fields import find_name, is_blank, parse_numbers
from tfsono.data.labels.reading import Reading
from tfsono.data.labels.shapes import BoxEntry, BoxLabels, Shape, around_centre
from tfsono.errors import InputError

_WIDTH, _HEIGHT = ("width", "w", "box_width", "bbox_width"), ("height", "h", "box_height", "bbox_height")
_LEFT, _TOP = ("xmin", "x1", "left", "xtl"), ("ymin", "y1", "top", "ytl")
# Corners come first: beside them, width and height are the image's.
_LAYOUTS = {
    "corners": (_LEFT, _TOP, ("xmax", "x2", "right", "xbr"), ("ymax", "y2", "bottom", "ybr")),
    "centre": (
        ("cx", "x_center", "x_centre", "center_x"),
        ("cy", "y_center", "y_centre", "center_y"),
        _WIDTH,
        _HEIGHT,
    ),
    "top left": ((*_LEFT, "x", "bbox_x"), (*_TOP, "y", "bbox_y"), _WIDTH, _HEIGHT),
}


def read_box_table(reading: Reading, path: Path) -> BoxLabels:
    """The frames of a table. One with a pass/fail column needs no box columns."""
    rows = reading.rows(path)
    if not rows:
        return BoxLabels([])
    header = rows[0].cells
    layout, box_columns = _find_layout(header)
    # Beside boxes, a plane column describes the frame; it must not stand in for their class.
    label_column = reading.name_of(header, "label")
    has_classes = label_column and label_column != reading.name_of(header, "plane")
    if not (has_classes if box_columns else reading.name_of(header, "passed")):
        raise InputError("needs the columns label, xmin, ymin, xmax, ymax; or label, x, y, width, height")
    entries: dict[Path, BoxEntry] = {}
    for origin, cells in rows:
        with reading.problems.at(origin):
            image = reading.locate(reading.text(cells, "image"), path)
            size = (cells.get("height"), cells.get("width")) if layout == "corners" else (None, None)
            fields = {name: cell for name, cell in cells.items() if name not in box_columns}
            entry = entries.setdefault(image, BoxEntry(origin, path, image, fields, size))
            reading.merge(entry, cells)
            name = reading.text(cells, "label")
            if box_columns and not all(map(is_blank, [name, *(cells[column] for column in box_columns)])):
                entry.shapes.append(Shape(origin, name, _corners(layout, parse_numbers(cells, *box_columns))))
    return BoxLabels(list(entries.values()))


def has_box_columns(header: Mapping[str, str]) -> bool:
    places = (name for choices in _LAYOUTS.values() for names in choices[:2] for name in names)
    return bool(find_name(header, places))


def _find_layout(header: dict[str, str]) -> tuple[str, list[str]]:
    for layout, choices in _LAYOUTS.items():
        columns = [column for names in choices if (column := find_name(header, names))]
        if len(columns) == 4:
            return layout, columns
    if has_box_columns(header):
        raise InputError("has only some of the columns xmin, ymin, xmax, ymax; or x, y, width, height")
    return "", []


def _corners(layout: str, values: list[float]) -> list[float]:
    if layout == "corners":
        return values
    x, y, width, height = values
    return around_centre(x, y, width / 2, height / 2) if layout == "centre" else [x, y, x + width, y + height]
