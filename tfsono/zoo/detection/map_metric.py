"""Mean average precision as a Keras metric, for checkpoints and early stopping."""

import keras
import numpy as np
import tensorflow as tf

from tfsono import boxes as box_ops

_BINS = 1000
_LOGIT_RANGE = 12.0


class BinnedMeanAveragePrecision(keras.metrics.Metric):
    """COCO's 101-point mAP at IoU 0.5, with confidences counted in bins so that replicas can be summed.

    A detection competes only for the true box that it overlaps most; `tfsono evaluate` is exact.
    """

    def __init__(self, class_count: int, name: str = "map50") -> None:
        super().__init__(name=name)
        self.class_count = class_count
        self.hits = self.add_variable((class_count, _BINS), "zeros", name="hits")
        self.detections = self.add_variable((class_count, _BINS), "zeros", name="detections")
        self.truths = self.add_variable((class_count,), "zeros", name="truths")

    def update_state(self, truth: dict[str, tf.Tensor], found: dict[str, tf.Tensor]) -> None:
        same_class = (found["labels"][..., None] == truth["labels"][:, None]) & (
            truth["labels"][:, None] >= 0
        )
        overlap = tf.where(same_class, box_ops.iou(found["boxes"], truth["boxes"]), 0.0)
        claims = tf.one_hot(tf.argmax(overlap, axis=2), tf.shape(overlap)[2]) * tf.cast(
            overlap >= 0.5, tf.float32
        )
        hit = tf.reduce_sum(claims * tf.cast(tf.cumsum(claims, axis=1) == 1, tf.float32), axis=2)
        negative_logit = tf.math.log1p(-found["confidence"]) - tf.math.log(found["confidence"])
        rank = tf.clip_by_value((negative_logit / _LOGIT_RANGE + 1) / 2 * _BINS, 0, _BINS - 1)
        bins = tf.one_hot(tf.cast(rank, tf.int32), _BINS)
        classes = tf.one_hot(found["labels"], self.class_count)
        self.hits.assign_add(tf.einsum("bnc,bnk->ck", classes * hit[..., None], bins))
        self.detections.assign_add(tf.einsum("bnc,bnk->ck", classes, bins))
        self.truths.assign_add(tf.reduce_sum(tf.one_hot(truth["labels"], self.class_count), axis=(0, 1)))

    def result(self) -> tf.Tensor:
        hits, truths = tf.cumsum(self.hits, axis=1), tf.convert_to_tensor(self.truths)
        precision = tf.math.divide_no_nan(hits, tf.cumsum(self.detections, axis=1))
        recall = tf.cast(hits, tf.float64) / tf.cast(truths[:, None], tf.float64)
        reached = recall[:, None] >= np.linspace(0, 1, 101)[:, None]  # in pycocotools' own arithmetic
        average = tf.reduce_mean(tf.reduce_max(tf.where(reached, precision[:, None], 0.0), axis=2), axis=1)
        return tf.math.divide_no_nan(tf.reduce_sum(average), tf.reduce_sum(tf.sign(truths)))
