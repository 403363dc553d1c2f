"""Reading box labels."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from tfsono.data.labels.records import LabelledFrame
from tfsono.files import PathLike


def read_boxes(path: PathLike) -> list[LabelledFrame]:
    """The frames of a COCO file."""
    path = Path(path)
    document = json.loads(path.read_bytes())
    names = {category["id"]: category["name"] for category in document["categories"]}
    by_image = defaultdict(list)
    for annotation in document["annotations"]:
        by_image[annotation["image_id"]].append(annotation)
    frames = []
    for image in document["images"]:
        annotations = by_image[image["id"]]
        boxes = np.array([annotation["bbox"] for annotation in annotations], np.float32).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        frames.append(
            LabelledFrame(
                path.parent / image["file_name"],
                (image["height"], image["width"]),
                boxes,
                tuple(names[annotation["category_id"]] for annotation in annotations),
                patient=str(image["patient"]) if "patient" in image else None,
                plane=image["plane"].lower() if image.get("plane") else None,
                crowd=tuple(bool(annotation.get("iscrowd")) for annotation in annotations),
                declared_classes=tuple(names.values()),
            )
        )
    return frames
