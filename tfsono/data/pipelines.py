"""Batched tf.data pipelines that `model.fit` takes as they are.

Images are uint8 (batch, height, width, 1). All frames of a set have one shape: each is scaled down to
`max_side` and padded with black at the right and bottom. Each dataset has a `records` attribute, for
`check_disjoint`, and those with classes have `classes`. Models find both through any transformation.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfsono.data.arrays import as_frames, as_label_names, as_masks, is_array_pair
from tfsono.data.augment import warp_boxes, warp_image
from tfsono.data.canvas import CommonShape, ImageSource, Size
from tfsono.data.labels import (
    ClassifiedFrame,
    LabelledFrame,
    MaskedFrame,
    Record,
    box_classes,
    class_indices,
    frame_classes,
    plane_index,
    read_boxes,
    read_classes,
    read_masks,
)
from tfsono.data.options import DatasetOptions, DatasetSettings
from tfsono.data.provenance import with_provenance
from tfsono.data.readers import read_image
from tfsono.data.stream import batch_stream
from tfsono.errors import InputError
from tfsono.files import PathLike

ArrayPair = tuple[ArrayLike, ArrayLike]
# From a frame's index, and the affine map that moved it if any, to its target.
TargetMaker = Callable[[int, np.ndarray | None], Any]


def detection_dataset(
    labels: PathLike | Sequence[LabelledFrame],
    classes: Sequence[str] | None = None,
    *,
    absent_ok: bool = False,
    **options: Unpack[DatasetOptions],
) -> tf.data.Dataset:
    """Batches of `(images, targets)` for a detector.

    The targets are `boxes`, float32 (batch, n, 4) xyxy in the batch's pixels; `labels`, int32 (batch, n)
    into `classes` with -1 as padding; and `plane`, int32 (batch,) into `anatomy.PLANES`, -1 if not given.

    Args:
        labels: A path that `read_boxes` reads, or its records.
        classes: The classes to train, in the model's order; by default, those of the labels.
            Boxes of other classes are left out, as are crowd boxes.
        absent_ok: Allow a class that the labels do not have.
        options: `split`, `batch_size`, `augment`, `seed` and more; see `DatasetOptions`.
    """
    settings = DatasetSettings(**options)
    frames = settings.choose(labels, read_boxes, LabelledFrame)
    found = box_classes(frames)
    if not found:
        raise InputError(f"{frames[0].origin or frames[0].image}: neither this frame nor any other has a box")
    classes = found if classes is None else classes
    indices = _folded(class_indices(classes, found, absent_ok))
    canvas = CommonShape([frame.size for frame in frames], settings.max_side)
    kept_rows = [
        [row for row, name in enumerate(frame.names) if name.casefold() in indices and not frame.crowd[row]]
        for frame in frames
    ]
    max_boxes = max(1, *map(len, kept_rows))

    def make_target(index: int, warp: np.ndarray | None) -> dict[str, Any]:
        frame, rows = frames[index], kept_rows[index]
        size = canvas.scaled_size(frame.size)
        boxes = frame.boxes[rows] * np.divide(size, frame.size)[[1, 0, 1, 0]]
        box_labels = np.array([indices[frame.names[row].casefold()] for row in rows], np.int32)
        if warp is not None:
            boxes, visible = warp_boxes(boxes, warp, size)
            boxes, box_labels = boxes[visible], box_labels[visible]
        padded_boxes, padded_labels = np.zeros((max_boxes, 4), np.float32), np.full(max_boxes, -1, np.int32)
        padded_boxes[: len(boxes)], padded_labels[: len(boxes)] = boxes, box_labels
        return {"boxes": padded_boxes, "labels": padded_labels, "plane": np.int32(plane_index(frame.plane))}

    return _dataset(_files(frames), frames, canvas, make_target, settings, classes)


def classification_dataset(
    labels: PathLike | Sequence[ClassifiedFrame] | ArrayPair,
    classes: Sequence[str] | None = None,
    *,
    absent_ok: bool = False,
    **options: Unpack[DatasetOptions],
) -> tf.data.Dataset:
    """Batches of `(images, labels)`, with labels int32 (batch,) into `classes`.

    Args:
        labels: A path that `read_classes` reads, its records, or a pair `(images, labels)` of arrays or
            lists. There, labels are names, or indices into `classes`.
        classes: The classes to train, in the model's order; by default, those of the labels, sorted.
            Frames of other classes are left out.
        absent_ok: Allow a class that the labels do not have.
        options: `split`, `batch_size`, `augment`, `seed` and more; see `DatasetOptions`.
    """
    settings = DatasetSettings(**options)
    records: list[ClassifiedFrame] = []
    sources: Sequence[ImageSource]
    if is_array_pair(labels):
        sources = as_frames(labels[0], settings.split)
        names, found = as_label_names(labels[1], classes, len(sources))
    else:
        records = settings.choose(labels, read_classes, ClassifiedFrame)
        sources, names, found = _files(records), [record.label for record in records], frame_classes(records)
    classes = found if classes is None else classes
    indices = _folded(class_indices(classes, found, absent_ok))
    kept = [row for row, name in enumerate(names) if name.casefold() in indices]
    if not kept:
        raise InputError(f"none of the {len(names)} chosen frames is of class {', '.join(classes)}")
    sources, records = [sources[row] for row in kept], records and [records[row] for row in kept]
    targets = np.array([indices[names[row].casefold()] for row in kept], np.int32)
    canvas = CommonShape(_sizes(sources, records), settings.max_side)
    return _dataset(sources, records, canvas, lambda index, _: targets[index], settings, classes)


def segmentation_dataset(
    labels: PathLike | Sequence[MaskedFrame] | ArrayPair, **options: Unpack[DatasetOptions]
) -> tf.data.Dataset:
    """Batches of `(images, masks)`, with masks uint8 0 or 1 in the images' shape.

    Args:
        labels: A path that `read_masks` reads, its records, or a pair `(images, masks)` of arrays or lists.
        options: `split`, `batch_size`, `augment`, `seed` and more; see `DatasetOptions`.
    """
    settings = DatasetSettings(**options)
    records: list[MaskedFrame] = []
    sources: Sequence[ImageSource]
    masks: Sequence[ImageSource]
    if is_array_pair(labels):
        sources = frames = as_frames(labels[0], settings.split)
        masks = [_soft(mask) for mask in as_masks(labels[1], frames)]
    else:
        records = settings.choose(labels, read_masks, MaskedFrame)
        sources, masks = _files(records), [Path(record.mask) for record in records]
    canvas = CommonShape(_sizes(sources, records), settings.max_side)
    settings = replace(settings, cache_bytes=settings.cache_bytes // 2)  # Half for images, half for masks.
    by_mask = {Path(record.mask): record for record in records}
    load_mask = canvas.loader(masks, lambda path: _soft(by_mask[path].read_mask()), settings.cache_bytes)

    def make_target(index: int, warp: np.ndarray | None) -> np.ndarray:
        mask = load_mask(index) if warp is None else warp_image(load_mask(index), warp)
        return canvas.pad((mask > 127).view(np.uint8))

    return _dataset(sources, records, canvas, make_target, settings)


def _dataset(
    sources: Sequence[ImageSource],
    records: Sequence[Record],
    canvas: CommonShape,
    make_target: TargetMaker,
    settings: DatasetSettings,
    classes: Sequence[str] | None = None,
) -> tf.data.Dataset:
    load_image = canvas.loader(sources, read_image, settings.cache_bytes)
    augmentation = settings.augmentation(records)

    def stream(make_inputs: Callable[[np.ndarray, int, np.ndarray | None], Any]) -> tf.data.Dataset:
        def make_example(index: int, rng: np.random.Generator) -> tuple[Any, Any]:
            image, warp = load_image(index), None
            if augmentation:
                warp = augmentation.draw_warp(image.shape, rng)
                image = augmentation.change_appearance(warp_image(image, warp), rng)
            return make_inputs(image, index, warp), make_target(index, warp)

        dataset = batch_stream(
            make_example,
            len(sources),
            batch_size=settings.batch_size,
            shuffle=bool(augmentation) if settings.shuffle is None else settings.shuffle,
            seed=settings.seed,
            repeat=settings.repeat,
            start_batch=settings.start_batch,
        )
        return with_provenance(dataset, records, classes)

    @cache
    def with_proposals(search: Callable[[np.ndarray, int], np.ndarray], count: int) -> tf.data.Dataset:
        """The same batches with `count` proposals a frame, which are sought once and then warped with it."""
        found = cache(lambda index: search(load_image(index)[..., None], count))

        def make_inputs(image: np.ndarray, index: int, warp: np.ndarray | None) -> dict[str, np.ndarray]:
            proposals = found(index)
            if warp is not None:
                moved, is_visible = warp_boxes(proposals, warp, image.shape)
                proposals = moved * (is_visible & proposals.any(axis=1))[:, None]
            return {"images": canvas.pad(image), "proposals": proposals}

        return stream(make_inputs)

    plain = stream(lambda image, *_: canvas.pad(image))
    plain.with_proposals = with_proposals
    return plain


def _files(records: Sequence[Record]) -> list[Path]:
    return [Path(record.image) for record in records]


def _sizes(sources: Sequence[ImageSource], records: Sequence[Record]) -> list[Size]:
    arrays = [source for source in sources if isinstance(source, np.ndarray)]
    return [record.size for record in records] or [array.shape[:2] for array in arrays]


def _folded(indices: dict[str, int]) -> dict[str, int]:
    return {name.casefold(): index for name, index in indices.items()}


def _soft(mask: np.ndarray) -> np.ndarray:
    """A bool mask as 0 or 255, so that its edge can be interpolated as the image is and then cut at half."""
    return mask * np.uint8(255)
