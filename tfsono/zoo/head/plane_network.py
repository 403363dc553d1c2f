"""A second, small network whose answers on a head are averaged with a larger detector's own."""

import keras
import tensorflow as tf

from tfsono import layers
from tfsono.anatomy import FLAGS, PLANES
from tfsono.layers.head.skull import Skull
from tfsono.zoo.backbones.trunks import build_trunk
from tfsono.zoo.core.precision import precision_scope
from tfsono.zoo.detection.overview import build_overview
from tfsono.zoo.head.grading import summary_classifier

TRUNK, OVERVIEW_WIDTH = "resnet18_slim", 128


class CropClassifier(keras.Model):
    """The grading half of `transthalamic_yolov2`, under the same names so that its weights can be borrowed.

    Call: uint8 `(batch, height, width)` and a `Skull` give the logits of `PLANES` and of `FLAGS`, each the
    mean over the crop and its mirror image.
    """

    def __init__(self, window: layers.SkullWindow, precision: str) -> None:
        super().__init__(name="plane_network", dtype="float32")
        self.window, self.normalize = window, layers.ContrastNormalization()
        with precision_scope(precision):
            self.trunk = build_trunk(TRUNK, window.size)
            self.overview = build_overview(self.trunk.outputs[1].shape[1:], OVERVIEW_WIDTH)
        summary_width = self.overview.outputs[1].shape[1]
        self.plane_classifier = summary_classifier(len(PLANES), summary_width, "plane")
        self.flag_classifier = summary_classifier(len(FLAGS), summary_width, "flags")
        self.built = True

    def call(self, grey: tf.Tensor, skull: Skull) -> tuple[tf.Tensor, tf.Tensor]:
        canvas = self.normalize(self.window(grey, skull)[0])
        both_ways = self.trunk(tf.concat([canvas, tf.reverse(canvas, [2])], axis=0), training=False)[1]
        summary = tf.add_n(tf.split(tf.cast(self.overview(both_ways, training=False)[1], tf.float32), 2)) / 2
        return self.plane_classifier(summary), self.flag_classifier(summary)
