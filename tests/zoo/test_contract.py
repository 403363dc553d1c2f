"""What every entry and every architecture must do."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import cv2
import keras
import numpy as np
import pytest
import tensorflow as tf

import tfsono
from tests import elsewhere
from tests.zoo_cases import case_of
from tfsono.registry import ARCHITECTURES

ENTRIES = tfsono.zoo.list()
NAMES = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in (*ENTRIES, *ARCHITECTURES)]


@pytest.fixture(scope="session")
def processes():
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context) as with_tfsono, ProcessPoolExecutor(1, context) as without:
        yield with_tfsono, without


@pytest.fixture(scope="module", params=NAMES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def tuned(name):
    """The model after one `fit` for other classes, its weights before that, and the fit's history."""
    keras.utils.set_random_seed(0)
    case = case_of(name)
    if name in ENTRIES:
        model = tfsono.zoo.load(name, classes=case.new_classes(tfsono.zoo.card(name)["classes"]))
    else:
        model = tfsono.zoo.build(name, **case.settings)
    before = model.get_weights()
    history = model.fit(
        tf.data.Dataset.from_tensors((case.frames(), case.targets(model))), epochs=2, verbose=0
    )
    return model, before, history


@pytest.fixture(scope="module")
def exact(name, tuned):
    """In float32, where batches and exports differ by rounding alone; an entry as it ships."""
    return tfsono.zoo.load(name, precision="float32") if name in ENTRIES else tuned[0].copy("float32")


def mixed_frames(name):
    first, second, third = case_of(name).frames()[:3]
    return [first, second, cv2.resize(third, None, fx=1.3, fy=1.2)[..., None]]


def row(outputs, index):
    return {key: value[index] for key, value in outputs.items()}


def assert_same(got, wanted):
    assert got.keys() == wanted.keys()
    for key, value in wanted.items():
        unpadded = np.asarray(got[key])[tuple(map(slice, np.shape(value)))]
        np.testing.assert_allclose(
            unpadded.astype(float), np.asarray(value, float), atol=2e-3, rtol=1e-3, err_msg=key
        )


def test_fit_moves_the_weights_and_keeps_them_finite(tuned):
    model, before, history = tuned
    assert all(np.isfinite(weight).all() for weight in model.get_weights())
    assert all(np.isfinite(values).all() for values in history.history.values())
    assert any(not np.array_equal(old, new) for old, new in zip(before, model.get_weights(), strict=True))


def test_new_classes_keep_every_weight_that_does_not_depend_on_them(name, exact):
    classes = case_of(name).new_classes(exact.classes)
    changed = exact.copy(classes=classes)
    assert changed.classes == classes and changed.identity.endswith("@unsaved")
    unchanged = exact.copy()
    if hasattr(unchanged, "forget_novelty"):  # a new class must not be turned away as `other`
        unchanged.forget_novelty()
    old = unchanged.named_weights()
    for key, weight in changed.named_weights().items():
        if key not in exact.class_layers and key.rpartition("/")[0] not in exact.class_layers:
            np.testing.assert_array_equal(weight, old[key])


def test_a_frame_gets_the_same_answer_alone_or_with_others(name, exact):
    frames = mixed_frames(name)
    together = exact.predict(frames)
    for index, frame in enumerate(frames):
        assert_same(row(together, index), row(exact.predict(frame[None]), 0))
    assert_same(row(together, 0), row(exact.predict(frames[0].repeat(3, axis=-1)[None]), 0))
    assert exact.traced().experimental_get_tracing_count() == 1


def test_a_saved_model_opens_in_a_new_process(name, tuned, processes, tmp_path):
    model, images = tuned[0], case_of(name).frames()[:1]
    model.save(tmp_path / "tuned.keras")
    there = processes[0].submit(elsewhere.reload_and_predict, tmp_path / "tuned.keras", images)
    here = tfsono.zoo.load(tmp_path / "tuned.keras")
    assert here.classes == model.classes
    assert len(here.trainable_weights) == len(model.trainable_weights)
    wanted = model.predict(images)
    outputs, compiled = there.result()
    assert compiled
    assert_same(outputs, wanted)


def test_an_export_answers_like_predict_without_tfsono(name, exact, processes, tmp_path):
    if parts := exact.exportable_parts():  # the architecture's own tests join the parts up
        assert tf.saved_model.load(tfsono.serving.export(exact, tmp_path)).signatures.keys() == parts.keys()
        return
    if exact.export_obstacle():
        with pytest.raises(tfsono.InputError, match="cannot be exported"):
            tfsono.serving.export(exact, tmp_path)
        return
    folder = exact.export(tmp_path / "model")  # Keras's way to the same export
    frames = mixed_frames(name)
    each = [case_of(name).more_inputs(exact, frame[None]) for frame in frames]
    more = {key: np.concatenate([inputs[key] for inputs in each]) for key in each[0]}
    requests = [
        (
            "serving_default",
            {"images": [cv2.imencode(".png", frame)[1].tobytes() for frame in frames], **more},
        ),
        ("arrays", {"images": frames[2][None], **each[2]}),
    ]
    from_files, from_array = processes[1].submit(elsewhere.serve, folder, requests).result()
    wanted = exact.predict(frames)
    for index in range(len(frames)):
        assert_same(row(from_files, index), row(wanted, index))
    assert_same(row(from_array, 0), row(wanted, 2))
    stored = tf.train.list_variables(str(folder / "variables" / "variables"))
    assert (
        sum(int(np.prod(shape)) for key, shape in stored if key.startswith("weights")) == exact.count_params()
    )
    assert {key.partition("/")[0] for key, _ in stored} == {
        "weights",
        "classes",
        "_CHECKPOINTABLE_OBJECT_GRAPH",
    }
