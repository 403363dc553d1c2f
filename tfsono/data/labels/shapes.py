"""A frame's shapes as label files state them, and the checked xyxy boxes that enclose them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tfsono.data.labels.fields import as_text, is_class_name, parse_number, squeeze
from tfsono.data.labels.planes import is_brain_plane
from tfsono.data.labels.reading import Entry, Reading
from tfsono.errors import InputError

MAX_OVERSHOOT_SHARE = 0.05
MIN_SIDE_PX = 1.0


class Shape(NamedTuple):
    """One labelled box, not yet checked against its image."""

    origin: str
    name: str
    corners: Sequence[float]
    crowd: bool = False


@dataclass
class BoxEntry(Entry):
    """A frame with its shapes. With `relative`, corners are shares of the image's sides."""

    stated_size: tuple[Any, Any] = (None, None)
    shapes: list[Shape] = field(default_factory=list)
    relative: bool = False


class BoxLabels(NamedTuple):
    """What a format's reader returns: the frames, and the classes that the file lists."""

    entries: list[BoxEntry]
    declared_classes: Sequence[str] = ()
    states_splits: bool = False  # then the names of folders and lists do not count


def around_points(points: Sequence[Sequence[Any]]) -> list[float]:
    """The box that encloses (x, y) points, in whatever order they were drawn."""
    if len(points) < 2 or not all(isinstance(point, list | tuple) and len(point) == 2 for point in points):
        raise InputError("needs two or more points, each [x, y]")
    xs, ys = ([parse_number(point[axis], "a point's coordinate") for point in points] for axis in (0, 1))
    return [min(xs), min(ys), max(xs), max(ys)]


def around_centre(x: float, y: float, half_width: float, half_height: float) -> list[float]:
    """The box with this centre and these half sides."""
    return [x - half_width, y - half_height, x + half_width, y + half_height]


def turned(corners: Sequence[float], degrees: Any, *, ellipse: bool = False) -> Sequence[float]:
    """The box that encloses a rectangle, or its inscribed ellipse, after a turn about its centre."""
    angle = math.radians(parse_number(degrees or 0, "rotation"))
    left, top, right, bottom = corners
    across, down = (right - left) / 2, (bottom - top) / 2
    if not angle or min(across, down) <= 0:
        return corners
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    reaches = (across * cos, down * sin), (across * sin, down * cos)
    half_width, half_height = (math.hypot(*reach) if ellipse else sum(reach) for reach in reaches)
    return around_centre(left + across, top + down, half_width, half_height)


def add_tag(reading: Reading, entry: Entry, tag: str) -> None:
    """Take a tag on the whole frame as its plane or its verdict, if it names one."""
    word = squeeze(tag)
    if word in ("pass", "passed", "fail", "failed", "standard", "nonstandard"):
        reading.merge_value(entry, "passed", tag)
    elif is_brain_plane(tag) or word == "other":
        reading.merge_value(entry, "plane", tag)


def check_size(entry: BoxEntry, size: tuple[int, int]) -> None:
    """Refuse boxes that were drawn on an image of another size. Tools write 0 where they do not know it."""
    height, width = (parse_number(as_text(side) or 0, "the image's size") for side in entry.stated_size)
    if height and width and (height, width) != size:
        raise InputError(
            f"says the image is {width:g}x{height:g}, but it is {size[1]}x{size[0]}; was it resized "
            "or turned after it was labelled?"
        )


def checked_box(shape: Shape, size: tuple[int, int], relative: bool) -> np.ndarray:
    """The shape's box in pixels, with a small overshoot clipped."""
    if not is_class_name(shape.name):
        raise InputError("the box has no class; give it one, or delete the box")
    extent = np.array(size[::-1] * 2, float)
    box = np.array(shape.corners) * (extent if relative else 1)
    clipped = np.clip(box, 0, extent)
    stated = f"box ({', '.join(f'{value:g}' for value in box)})"
    if (box[2:] <= box[:2]).any():
        raise InputError(f"{stated} is empty or inverted: its width and height must be above 0")
    if (abs(box - clipped) > MAX_OVERSHOOT_SHARE * extent).any():
        raise InputError(f"{stated} reaches well outside the {size[1]}x{size[0]} image")
    if (clipped[2:] - clipped[:2] < MIN_SIDE_PX - 1e-3).any():
        raise InputError(f"{stated} has a side under one pixel inside the image; coordinates count in pixels")
    return clipped
