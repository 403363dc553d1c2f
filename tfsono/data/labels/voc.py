"""Pascal VOC XML: one file for each image."""

from pathlib import Path
from xml.etree.ElementTree import Element

from tfsono.data.labels.fields import as_fields, as_text, parse_numbers
from tfsono.data.labels.reading import Reading
from tfsono.data.labels.shapes import BoxEntry, BoxLabels, Shape, turned


def read_voc(reading: Reading, path: Path, root: Element) -> BoxLabels:
    """One frame. Coordinates are taken as written, and `difficult` boxes are kept."""
    fields, size = _leaves(root), _leaves(root.find("size"))
    image = reading.named_or_paired(fields.get("filename", ""), path)
    entry = BoxEntry(str(path), path, image, fields, (size.get("height"), size.get("width")))
    for number, item in enumerate(root.iter("object"), 1):
        origin = f"{path}: object {number}"
        with reading.problems.at(origin):
            attributes = {
                as_text(attribute.findtext("name")): as_text(attribute.findtext("value"))
                for attribute in item.iterfind("attributes/attribute")
            }
            reading.merge(entry, attributes)
            corners = parse_numbers(_leaves(item.find("bndbox")), "xmin", "ymin", "xmax", "ymax")
            name = as_text(item.findtext("name"))
            entry.shapes.append(Shape(origin, name, turned(corners, attributes.get("rotation"))))
    return BoxLabels([entry])


def _leaves(parent: Element | None) -> dict[str, str]:
    children = [] if parent is None else list(parent)
    return as_fields({child.tag: child.text for child in children if len(child) == 0})
