"""Batched tf.data pipelines that `model.fit` takes as they are."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.data.augment import Augmentation, warp_boxes, warp_image
from tfsono.data.canvas import Canvas
from tfsono.data.labels import LabelledFrame, box_classes, class_indices, plane_index, read_boxes
from tfsono.data.readers import read_image
from tfsono.data.stream import batch_stream
from tfsono.files import PathLike


def detection_dataset(
    labels: PathLike | Sequence[LabelledFrame],
    classes: Sequence[str] | None = None,
    *,
    batch_size: int = 4,
    augment: bool | Augmentation = True,
    shuffle: bool | None = None,
    seed: int = 0,
    max_side: int = 640,
    repeat: bool = False,
    start_batch: int = 0,
    cache_bytes: int = 2**29,
) -> tf.data.Dataset:
    """Batches of `(images, {"boxes", "labels", "plane"})`."""
    frames = read_boxes(labels) if isinstance(labels, str | os.PathLike) else list(labels)
    found = box_classes(frames)
    indices = class_indices(found if classes is None else classes, found)
    augmentation = Augmentation() if augment is True else augment
    canvas = Canvas((frame.size for frame in frames), max_side, cache_bytes)

    def targets_of(frame: LabelledFrame) -> tuple[np.ndarray, np.ndarray, np.int32]:
        rows = [row for row, name in enumerate(frame.names) if name in indices and not frame.crowd[row]]
        scale = np.divide(canvas.scaled_size(frame.size), frame.size)[[1, 0, 1, 0]]
        box_labels = np.array([indices[frame.names[row]] for row in rows], np.int32)
        return frame.boxes[rows] * scale, box_labels, np.int32(plane_index(frame.plane))

    targets = [targets_of(frame) for frame in frames]
    max_boxes = max(1, *(len(boxes) for boxes, _, _ in targets))

    def make_example(index: int, rng: np.random.Generator) -> Any:
        image = canvas.load(frames[index].image, read_image)
        boxes, box_labels, plane = targets[index]
        if augmentation:
            warp = augmentation.draw_warp(image.shape, rng)
            boxes, visible = warp_boxes(boxes, warp, image.shape)
            boxes, box_labels = boxes[visible], box_labels[visible]
            image = augmentation.change_appearance(warp_image(image, warp), rng)
        padded_boxes, padded_labels = np.zeros((max_boxes, 4), np.float32), np.full(max_boxes, -1, np.int32)
        padded_boxes[: len(boxes)], padded_labels[: len(boxes)] = boxes, box_labels
        return canvas.pad(image), {"boxes": padded_boxes, "labels": padded_labels, "plane": plane}

    target_spec = {
        "boxes": tf.TensorSpec((max_boxes, 4), tf.float32),
        "labels": tf.TensorSpec((max_boxes,), tf.int32),
        "plane": tf.TensorSpec((), tf.int32),
    }
    return batch_stream(
        make_example,
        (tf.TensorSpec(canvas.shape, tf.uint8), target_spec),
        len(frames),
        batch_size=batch_size,
        shuffle=bool(augmentation) if shuffle is None else shuffle,
        seed=seed,
        repeat=repeat,
        start_batch=start_batch,
    )
