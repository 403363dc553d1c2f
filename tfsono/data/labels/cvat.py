"""CVAT XML 1.1, "for images" and "for video"."""

import logging
import re
from pathlib import Path
from xml.etree.ElementTree import Element

from tfsono.data.labels.fields import as_fields, as_text, parse_number, parse_numbers, parse_yes_no
from tfsono.data.labels.folders import IMAGE_SUFFIXES, files_under, split_named_by
from tfsono.data.labels.reading import Reading
from tfsono.data.labels.shapes import (
    BoxEntry,
    BoxLabels,
    Shape,
    add_tag,
    around_centre,
    around_points,
    turned,
)
from tfsono.errors import InputError

logger = logging.getLogger(__name__)
_WITH_AREA = ("box", "ellipse", "polygon", "mask")


def read_cvat(reading: Reading, path: Path, root: Element) -> BoxLabels:
    """The frames of an export. Shapes with an area become their enclosing boxes; tags describe the frame."""
    entries = _image_entries(reading, path, root)
    if root.find("track") is not None:
        entries += _video_entries(reading, path, root)
    tags = {as_text(tag.get("label")) for tag in root.iter("tag")}
    declared = [
        as_text(label.findtext("name"))
        for label in root.iterfind("meta//labels/label")
        if as_text(label.findtext("type")) in ("", "any", "rectangle", *_WITH_AREA)
    ]
    return BoxLabels(entries, [name for name in declared if name and name not in tags])


def _image_entries(reading: Reading, path: Path, root: Element) -> list[BoxEntry]:
    entries = []
    for number, image in enumerate(root.iterfind("image"), 1):
        # A subset may have any name, and by default is "default".
        fields = as_fields({**image.attrib, "subset": split_named_by([image.get("subset", "")])})
        size = (image.get("height"), image.get("width"))
        entry = BoxEntry(f"{path}: image {number}", path, as_text(image.get("name")), fields, size)
        for place, element in enumerate(image, 1):
            _add_element(
                reading, entry, element, as_text(element.get("label")), f"{entry.origin}, shape {place}"
            )
        entries.append(entry)
    return entries


def _video_entries(reading: Reading, path: Path, root: Element) -> list[BoxEntry]:
    """An entry for each exported frame of the clip, so that those outside every track are negatives."""
    size = (root.findtext("meta//original_size/height"), root.findtext("meta//original_size/width"))
    entries: dict[int, BoxEntry] = {}
    for image in files_under(reading.finder.root, IMAGE_SUFFIXES):
        if match := re.fullmatch(r"frame_(\d+)", image.stem.lower()):
            frame = int(match[1])
            if frame in entries:
                raise InputError(
                    f"{reading.finder.root} has frames of several clips; give one's folder as images="
                )
            entries[frame] = BoxEntry(f"{path}: frame {frame}", path, image, stated_size=size)
    if not entries:
        raise InputError("its tracks need images named frame_000000.png and so on; export with 'Save images'")

    def add(element: Element, name: str, origin: str) -> None:
        with reading.problems.at(origin):
            if parse_yes_no(element.get("outside", "0"), "outside"):
                return
            frame = int(parse_number(element.get("frame"), "frame"))
            if frame not in entries:
                raise InputError(f"frame_{frame:06d} is not found under {reading.finder.root}")
            _add_element(reading, entries[frame], element, name, origin)

    for number, track in enumerate(root.iterfind("track"), 1):
        for place, element in enumerate(track, 1):
            if element.tag != "attribute":
                add(element, as_text(track.get("label")), f"{path}: track {number}, shape {place}")
    for number, tag in enumerate(root.iterfind("tag"), 1):
        add(tag, as_text(tag.get("label")), f"{path}: tag {number}")
    return list(entries.values())


def _add_element(reading: Reading, entry: BoxEntry, element: Element, name: str, origin: str) -> None:
    with reading.problems.at(origin):
        attributes = {
            as_text(child.get("name")): as_text(child.text) for child in element.iterfind("attribute")
        }
        reading.merge(entry, attributes)
        if element.tag == "tag":
            add_tag(reading, entry, name)
        elif element.tag in _WITH_AREA:
            corners = turned(_corners(element), element.get("rotation"), ellipse=element.tag == "ellipse")
            entry.shapes.append(Shape(origin, name, corners))
        else:
            logger.info("%s: a %s has no area, and gives no box", origin, element.tag)


def _corners(element: Element) -> list[float]:
    if element.tag == "box":
        return parse_numbers(element.attrib, "xtl", "ytl", "xbr", "ybr")
    if element.tag == "ellipse":
        return around_centre(*parse_numbers(element.attrib, "cx", "cy", "rx", "ry"))
    if element.tag == "mask":
        left, top, width, height = parse_numbers(element.attrib, "left", "top", "width", "height")
        return [left, top, left + width, top + height]
    return around_points([point.split(",") for point in element.get("points", "").split(";")])
