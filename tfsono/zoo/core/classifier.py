"""What the networks that give one class a frame share."""

from typing import Any

import keras
import tensorflow as tf

from tfsono.zoo.model import ZooModel


class Classifier(ZooModel):
    """Call: frames give `probabilities` `(batch, classes)`. `fit` takes frames and class indices.

    It uses the loss and metrics given to `compile`; by default, cross-entropy and accuracy.
    """

    task = "classification"
    label_smoothing = 0.0  # of the default loss

    def probabilities(self, images: tf.Tensor, training: bool) -> tf.Tensor:
        raise NotImplementedError

    def call(self, images: tf.Tensor, training: bool = False) -> dict[str, tf.Tensor]:
        return {"probabilities": self.probabilities(images, training)}

    def compile_for_tuning(self) -> None:
        self.compile(optimizer=self.tuning_optimizer(), metrics=["accuracy"])

    def loss_terms(self, images: Any, targets: tf.Tensor, training: bool) -> dict[str, tf.Tensor]:
        probabilities = self.probabilities(images, training)
        self.compute_metrics(images, targets, probabilities)
        if self.label_smoothing and not self.loss:
            wanted = tf.one_hot(tf.cast(tf.reshape(targets, [-1]), tf.int32), len(self.classes))
            return {
                "class": keras.losses.categorical_crossentropy(
                    wanted, probabilities, False, self.label_smoothing
                )
            }
        loss = keras.losses.get(self.loss or "sparse_categorical_crossentropy")
        # A `Loss` object's `call` gives one value a frame; calling the object would average them.
        return {"class": getattr(loss, "call", loss)(targets, probabilities)}
