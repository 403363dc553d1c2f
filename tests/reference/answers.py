"""Runs in the TensorFlow 2.15 environment: `python answers.py CASE INPUTS.npz OUTPUT.npy`.

Each function below answers one case. It gets the arrays that `conftest.ask` was given.
"""

import sys

import keras_cv
import numpy as np
import tensorflow as tf
import tensorflow_addons as tfa


def roi_pooler(features, boxes):
    height, width = features.shape[1:3]
    pooler = keras_cv.layers.ROIPooler("xyxy", target_size=[2, 2], image_shape=[height, width, 3])
    return pooler(tf.constant(features), tf.constant(boxes))


def anchors(sides, ratios, image):
    generator = keras_cv.layers.AnchorGenerator(
        "xyxy",
        sizes=sides[:1].tolist(),
        scales=(sides / sides[0]).tolist(),
        aspect_ratios=ratios.tolist(),
        strides=[16],
    )
    return generator(image=tf.constant(image))[0]


def suppression(boxes, scores):
    layer = keras_cv.layers.NonMaxSuppression(
        "xyxy", False, iou_threshold=0.4, confidence_threshold=0.0, max_detections=60
    )
    return layer(tf.constant(boxes), tf.constant(scores[..., None]))["confidence"]


def smooth_l1(errors):
    return keras_cv.losses.SmoothL1Loss(l1_cutoff=1.0, reduction="none")(
        tf.zeros_like(errors), tf.constant(errors)
    )


def mean_filter(images, size):
    return tfa.image.mean_filter2d(tf.constant(images), int(size))


def median_filter(images):
    return tfa.image.median_filter2d(tf.constant(images), 3)


def equalize(images):
    return tfa.image.equalize(tf.constant(images))


def warmup_requests(path):
    from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

    requests = [
        PredictionLog.FromString(row.numpy()).predict_log.request
        for row in tf.data.TFRecordDataset(str(path))
    ]
    return [
        f"{one.model_spec.signature_name} {tf.make_ndarray(one.inputs['images']).tolist()}"
        for one in requests
    ]


if __name__ == "__main__":
    case, inputs, output = sys.argv[1:]
    np.save(output, np.asarray(globals()[case](**np.load(inputs))))
