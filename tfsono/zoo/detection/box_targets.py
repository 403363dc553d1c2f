"""The dictionaries of boxes that `fit` accepts, brought to one form."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfsono import boxes as box_ops
from tfsono.errors import InputError


def dense_targets(targets: Any, class_count: int, frame_keys: Sequence[str] = ()) -> dict[str, tf.Tensor]:
    """`boxes` (xyxy) and `labels` (-1 for padding), dense and checked, with any of `frame_keys`.

    Takes tfsono's and Keras 3's dictionaries, and KerasCV's with `classes` for `labels`; ragged or padded.
    """
    if not isinstance(targets, Mapping) or "boxes" not in targets or not {"labels", "classes"} & set(targets):
        raise InputError(
            "a detector's targets are {'boxes': ..., 'labels': ...}; see tfsono.data.detection_dataset"
        )
    boxes, labels = targets["boxes"], targets["labels" if "labels" in targets else "classes"]
    if isinstance(boxes, tf.RaggedTensor):
        boxes = boxes.to_tensor(shape=[None, None, 4])
    labels = tf.cast(labels, tf.int32)
    if isinstance(labels, tf.RaggedTensor):
        labels = labels.to_tensor(-1)
    # One more row of padding gives a batch without any box something to match against.
    labels = tf.pad(labels, [[0, 0], [0, 1]], constant_values=-1)
    boxes = tf.reshape(tf.cast(boxes, tf.float32), tf.concat([tf.shape(labels) - [0, 1], [4]], axis=0))
    boxes = tf.where(labels[..., None] >= 0, tf.pad(boxes, [[0, 0], [0, 1], [0, 0]]), 0.0)
    unusable = tf.where((labels >= 0) & ~tf.reduce_all(box_ops.sizes(boxes) > 0, axis=-1))
    tf.debugging.Assert(
        tf.size(unusable) == 0, ["boxes must be xyxy with an area; see (frame, box):", unusable]
    )
    tf.debugging.assert_less(labels, class_count, "a label is past the end of `model.classes`")
    of_frames = {key: tf.cast(targets[key], tf.int32) for key in frame_keys if key in targets}
    return {"boxes": boxes, "labels": labels, **of_frames}
