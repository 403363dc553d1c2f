"""LabelMe JSON: one file for each image."""

import logging
import math
from pathlib import Path
from typing import Any

from tfsono.data.labels.documents import json_list, json_object
from tfsono.data.labels.fields import as_fields, as_text, find_name, parse_number
from tfsono.data.labels.reading import Reading
from tfsono.data.labels.shapes import BoxEntry, BoxLabels, Shape, add_tag, around_centre, around_points
from tfsono.errors import InputError

logger = logging.getLogger(__name__)
_WITHOUT_AREA = ("point", "points", "line", "linestrip")


def read_labelme(reading: Reading, path: Path, document: dict[str, Any]) -> BoxLabels:
    """One frame. Rectangles, circles, polygons and masks become their enclosing boxes."""
    entry = BoxEntry(
        str(path),
        path,
        reading.named_or_paired(as_text(document.get("imagePath")), path),
        as_fields(document | {"imageData": []}),  # The embedded image is no field.
        (document.get("imageHeight"), document.get("imageWidth")),
    )
    flags = json_object(document.get("flags") or {})
    for flag in flags:
        if flags[flag]:
            add_tag(reading, entry, flag)
    # An unticked "pass" means a fail only where there is no "fail" to tick.
    if not find_name(flags, ("fail", "failed", "nonstandard")):
        reading.merge_value(entry, "passed", reading.value(as_fields(flags), "passed"))
    for index, shape in enumerate(json_list(document, "shapes")):
        origin = f"{path}: shapes[{index}]"
        with reading.problems.at(origin):
            kind = as_text(json_object(shape).get("shape_type")).lower()
            if kind in _WITHOUT_AREA:
                logger.info("%s: a %s has no area, and gives no box", origin, kind)
                continue
            points = json_list(shape, "points")
            corners = _around_circle(points) if kind == "circle" else around_points(points)
            entry.shapes.append(Shape(origin, as_text(shape.get("label")), corners))
    return BoxLabels([entry])


def _around_circle(points: list[Any]) -> list[float]:
    left, top, right, bottom = around_points(points)
    if len(points) != 2:
        raise InputError("a circle needs two points: its centre, and one on its rim")
    x, y = (parse_number(value, "the centre") for value in points[0])
    radius = math.hypot(right - left, bottom - top)
    return around_centre(x, y, radius, radius)
