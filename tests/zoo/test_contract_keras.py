"""Every architecture honours what a Keras user asks of it, or refuses it."""

import dataclasses
import re

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfsono
from tests.zoo_cases import case_of
from tfsono import InputError
from tfsono.data import ClassifiedFrame
from tfsono.data.provenance import with_provenance
from tfsono.registry import ARCHITECTURES
from tfsono.zoo.core.gradient import GradientModel
from tfsono.zoo.core.optimizer import FusedAdam
from tfsono.zoo.core.precision import PRECISIONS

NAMES = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ARCHITECTURES]


@pytest.fixture(scope="module", params=NAMES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def built(name):
    keras.utils.set_random_seed(0)
    model = tfsono.zoo.build(name, precision="float32", **case_of(name).settings)
    if not isinstance(model, GradientModel):
        model.fit(tf.data.Dataset.from_tensors((case_of(name).frames(), case_of(name).targets(model))))
    return model


@pytest.fixture
def model(built):
    """Steps run eagerly, since tracing one for each test would take most of the time."""
    if isinstance(built, GradientModel):
        built.compile(
            keras.optimizers.SGD(0.0), metrics=list(built.default_metrics) or None, run_eagerly=True
        )
    return built


@pytest.fixture
def batch(name, built):
    return tf.nest.map_structure(tf.constant, (case_of(name).frames(), case_of(name).targets(built)))


def dataset_of(batch, classes, patient="1"):
    """As tfsono makes one, after what users do to it."""
    record = ClassifiedFrame(f"{patient}.png", (8, 8), "any", patient=patient)
    dataset = with_provenance(tf.data.Dataset.from_tensors(batch), [record], classes)
    return dataset.map(lambda images, targets: (images, targets)).cache().prefetch(1)


def loss_of(model, *batch, **options):
    return float(model.compute_loss(*batch, training=False, **options))


def test_classes_are_matched_by_name_in_fit_validation_and_evaluate(model, batch):
    images, targets = batch
    classes = [name.upper() for name in model.classes[::-1]]
    if isinstance(targets, dict):
        last = len(model.classes) - 1
        targets = {**targets, "labels": tf.where(targets["labels"] < 0, -1, last - targets["labels"])}
    elif model.task != "segmentation":  # whose datasets have one class
        targets = len(model.classes) - 1 - targets
    turned = dataset_of((images, targets), classes)
    options = model.fit_options((dataset_of((images, targets), classes, "2"),), {"validation_data": turned})
    for side in ("x", "validation_data"):
        tf.nest.map_structure(np.testing.assert_array_equal, next(iter(options[side]))[1], batch[1])
    wanted = model.evaluate(tf.data.Dataset.from_tensors(batch), verbose=0)
    assert model.evaluate(turned, verbose=0) == pytest.approx(wanted)


def test_foreign_classes_shared_patients_and_typos_are_refused(model, batch):
    own, foreign = dataset_of(batch, model.classes), dataset_of(batch, ["x", "y"], patient="2")
    for call in (
        lambda: model.fit(foreign),
        lambda: model.fit(own, validation_data=foreign),
        lambda: model.evaluate(foreign),
        lambda: model.fit(own.concatenate(foreign)),
    ):
        with pytest.raises(InputError, match="classes="):
            call()
    with pytest.raises(InputError, match="both sides"):
        model.fit(own, validation_data=dataset_of(batch, model.classes).take(1))
    with pytest.raises(InputError, match="takes no group"):
        model.fit(own, group=[0, 0, 1, 1])


def test_loss_weights_weigh_the_terms(model, batch):
    if not isinstance(model, GradientModel):
        for option in ({"loss_weights": [1.0]}, {"optimizer": "adam"}, {"loss": "mse"}):
            with pytest.raises(InputError, match=f"takes no {next(iter(option))}"):
                model.compile(**option)
        return
    terms = model.loss_terms(*model.unpack(batch), training=False)
    *others, last = (np.mean(terms[term]) for term in model.loss_names)
    model.compile(loss_weights={model.loss_names[-1]: 3})
    assert loss_of(model, *batch) == pytest.approx(sum(others) + 3 * last, rel=1e-5)
    for wrong in ({"nothing": 1}, [1] * 9, {model.loss_names[0]: -1}):
        with pytest.raises(InputError, match="loss_weights"):
            model.compile(loss_weights=wrong)


def test_sample_and_class_weights_weigh_the_frames(model, batch):
    count = len(batch[0])
    if not isinstance(model, GradientModel):
        for option in ({"sample_weight": np.ones(count)}, {"class_weight": {0: 2}}):
            with pytest.raises(InputError, match=f"takes no {next(iter(option))}"):
                model.fit(*batch, **option)
        with pytest.raises(InputError, match="use `fit`"):
            model.train_on_batch(*batch)
        return
    first = tf.nest.map_structure(lambda part: part[:1], batch)
    weights = count * np.eye(count)[0]
    weighted = model.evaluate(*batch, sample_weight=weights, verbose=0, return_dict=True)["loss"]
    assert weighted == pytest.approx(loss_of(model, *first), rel=1e-4)
    if model.task == "detection":
        with pytest.raises(InputError, match="takes no class_weight"):
            model.fit(*batch, class_weight={0: 2})
        return
    nothing = dict.fromkeys([0, *model.classes], 0.0)
    history = model.fit(tf.data.Dataset.from_tensors(batch), class_weight=nothing, verbose=0).history
    assert history.get("pixel_loss", history["loss"]) == [0]
    with pytest.raises(InputError, match="class_weight gives"):
        model.fit(*batch, class_weight={7: 1.0})


def test_a_compiled_loss_and_metrics_are_used(model, batch):
    def constant(value):
        return lambda wanted, found: value + 0 * found[..., 0]

    metric = keras.metrics.MeanMetricWrapper(constant(0.25), name="quarter")
    if model.task in ("detection", "audit"):
        for option in ({"loss": "mse"}, {"metrics": [metric]}):
            with pytest.raises(InputError, match=r"takes no"):
                model.compile(**option)
    elif isinstance(model, GradientModel):
        model.compile(loss=constant(7.0), metrics=[metric], run_eagerly=True)
        model.reset_metrics()  # as Keras 3.13's test_on_batch does not
        logs = model.test_on_batch(*batch, return_dict=True)
        assert (logs.get("pixel_loss", logs["loss"]), logs["quarter"]) == pytest.approx((7, 0.25))
        assert "dice_loss" not in logs
        losses = keras.losses.SparseCategoricalCrossentropy(from_logits=True), "categorical_crossentropy"
        values = [model.compile(loss=loss) or loss_of(model, *batch) for loss in losses]
        assert values[0] == pytest.approx(values[1], abs=0.02)
    else:
        model.compile(metrics=[metric])
        assert model.evaluate(*batch, return_dict=True)["quarter"] == 0.25


def test_predict_takes_steps_and_callbacks(model, batch):
    images, seen = batch[0][:2], []
    wanted = model.predict_on_batch(images[:1])
    callback = keras.callbacks.LambdaCallback(on_predict_batch_end=lambda step, logs: seen.append(step))
    endless = tf.data.Dataset.from_tensor_slices(images).batch(1).repeat()
    for frames in (images, endless):
        found = model.predict(frames, batch_size=1, steps=1, callbacks=[callback])
        tf.nest.map_structure(np.testing.assert_array_equal, found, wanted)
    assert seen == [0, 0]
    with pytest.raises(InputError, match="endless"):
        model.predict(endless)


def test_the_summary_has_shapes_and_counts(model):
    lines = []
    model.summary(print_fn=lambda text, **_: lines.append(text), expand_nested=True, line_length=150)
    text = "\n".join(lines)
    assert "unbuilt" not in text and "?" not in text and "(None, " in text
    assert re.search(rf"Total params: {model.count_params():,} ", text)


def test_tensorboard_gets_the_loss(model, batch, tmp_path):
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    board = keras.callbacks.TensorBoard(tmp_path, histogram_freq=1, write_graph=True)
    history = model.fit(tf.data.Dataset.from_tensors(batch), callbacks=[board], verbose=0).history
    (event,) = reader.EventAccumulator(str(tmp_path / "train")).Reload().Tensors("epoch_loss")
    assert tf.make_ndarray(event.tensor_proto) == pytest.approx(history["loss"][0])


def test_the_backbone_is_a_layer_of_other_models(model, batch, tmp_path):
    model.copy().save(tmp_path / "source.keras")
    if not isinstance(model, GradientModel):
        with pytest.raises(InputError, match="no convolutional trunk"):
            tfsono.zoo.backbone(tmp_path / "source.keras")
        return
    backbone = tfsono.zoo.backbone(tmp_path / "source.keras")
    assert 0 < backbone.count_params() < model.count_params()
    frames = keras.Input((None, None, 1), dtype="uint8")
    probe = keras.Model(frames, keras.layers.GlobalAveragePooling2D()(backbone(frames)))
    with tf.GradientTape() as tape:
        features = probe(batch[0])
    assert not np.allclose(features[0], features[1])
    assert all(gradient is not None for gradient in tape.gradient(features, probe.trainable_weights))
    probe.save(tmp_path / "probe.keras")
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "probe.keras")(batch[0]), features)


def test_another_precision_keeps_the_optimizers_state(model, batch, tmp_path):
    if not isinstance(model, GradientModel):
        assert model.optimizer is None
        return
    twin = model.copy()
    twin.compile(FusedAdam(amsgrad=True), loss_weights=[2.0] * len(twin.loss_names), run_eagerly=True)
    twin.train_on_batch(*batch)
    twin.save(tmp_path / "tuned.keras")
    for precision in PRECISIONS:
        loaded = tfsono.zoo.load(tmp_path / "tuned.keras", precision=precision)
        assert (loaded.precision, loaded.term_weights) == (precision, twin.term_weights)
        for got, wanted in zip(loaded.optimizer.variables, twin.optimizer.variables, strict=True):
            np.testing.assert_array_equal(got, wanted)


def test_a_changed_model_no_longer_names_its_file(model, tmp_path):
    model.copy().save(tmp_path / "mine.keras")
    loaded = tfsono.zoo.load(tmp_path / "mine.keras")
    own = loaded.identity
    assert re.fullmatch("mine@[0-9a-f]{8}", own) and loaded.copy("float32").identity == own
    for weight in (loaded.weights[0], loaded.weights[-1]):
        before = weight.numpy()
        weight.assign(before + 1)
        assert loaded.identity == "mine@unsaved"
        weight.assign(before)
    assert loaded.identity == own
    renamed = {"classes": [f"{one}2" for one in loaded.classes]}
    change = {"even_gain": False} if loaded.task == "audit" else renamed  # the audit keeps no class name
    loaded.settings = dataclasses.replace(loaded.settings, **change)
    assert loaded.identity == "mine@unsaved"


def test_a_file_with_nan_weights_is_refused(model, tmp_path):
    broken = model.copy()
    broken.weights[-1].assign(broken.weights[-1] * np.nan)
    broken.save(tmp_path / "broken.keras")
    with pytest.raises(InputError, match=r"broken\.keras: .* NaN"):
        tfsono.zoo.load(tmp_path / "broken.keras")


def test_impossible_settings_are_refused(name, model):
    for setting, value in dataclasses.asdict(model.settings).items():
        wrong = [{}] if isinstance(value, bool | str) else [{}, -1, np.nan, 1e30, "3", [-1, -1]]
        for value in wrong:
            with pytest.raises(InputError, match=setting):
                tfsono.zoo.build(name, **{setting: value})
