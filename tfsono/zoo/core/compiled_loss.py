"""The loss given to `compile`, applied to each frame with the targets in the form that it expects."""

from typing import Any

import keras
import tensorflow as tf

from tfsono.errors import InputError

_MEAN_REDUCTIONS = ("sum_over_batch_size", "mean")


def check_loss(loss: Any) -> None:
    if not (isinstance(loss, str) or callable(loss)):
        raise InputError("loss must be one name, function or keras.Loss, for this model has one target")
    if getattr(keras.losses.get(loss), "reduction", "mean") not in _MEAN_REDUCTIONS:
        raise InputError("a batch's loss is the mean over its frames; leave the loss's reduction as it is")


def is_categorical(loss: Any) -> bool:
    """Whether it expects probabilities that sum to 1 over the classes."""
    return "categorical" in _name(keras.losses.get(loss))


def is_overlap(loss: Any) -> bool:
    """Whether it scores whole masks, and so has no value for each pixel."""
    return _name(keras.losses.get(loss)) in ("dice", "tversky")


def class_loss(loss: Any, targets: tf.Tensor, logits: tf.Tensor, label_smoothing: float = 0.0) -> tf.Tensor:
    """The loss at each place of `logits` `(..., classes)`; by default, cross-entropy.

    `targets` are class indices `(...)`, or one-hot or soft rows `(..., classes)`. Keras's own losses get
    whichever they need; a function of the user's gets them as they are.
    """
    count = logits.shape[-1]
    if targets.shape.rank == logits.shape.rank and (targets.shape[-1] or 1) > 1:
        rows = tf.cast(targets, tf.float32)
    else:
        indices = tf.reshape(tf.cast(targets, tf.int32), tf.shape(logits)[:-1])
        known = tf.reduce_all((indices >= 0) & (indices < count))
        tf.debugging.Assert(known, ["a label is no index into `model.classes`"])
        rows = tf.one_hot(indices, count)
    if not loss:
        return keras.losses.categorical_crossentropy(rows, logits, True, label_smoothing)
    function = keras.losses.get(loss)
    if function.__module__.startswith("keras."):
        targets = tf.cast(tf.argmax(rows, -1), tf.float32) if "sparse" in _name(function) else rows
    if is_categorical(loss):
        return _applied(function, targets, logits, keras.activations.softmax(logits))
    # Each class against the rest. Keras would take a softmax's logits for those of a sigmoid.
    probabilities = tf.identity(tf.nn.softmax(logits))
    odds = tf.math.log(probabilities + 1e-7) - tf.math.log1p(1e-7 - probabilities)
    return _applied(function, targets, odds, probabilities)


def binary_loss(loss: Any, targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """The loss at each place of `logits` `(..., 1)`, for `targets` of that shape in 0..1."""
    return _applied(keras.losses.get(loss), targets, logits, keras.activations.sigmoid(logits))


def _name(function: Any) -> str:
    return getattr(function, "__name__", type(function).__name__).lower()


def _applied(function: Any, targets: tf.Tensor, logits: tf.Tensor, probabilities: tf.Tensor) -> tf.Tensor:
    wants_logits = isinstance(function, keras.Loss) and function.get_config().get("from_logits")
    # A `Loss` object's `call` gives one value a place; calling the object would average them.
    losses = getattr(function, "call", function)(targets, logits if wants_logits else probabilities)
    # Some, such as Dice, give one value a frame or a batch.
    missing_axes = logits.shape.rank - 1 - losses.shape.rank
    losses = tf.reduce_mean(losses, -1) if missing_axes < 0 else losses[(..., *[None] * missing_axes)]
    return tf.broadcast_to(losses, tf.shape(logits)[:-1])
