"""A U-Net's compiled losses and metrics, against Keras's and scikit-learn's on the same canvas."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.metrics import jaccard_score

import tfsono
from tests.zoo_cases import CASES, head_frames, head_masks
from tfsono.zoo.core.gradient import SCORED


def build(classes):
    keras.utils.set_random_seed(0)
    return tfsono.zoo.build("unet", classes, precision="float32", **CASES["unet"].settings)


@pytest.fixture(scope="module")
def binary():
    return build(["head"])


def canvas(class_count):
    rng = np.random.default_rng(0)
    labels = rng.integers(class_count + 1, size=(2, 6, 6))
    logits = np.float32(rng.normal(size=(2, 6, 6, class_count)))
    return labels, tf.one_hot(labels - 1, class_count), tf.constant(logits)


@pytest.mark.parametrize(
    "loss", ["dice", "mse", keras.losses.Tversky(alpha=0.3), keras.losses.BinaryFocalCrossentropy()]
)
def test_a_loss_sees_the_mask_and_a_sigmoid(binary, loss):
    _, wanted, logits = canvas(1)
    binary.compile(loss=loss)
    expected = np.mean(keras.losses.get(loss)(wanted, tf.constant(1 / (1 + np.exp(-logits)))))
    assert np.mean(binary.mask_terms(wanted, logits, False)["pixel"]) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("classes", [["a"], ["a", "b"]])
def test_mean_iou_scores_the_mask_that_predict_would_give(classes):
    model, (labels, wanted, logits) = build(classes), canvas(len(classes))
    model.compile(metrics=[keras.metrics.MeanIoU(len(classes) + 1, name="iou")])
    found = model.compute_metrics(None, *model.mask_terms(wanted, logits, False)[SCORED])["iou"]
    mask = np.where(np.max(logits, -1) > 0, np.argmax(logits, -1) + 1, 0)
    assert float(found) == pytest.approx(jaccard_score(labels.ravel(), mask.ravel(), average="macro"))


def test_class_weight_weighs_each_pixel_in_training_only(binary):
    labels, wanted, logits = canvas(1)
    binary.compile()
    binary.use_class_weight({"head": 3})
    errors = np.log1p(np.exp(np.where(labels, -1, 1) * logits[..., 0]))
    for training, weights in ((True, 1 + 2 * labels), (False, 1)):
        found = binary.mask_terms(wanted, logits, training)["pixel"]
        np.testing.assert_allclose(found, np.mean(errors * weights, (1, 2)), rtol=1e-5)
    binary.compile(loss="dice")
    with pytest.raises(tfsono.InputError, match="whole masks"):
        binary.use_class_weight({"head": 3})


def test_frames_train_in_the_forms_that_predict_takes(binary):
    binary.compile()
    frames, masks = tf.constant(head_frames()), tf.constant(head_masks(binary))
    losses = [binary.compute_loss(one, masks, training=False) for one in (frames, frames[..., 0])]
    assert losses[0] == losses[1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="not normalised"):
        binary.compute_loss(frames / 255, masks)
