"""Writing detections as COCO, to be corrected in a labelling tool and trained on."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tfsono.data.labels.shapes import MIN_SIDE_PX
from tfsono.data.readers import image_size
from tfsono.errors import InputError
from tfsono.files import PathLike, atomic_path

_KEYS = ("boxes", "labels", "confidence")


def write_coco(
    path: PathLike,
    images: Sequence[PathLike],
    detections: Mapping[str, Any] | Sequence[Mapping[str, Any]],
    classes: Sequence[str],
    *,
    min_confidence: ArrayLike = 0.5,
    images_root: PathLike | None = None,
    overwrite: bool = False,
) -> Path:
    """Write model-labelled boxes as a COCO file that `read_boxes` reads back.

        write_coco("draft.json", files, model.predict([read_image(file) for file in files]), model.classes)

    Args:
        path: The file to write.
        images: The image files. Each is listed, with or without boxes.
        detections: What `model.predict` gives, or `boxes`, `labels` and `confidence` for each image.
        classes: The names that `labels` index.
        min_confidence: Boxes below it are left out; one value, or one for each class.
        images_root: File names are written relative to it; by default, to the COCO file's folder.
        overwrite: Whether an existing file, which may hold corrections, is replaced.
    """
    path = Path(path)
    if np.shape(min_confidence) not in ((), (len(classes),)):
        raise InputError(f"min_confidence must be one value, or {len(classes)}: one for each class")
    thresholds = np.broadcast_to(min_confidence, len(classes))
    frames = _by_frame(detections)
    if len(frames) != len(images):
        raise InputError(f"{path}: there are {len(images)} images, but detections for {len(frames)}")
    root = Path(images_root or path.parent).resolve()
    listed: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, (image, (boxes, labels, confidence)) in enumerate(zip(images, frames, strict=True), 1):
        height, width = image_size(image)
        name = Path(os.path.relpath(Path(image).parent.resolve() / Path(image).name, root)).as_posix()
        listed.append({"id": image_id, "file_name": name, "width": width, "height": height})
        if (np.asarray(labels) >= len(classes)).any():
            raise InputError(f"{image}: has a label beyond the {len(classes)} classes")
        clipped = np.clip(np.reshape(boxes, (-1, 4)).astype(float), 0, [width, height] * 2).round(2)
        for box, label, score in zip(clipped, map(int, labels), confidence, strict=True):
            sides = (box[2:] - box[:2]).round(2)
            if label >= 0 and score >= thresholds[label] and sides.min() >= MIN_SIDE_PX:
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": image_id,
                        "category_id": label + 1,
                        "bbox": [*box[:2].tolist(), *sides.tolist()],
                        "area": round(float(sides.prod()), 2),
                        "segmentation": [],
                        "iscrowd": 0,
                        "score": round(float(score), 4),
                    }
                )
    document = {
        "info": {"description": "Model-labelled boxes from tfsono"},
        "licenses": [],
        "categories": [
            {"id": number, "name": name, "supercategory": ""} for number, name in enumerate(classes, 1)
        ],
        "images": listed,
        "annotations": annotations,
    }
    with atomic_path(path, overwrite) as draft:
        draft.write_text(json.dumps(document, indent=1), encoding="utf-8")
    return path


def _by_frame(detections: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> list[tuple[Any, ...]]:
    try:
        if isinstance(detections, Mapping):
            return list(zip(*(detections[key] for key in _KEYS), strict=True))
        return [tuple(frame[key] for key in _KEYS) for frame in detections]
    except KeyError as error:
        raise InputError(f"the detections have no {error}; give what a detector's predict returns") from None
