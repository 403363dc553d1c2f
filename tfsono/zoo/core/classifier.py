"""What the models that give one class a frame share."""

from typing import Any

import tensorflow as tf

from tfsono.zoo.core.compiled_loss import class_loss
from tfsono.zoo.core.gradient import SCORED, GradientModel
from tfsono.zoo.model import ZooModel


class Classifier(ZooModel):
    """Call: frames give `probabilities` `(batch, classes)`. `fit` takes frames and class indices."""

    task = "classification"
    default_metrics = ("accuracy",)

    def probabilities(self, images: tf.Tensor, training: bool) -> tf.Tensor:
        raise NotImplementedError

    def call(self, images: tf.Tensor, training: bool = False) -> dict[str, tf.Tensor]:
        return {"probabilities": self.probabilities(images, training)}


class NetworkClassifier(Classifier, GradientModel):
    """It trains on the loss and reports the metrics given to `compile`: cross-entropy and accuracy."""

    loss_names = ("class",)
    takes_loss_and_metrics = takes_class_weight = True
    label_smoothing = 0.0  # of the default loss

    def loss_terms(self, images: Any, targets: tf.Tensor, training: bool) -> dict[str, Any]:
        probabilities = self.probabilities(images, training)
        logits = tf.math.log(probabilities + 1e-30)
        return {
            "class": class_loss(self.loss, targets, logits, self.label_smoothing),
            SCORED: (targets, probabilities),
        }
