"""Checking images and labels that are already in memory."""

from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np

from tfsono.data.labels import Record
from tfsono.data.labels.classes import spellings
from tfsono.data.readers.pixels import to_grey
from tfsono.errors import InputError


def is_array_pair(labels: object) -> TypeGuard[tuple[Any, Any]]:
    """Whether this is `(images, targets)`, and not a path or records."""
    return isinstance(labels, tuple | list) and len(labels) == 2 and not isinstance(labels[0], Record)


def as_frames(images: Any, split: str | None) -> list[np.ndarray]:
    """Each image as uint8 grey (height, width), converted as an image file would be."""
    if split not in (None, "all"):
        raise InputError("arrays have no splits; to validate on them, pass augment=False")
    frames = [np.asarray(image) for image in images]
    if not frames:
        raise InputError("there are no images")
    for index, frame in enumerate(frames):
        is_image = frame.ndim == 2 or (frame.ndim == 3 and frame.shape[2] <= 4)
        if not (is_image and frame.size and frame.dtype.kind in "uif"):
            raise InputError(
                f"image {index} must be numbers of shape (height, width) or (height, width, channels)"
            )
        if frame.dtype != np.uint8 and not (np.isfinite(frame).all() and frame.min() >= 0):
            raise InputError(
                f"image {index} has negative or non-finite values; give grey levels, not normalised ones"
            )
    return [np.ascontiguousarray(to_grey(frame)) for frame in frames]


def as_label_names(
    labels: Any, classes: Sequence[str] | None, count: int
) -> tuple[list[str], tuple[str, ...]]:
    """Each frame's class name, and all the names. Numbers index `classes`, or else are their own names."""
    values = np.asarray(labels)
    if values.shape != (count,) or values.dtype.kind not in "UOiub":
        raise InputError(f"give one label for each of the {count} images: a name, or a whole number")
    if values.dtype.kind in "UO":
        if not all(isinstance(name, str) and name.strip() for name in values):
            raise InputError("some labels are names, and others are blank or not names")
        names = [name.strip() for name in values.tolist()]
        return names, tuple(spellings(names).values())
    class_count = max(count, 2**16) if classes is None else len(classes)
    if not 0 <= values.min() <= values.max() < class_count:
        raise InputError(f"labels run from {values.min()} to {values.max()}; give 0 to {class_count - 1}")
    known = tuple(map(str, range(int(values.max()) + 1)) if classes is None else classes)
    return [known[int(value)] for value in values], known


def as_masks(masks: Any, frames: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Each frame's mask as bool (height, width): whole numbers above 0, or probabilities above a half."""
    arrays = [np.asarray(mask) for mask in masks]
    if len(arrays) != len(frames):
        raise InputError(f"there are {len(frames)} images, but {len(arrays)} masks")
    for index, (mask, frame) in enumerate(zip(arrays, frames, strict=True)):
        if mask.shape not in (frame.shape, (*frame.shape, 1)):
            raise InputError(f"mask {index} has shape {mask.shape}, but its image {frame.shape}")
    return [mask.reshape(mask.shape[:2]) > 0.5 for mask in arrays]
