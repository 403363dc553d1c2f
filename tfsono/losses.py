"""Loss terms that the detectors share. Each gives one value a frame, whatever else is in the batch."""

import tensorflow as tf


def smooth_l1(errors: tf.Tensor, cutoff: float = 1.0) -> tf.Tensor:
    """Element-wise: `x² / 2` for `|x| < 1`, else `|x| - 1/2`. `cutoff` moves the bend."""
    size = tf.abs(errors)
    return tf.where(size < cutoff, 0.5 * size * size / cutoff, size - 0.5 * cutoff)


def focal(is_object: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """Cross-entropy times the squared error (Lin et al., 2017), so that easy background counts little."""
    wanted = tf.cast(is_object, logits.dtype)
    return tf.nn.sigmoid_cross_entropy_with_logits(wanted, logits) * (wanted - tf.sigmoid(logits)) ** 2


def masked_mean(values: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """The mean along the last axis of the values that `mask` selects; 0 where it selects none."""
    total = tf.reduce_sum(tf.where(mask, values, 0.0), axis=-1)
    return total / tf.maximum(tf.reduce_sum(tf.cast(mask, values.dtype), axis=-1), 1.0)


def box_loss(
    predicted: tf.Tensor, wanted: tf.Tensor, foreground: tf.Tensor, cutoff: float = 1.0
) -> tf.Tensor:
    """Smooth-L1, summed over the four offsets and averaged over each frame's foreground."""
    errors = tf.where(foreground[..., None], predicted - wanted, 0.0)
    return masked_mean(tf.reduce_sum(smooth_l1(errors, cutoff), axis=-1), foreground)
