"""COCO JSON."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from tfsono.data.labels.documents import json_list, json_object
from tfsono.data.labels.fields import as_fields, as_text, parse_number, parse_yes_no
from tfsono.data.labels.reading import Reading
from tfsono.data.labels.shapes import BoxEntry, BoxLabels, Shape, around_points, turned
from tfsono.errors import InputError

Item = TypeVar("Item")


def read_coco(reading: Reading, path: Path, document: dict[str, Any]) -> BoxLabels:
    """The frames of a COCO document. Ids may start anywhere, have gaps, or be text."""

    def by_id(key: str, make: Callable[[str, dict[str, Any]], Item]) -> dict[str, Item]:
        items = {}
        for index, item in enumerate(json_list(document, key)):
            origin = f"{path}: {key}[{index}]"
            with reading.problems.at(origin):
                identifier = as_text(json_object(item).get("id"))
                if not identifier or identifier in items:
                    raise InputError("needs an id of its own")
                items[identifier] = make(origin, item)
        return items

    def entry_of(origin: str, image: dict[str, Any]) -> BoxEntry:
        fields = as_fields(_attributes(image, "extra") | _attributes(image, "attributes") | image)
        return BoxEntry(
            origin, path, reading.text(fields, "image"), fields, (image.get("height"), image.get("width"))
        )

    if "annotations" not in document:
        raise InputError('has no "annotations" list; write an empty one if no frame has a box')
    categories = by_id("categories", lambda _, category: category)
    names = {key: as_text(category.get("name")) for key, category in categories.items()}
    annotations = [one for one in json_list(document, "annotations") if isinstance(one, dict)]
    used = {as_text(one.get("category_id")) for one in annotations}
    single = {names.get(as_text(one.get("category_id"))) for one in annotations if not one.get("iscrowd")}
    entries = by_id("images", entry_of)
    for index, annotation in enumerate(json_list(document, "annotations")):
        origin = f"{path}: annotations[{index}]"
        with reading.problems.at(origin):
            entry = entries.get(as_text(json_object(annotation).get("image_id")))
            if entry is None:
                raise InputError('its image_id is not among the "images"')
            name = names.get(as_text(annotation.get("category_id")))
            if name is None:
                raise InputError('its category_id is not among the "categories"')
            attributes = _attributes(annotation, "attributes")
            reading.merge(entry, attributes)
            crowd = parse_yes_no(as_text(annotation.get("iscrowd") or 0), "iscrowd")
            corners = _corners(annotation)
            if isinstance(annotation.get("segmentation"), dict):
                # Tools set iscrowd on any run-length mask. CVAT's has "occluded", and is already turned.
                crowd &= name in single and "occluded" not in attributes
            else:
                corners = turned(corners, attributes.get("rotation"))
            entry.shapes.append(Shape(origin, name, corners, crowd))
    return BoxLabels(list(entries.values()), _declared(categories, used))


def _declared(categories: dict[str, dict[str, Any]], used: set[str]) -> list[str]:
    """The classes, less any that only heads others, as Roboflow's first category does."""
    pairs = {
        key: (as_text(one.get("name")), as_text(one.get("supercategory"))) for key, one in categories.items()
    }
    parents = {parent for _, parent in pairs.values()}
    return [
        name
        for key, (name, parent) in pairs.items()
        if name and (key in used or name == parent or name not in parents)
    ]


def _attributes(item: dict[str, Any], key: str) -> dict[str, Any]:
    return item[key] if isinstance(item.get(key), dict) else {}


def _corners(annotation: dict[str, Any]) -> Sequence[float]:
    bbox, outlines = json_list(annotation, "bbox"), annotation.get("segmentation")
    if (
        not bbox
        and outlines
        and isinstance(outlines, list)
        and all(isinstance(part, list) for part in outlines)
    ):
        return around_points(
            [part[start : start + 2] for part in outlines for start in range(0, len(part), 2)]
        )
    if len(bbox) != 4:
        raise InputError("bbox must be [x, y, width, height]")
    left, top, width, height = (parse_number(value, "a value in bbox") for value in bbox)
    return [left, top, left + width, top + height]
