"""The labelled frames that the fetal head detectors learn from, and the stream made of them."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from sklearn.cluster import KMeans

from tfsono import boxes as box_ops
from tfsono.data.labels import LabelledFrame
from tfsono.data.pipelines import detection_dataset
from tfsono.data.readers import Failure, list_inputs, read_image
from tfsono.errors import InputError
from tfsono.zoo.detection.detector import Detector

_SAME_OBJECT_IOU = 0.3
_SURE_OF_PLANE = 0.7
_BOXED_FRAME_REPEATS = 3  # frames with no structure are learnt quickly


def merge_annotations(
    frames: Sequence[LabelledFrame], others: Sequence[LabelledFrame]
) -> list[LabelledFrame]:
    """`frames`, with another set of boxes on the same images merged in, for the classes that `frames` has.

    Where both sets box the same object the boxes are averaged; where they disagree the other set wins.
    """
    classes = {name for frame in frames for name in frame.names}
    other_by_image = {other.image.resolve(): other for other in others}

    def merged(frame: LabelledFrame) -> LabelledFrame:
        other = other_by_image.get(frame.image.resolve())
        if other is None:
            return frame
        rows = [
            (name, box) for name, box in zip(frame.names, frame.boxes, strict=True) if name not in other.names
        ]
        for name, box in zip(other.names, other.boxes, strict=True):
            own = frame.boxes[[own_name == name for own_name in frame.names]]
            twins = own[box_ops.iou(box[None], own).numpy()[0] >= _SAME_OBJECT_IOU]
            rows += [(name, np.vstack([box, twins]).mean(axis=0))] * (name in classes)
        boxes = np.array([box for _, box in rows], np.float32).reshape(-1, 4)
        return dataclasses.replace(
            frame, names=tuple(name for name, _ in rows), boxes=boxes, crowd=(False,) * len(rows)
        )

    return [merged(frame) for frame in frames]


def model_labelled(teacher: Detector, folder: Path) -> list[LabelledFrame]:
    """The folder's stills, with what `teacher` finds in them, and the plane where it is sure."""
    frames = []
    for source in list_inputs(folder):
        if isinstance(source, Failure):
            raise InputError(source.error)
        image = read_image(source.name)
        out = {key: value[0] for key, value in teacher.predict(image).items()}
        found = (out["labels"] >= 0) & (out["confidence"] >= teacher.thresholds[out["labels"]])
        names = tuple(teacher.classes[label] for label in out["labels"][found])
        probabilities = out["plane_probabilities"]
        plane = teacher.planes[probabilities.argmax()] if probabilities.max() >= _SURE_OF_PLANE else None
        frames.append(LabelledFrame(Path(source.name), image.shape, out["boxes"][found], names, plane=plane))
    return frames


def fit_anchors(frames: Sequence[LabelledFrame], canvas_size: Sequence[int], count: int) -> list[list[float]]:
    """`count` typical `(width, height)` of the boxes on the canvas, smallest first: k-means on log sizes."""
    sizes = np.vstack(
        [box_ops.sizes(frame.boxes) * np.divide(canvas_size, frame.size)[::-1] for frame in frames]
    )
    clusters = KMeans(min(count, len(sizes)), n_init=4, random_state=0).fit(np.log(sizes))
    return sorted(np.exp(clusters.cluster_centers_).round(1).tolist(), key=np.prod)


def training_stream(
    frames: Sequence[LabelledFrame], classes: Sequence[str], batch_size: int, seed: int, start_batch: int
) -> tf.data.Dataset:
    """Endless augmented batches."""
    weighted = [frame for frame in frames for _ in range(_BOXED_FRAME_REPEATS if frame.names else 1)]
    batches = detection_dataset(
        weighted, classes, batch_size=batch_size, seed=seed, repeat=True, start_batch=start_batch
    )
    # A model trims black borders, which undoes zooming out. Two lit corners in every other frame stop
    # the trim, as a screen's lettering does, so that small heads are seen too.
    marks = np.zeros((batch_size, *batches.element_spec[0].shape[1:]), np.uint8)
    marks[::2, 0, 0] = marks[::2, -1, -1] = 128
    return batches.map(lambda images, targets: (tf.maximum(images, marks), targets))
