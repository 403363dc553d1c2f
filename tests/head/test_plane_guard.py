"""The plane head answers only for the features that it was trained on, however they were changed."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfsono
from tests.zoo_cases import CASES, box_targets, head_frames

IMAGES = head_frames()


@pytest.fixture(scope="module")
def original():
    keras.utils.set_random_seed(0)
    model = tfsono.zoo.build("yolov2", precision="float32", training_scales=[1], **CASES["yolov2"].settings)
    assert not model.output_state()
    model.trust_plane_head()
    return model


@pytest.fixture
def model(original):
    twin = original.copy()
    twin.compile_for_tuning()
    return twin


def batch(model, planes):
    return IMAGES, {**box_targets(model), "plane": np.array(planes)}


def batches(model, planes, count=1):
    return tf.data.Dataset.from_tensors(batch(model, planes)).repeat(count)


def custom_loop(model):
    with tf.GradientTape() as tape:
        loss = sum(model.loss_terms(*model.unpack(batch(model, [-1] * 4)), training=True).values())
    weights = model.trunk.trainable_weights
    keras.optimizers.SGD(0.01).apply(tape.gradient(loss, [weight.value for weight in weights]), weights)


def after_a_complete_run(model):
    model.fit(batches(model, range(4), 16), verbose=0)
    assert model.output_state()
    model.fit(batches(model, [0] * 4), initial_epoch=1, epochs=2, verbose=0)


ROUTES = {
    "one frame of each plane, many epochs": lambda model: model.fit(
        batches(model, range(4)), epochs=20, verbose=0
    ),
    "initial_epoch": after_a_complete_run,
    "train_on_batch": lambda model: model.train_on_batch(*batch(model, [-1] * 4)),
    "custom loop": custom_loop,
    "set_weights": lambda model: model.trunk.set_weights(
        [1.01 * value for value in model.trunk.get_weights()]
    ),
}


@pytest.mark.parametrize("route", ROUTES)
def test_moving_the_features_without_enough_planes_withdraws_the_plane(model, route, tmp_path):
    ROUTES[route](model)
    assert not model.output_state()
    model.save(tmp_path / "tuned.keras")
    assert not tfsono.zoo.load(tmp_path / "tuned.keras").output_state()


def test_a_withdrawn_plane_takes_the_verdict_with_it_and_returns_with_its_weights(model):
    before = model.get_weights()
    ROUTES["set_weights"](model)
    assert set(model.predict(IMAGES)) == {"boxes", "labels", "confidence", "num_detections", "score"}
    model.set_weights(before)
    assert {"plane_probabilities", "standard", "quality"} <= set(model.predict(IMAGES))


def test_few_or_one_sided_labels_leave_the_plane_head_of_a_frozen_trunk_alone(model):
    model.freeze_for_tuning()
    model.compile_for_tuning()
    before = model.plane_classifier.get_weights()
    model.fit(batches(model, [0] * 4, 8).concatenate(batches(model, range(4))), epochs=15, verbose=0)
    np.testing.assert_allclose(model.plane_classifier.kernel, before[0], atol=1e-6)
    assert model.output_state()
