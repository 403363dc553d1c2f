"""Turning what a caller hands to `predict` into checked batches of one size each, and joining the answers."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import cv2
import numpy as np

from tfsono.errors import InputError

MAX_SIDE_PX = 16384
MAX_PIXELS_A_CALL = 2**23  # bounds memory when frames are large


def batches(
    images: Any, batch_size: int, dtype: str, max_pixels: int = MAX_PIXELS_A_CALL
) -> Iterator[np.ndarray]:
    """`(batch, height, width, 1 or 3)` arrays of `dtype`, in order, from an array, a list or a dataset."""
    frames = (_checked(frame, index, dtype) for index, frame in enumerate(each_frame(images)))
    for (height, width, _), alike in itertools.groupby(frames, key=np.shape):
        count = max(1, min(batch_size, max_pixels // (height * width)))
        while chunk := list(itertools.islice(alike, count)):
            yield chunk[0][None] if len(chunk) == 1 else np.stack(chunk)


def collected(answers: Iterable[dict[str, np.ndarray]]) -> dict[str, Any]:
    """The answers to successive batches as one. An output is a list of rows where their sizes differ."""
    if not (parts := list(answers)):
        raise InputError("there are no frames to predict on")
    return parts[0] if len(parts) == 1 else {key: _joined([part[key] for part in parts]) for key in parts[0]}


def _joined(parts: list[np.ndarray]) -> np.ndarray | list[np.ndarray]:
    if len({part.shape[1:] for part in parts}) == 1:
        return np.concatenate(parts)
    return [row for part in parts for row in part]


def is_dataset(x: Any) -> bool:
    """A `tf.data.Dataset` or Keras's `PyDataset`. Exports run without the modules that define them."""
    return hasattr(type(x), "element_spec") or hasattr(type(x), "num_batches")


def dataset_inputs(dataset: Any) -> Iterator[Any]:
    return (item[0] if isinstance(item, tuple) else item for item in dataset)


def each_frame(images: Any) -> Iterable[Any]:
    if is_dataset(images):
        return itertools.chain.from_iterable(map(each_frame, dataset_inputs(images)))
    if isinstance(images, Mapping):
        return each_frame(images["images"])
    if isinstance(images, list | tuple | Iterator):
        return images
    array = np.asarray(images)
    is_one_frame = array.ndim <= 2 or (array.ndim == 3 and array.shape[-1] in (1, 3, 4))
    return [array] if is_one_frame else array


def _checked(image: Any, index: int, dtype: str) -> np.ndarray:
    frame = np.asarray(image)
    if frame.dtype.kind not in "uif":
        raise InputError(
            f"frame {index} holds no numbers; `predict` takes arrays, and `tfsono.assess` takes files"
        )
    if frame.ndim == 2:
        frame = frame[..., None]
    if frame.ndim != 3 or frame.shape[2] not in (1, 3) or not frame.size:
        raise InputError(f"frame {index} has shape {np.shape(image)}; expected (height, width, 1 or 3)")
    if max(frame.shape) > MAX_SIDE_PX:
        raise InputError(f"frame {index} has shape {frame.shape}; the limit is {MAX_SIDE_PX} pixels a side")
    if frame.dtype.kind == "f" and not np.isfinite(frame).all():
        raise InputError(f"frame {index} holds NaN or infinity")
    if dtype == "uint8" and frame.dtype != np.uint8:
        darkest, brightest = frame.min(), frame.max()
        if darkest < 0 or brightest > 255 or 0 < brightest <= 1:
            raise InputError(f"frame {index} spans {darkest:g} to {brightest:g}; scale it to 0..255 (uint8)")
        frame = np.rint(frame)
    frame = frame.astype(dtype, copy=False)
    # The graph would give the same grey, ten times as slowly.
    return (
        cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)[..., None]
        if frame.shape[2] == 3 and dtype == "uint8"
        else frame
    )


def per_frame(outputs: Mapping[str, Any]) -> list[dict[str, Any]]:
    """What `predict` gives, as one dictionary for each frame."""
    return [dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True)]
