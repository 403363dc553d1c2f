import keras
import numpy as np
import pytest
import tensorflow as tf

import tfsono
from tests.zoo_cases import CASES, box_targets, head_frames
from tfsono.evaluation.average_precision import Detections, Truth, match_detections
from tfsono.training.alternating import fit_alternating
from tfsono.training.loop import fit_resumably
from tfsono.zoo.detection.map_metric import BinnedMeanAveragePrecision


def build(name="faster_rcnn", **changes):
    keras.utils.set_random_seed(0)
    return tfsono.zoo.build(name, precision="float32", **{**CASES[name].settings, **changes})


def one_batch(model, **changes):
    return tf.data.Dataset.from_tensors((head_frames(), {**box_targets(model), **changes}))


def terms_of(model, data):
    return {
        name: term.numpy() for name, term in model.loss_terms(*model.unpack(data), training=False).items()
    }


@pytest.fixture(scope="module", params=["faster_rcnn", "yolov2"])
def model(request):
    return build(request.param)


@pytest.mark.parametrize("boxes", [np.zeros((4, 0, 4)), [[]] * 4])
def test_frames_without_boxes_teach_background_and_no_box(model, boxes):
    terms = terms_of(model, (head_frames(), {"boxes": boxes, "labels": [[]] * 4}))
    assert np.isfinite(list(terms.values())).all()
    assert (terms["objectness"] > 0).all() and not terms["box"].any() and not terms["plane"].any()


def test_every_form_of_box_dictionary_gives_the_same_loss(model):
    images, targets = head_frames(), box_targets(model)
    boxes, labels = targets["boxes"], targets["labels"]
    wanted = terms_of(model, (images, {"boxes": boxes, "labels": labels}))
    ragged = {
        "boxes": tf.ragged.boolean_mask(boxes, labels >= 0),
        "classes": tf.ragged.boolean_mask(np.float32(labels), labels >= 0),
    }
    padded = {
        "boxes": np.pad(boxes, ((0, 0), (0, 3), (0, 0)), constant_values=np.nan),
        "labels": np.pad(labels, ((0, 0), (0, 3)), constant_values=-1),
    }
    for form in (ragged, padded):
        got = terms_of(model, {"images": np.float32(images), "bounding_boxes": form})
        np.testing.assert_allclose(list(got.values()), list(wanted.values()), rtol=1e-5)


def test_a_box_without_area_is_refused_by_its_place(model):
    targets = box_targets(model)
    targets["boxes"][1, 2] = 0
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"xyxy with an area.*\s*1, 2"):
        model.unpack((head_frames(), targets))


def test_a_non_finite_loss_stops_training_and_names_its_term():
    model = build()
    model.plane_classifier.bias.assign([np.nan] * 4)
    with pytest.raises(tf.errors.InvalidArgumentError, match="the plane loss"):
        model.train_step((head_frames(), box_targets(model)))


@pytest.mark.parametrize("name", ["faster_rcnn", "yolov2"])
def test_a_detector_learns_four_frames_and_checkpoints_on_map(name, tmp_path):
    more = {"neck_width": 16} if name == "faster_rcnn" else {"cross_entropy": True, "training_scales": [1]}
    model = build(name, canvas_size=(96, 128), anchors=((12, 6), (18, 20)), priors=False, **more)
    model.compile(optimizer=keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(6e-3, 160)))
    data = one_batch(model)
    best = keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", monitor="val_map50", save_best_only=True)
    history = model.fit(data.repeat(80), epochs=2, validation_data=data, callbacks=[best], verbose=0).history
    assert "map50" not in history and best.best == max(history["val_map50"]) > 0.8
    assert model.predict(head_frames())["plane_probabilities"].argmax(axis=1).tolist() == [0, 1, 2, 3]
    assert int(tfsono.zoo.load(tmp_path / "best.keras").optimizer.iterations) in (80, 160)


def test_the_map_metric_equals_the_exact_figure():
    rng = np.random.default_rng(0)
    truth = np.float32([[[40 * i, 0, 40 * i + 20, 20] for i in range(4)]] * 6)
    true_labels = rng.integers(-1, 3, (6, 4)).astype("int32")
    boxes = np.float32(np.tile(truth, (1, 2, 1)) + rng.normal(0, 3, (6, 8, 4)))
    labels = np.where(rng.random((6, 8)) < 0.8, np.tile(true_labels, 2), 0).astype("int32")
    confidence = np.float32(-np.sort(-rng.permutation(np.linspace(0.05, 0.95, 48)).reshape(6, 8)))
    metric = BinnedMeanAveragePrecision(4)
    metric.update_state(
        {"boxes": truth, "labels": true_labels}, {"boxes": boxes, "labels": labels, "confidence": confidence}
    )
    exact = match_detections(
        list(map(Truth, truth, true_labels)), list(map(Detections, boxes, labels, confidence)), 4
    )
    assert 0.2 < exact.mean_ap50() < 0.9
    assert float(metric.result()) == pytest.approx(exact.mean_ap50(), abs=1e-5)


def test_known_classes_keep_their_detections_whatever_their_place(model):
    twin = model.copy(classes=["TV", "LV", "LS"])
    key = next(iter(model.class_layers)) + "/0"
    leading = model.class_layers[key[:-2]][0]
    old, new = (
        one.named_weights()[key].numpy().reshape(-1, leading + len(one.classes)) for one in (model, twin)
    )
    np.testing.assert_array_equal(
        new[:, [*range(leading), leading, leading + 2]], old[:, [*range(leading), leading + 4, leading]]
    )
    assert not {"score", "standard", "quality"} & set(twin(head_frames()))


def test_a_frozen_copy_thaws_whole_or_by_part(model):
    frozen = model.copy()
    frozen.freeze_for_tuning()
    first, second = frozen.copy(), frozen.copy()
    first.trainable = second.trunk.trainable = True
    assert len(first.trainable_weights) == len(model.trainable_weights) > len(second.trainable_weights)
    assert len(second.trunk.trainable_weights) == len(model.trunk.weights)


def test_asking_for_xla_is_declined_with_a_warning_and_auto_is_off(model):
    assert not model.jit_compile
    with pytest.warns(UserWarning, match="jit_compile"):
        model.compile(optimizer="adam", jit_compile=True)
    assert not model.jit_compile


def test_fit_refuses_other_classes_and_a_patient_on_both_sides(model, tmp_path):
    keras.utils.save_img(tmp_path / "a.png", head_frames()[0])
    frame = tfsono.data.LabelledFrame(
        tmp_path / "a.png", (220, 320), [[5, 5, 50, 50]] * 5, tuple(model.classes), patient="1"
    )
    with pytest.raises(tfsono.InputError, match=r"classes=model\.classes"):
        model.fit(tfsono.data.detection_dataset([frame], [*model.classes, "LV"], absent_ok=True))
    data = tfsono.data.detection_dataset([frame], model.classes)
    with pytest.raises(tfsono.InputError, match="both sides"):
        model.fit(data, validation_data=data)


def test_an_interrupted_run_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr("tfsono.training.loop._STEPS_A_CHECKPOINT", 2)

    def run(checkpoint, batches=-1):
        model = build("yolov2")

        def batches_from(step):
            starts.append(step)
            return one_batch(model).repeat(batches)

        fit_resumably(model, batches_from, steps=4, peak_rate=1e-3, checkpoint=tmp_path / checkpoint)
        return model.get_weights()

    starts = []
    run("a.weights.h5", batches=3)  # it stops one step past a checkpoint
    resumed = run("a.weights.h5")
    assert starts == [0, 2]
    for got, wanted in zip(resumed, run("b.weights.h5"), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-5)


def test_the_alternating_schedule_trains_each_part_in_its_turn():
    model, moved = build(), []

    class Watch(keras.callbacks.Callback):
        def on_train_begin(self, logs=None):
            self.before = {key: weight.numpy() for key, weight in self.model.named_weights().items()}

        def on_train_end(self, logs=None):
            now = self.model.named_weights()
            changed = {key.partition("/")[0] for key in now if not np.array_equal(now[key], self.before[key])}
            moved.append(changed & {"trunk", "proposal_network", "box_head"})

    fit_alternating(model, one_batch(model), verbose=0, callbacks=[Watch()])
    assert moved == [{"trunk", "proposal_network"}, {"trunk", "box_head"}, {"proposal_network"}, {"box_head"}]
    assert model.trunk.trainable_weights and set(model.term_weights.values()) == {1}


def test_fast_rcnn_takes_the_callers_proposals_and_finds_its_own_repeatably():
    model, images = build("fast_rcnn", classes=["a", "b"]), head_frames()[:1]
    out = model.predict({"images": images, "proposals": [[[100, 80, 160, 120]]]})
    assert out["num_detections"][0] == 2
    np.testing.assert_allclose(out["boxes"][0, :2], [[100, 80, 160, 120]] * 2, atol=2)
    np.testing.assert_array_equal(model.propose(images), model.propose(images))
    assert not model.propose(images * 0).any()
    with pytest.raises(tf.errors.InvalidArgumentError, match="more than 24 proposals"):
        model.predict({"images": images, "proposals": np.ones((1, 25, 4))})


def test_fast_rcnn_searches_each_training_frame_once_and_moves_its_proposals_with_it(tmp_path, monkeypatch):
    searched = []

    def search(frame, count):
        searched.append(frame.shape)
        return np.float32([[100, 80, 160, 120]] + [[0, 0, 0, 0]] * (count - 1))

    for module in ("fast_rcnn", "selective_search"):
        monkeypatch.setattr(f"tfsono.zoo.detection.{module}.selective_search", search)
    keras.utils.save_img(tmp_path / "a.png", head_frames()[0])
    frame = tfsono.data.LabelledFrame(tmp_path / "a.png", (220, 320), [[100, 80, 160, 120]], ("a",))
    model = build("fast_rcnn", classes=["a"])
    augmented = model.matched(tfsono.data.detection_dataset([frame]))
    for inputs, targets in augmented.repeat(3):
        np.testing.assert_array_equal(inputs["proposals"][0, 0], targets["boxes"][0, 0])
        assert not inputs["proposals"].numpy()[0, 1:].any()
    assert len(searched) == 1
    assert len(list(model.matched(one_batch(model)).repeat(3))) == 3 and len(searched) == 1 + 4
