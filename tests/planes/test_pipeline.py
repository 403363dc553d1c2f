import json

import numpy as np
import pytest
import tensorflow as tf
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score

import tfsono
from tests.planes.drawings import SHAPES, SMALL, drawing, drawings, write_labelled
from tfsono import InputError, zoo
from tfsono.cli import main
from tfsono.data import read_classes
from tfsono.report.study import write_study
from tfsono.training import plane_study


@pytest.fixture(scope="module")
def fitted():
    model = zoo.build("heart_planes", SHAPES, **SMALL)
    frames, names = drawings(30)
    model.fit(tf.data.Dataset.from_tensor_slices((frames, names)).shuffle(30, seed=0).batch(7))
    return model


def names_of(model, frames, **options):
    return [[*model.classes, "other"][index] for index in model.predict(frames, **options)["label"]]


def test_the_default_is_the_five_cardiac_planes_and_none_are_shipped():
    assert zoo.build("heart_planes").classes == ["3VC", "3VT", "A4C", "RVOT", "LVOT"]
    with pytest.raises(InputError, match="tfsono train heart_planes"):
        zoo.load("heart_planes")


def test_it_labels_new_frames_of_other_sizes_and_borders(fitted):
    frames, names = drawings(6, seed=1)
    assert names_of(fitted, frames) == names
    assert names_of(fitted, drawings(6, seed=1, size=(200, 230))[0]) == names
    assert names_of(fitted, np.pad(frames, [(0, 0), (10, 50), (70, 5)], constant_values=30)) == names


def test_the_callers_box_chooses_between_two_scans_on_one_screen(fitted):
    screen = np.hstack([drawing("ring", 5), drawing("cross", 5)])
    assert names_of(fitted, [screen, screen], boxes=[[0, 0, 120, 90], [120, 0, 240, 90]]) == ["ring", "cross"]
    for boxes in ([[0, 0, 9, 9]], [[0, 0, 9, 9]] * 3, [[300, 0, 400, 90]] * 2):
        with pytest.raises(InputError, match="box"):
            fitted.predict([screen, screen], boxes=boxes)


def test_strange_frames_are_other_until_the_classes_change(fitted):
    model = fitted.copy()
    model.fit_novelty(drawings(60)[0], drawings(60, seed=2)[0])
    stripes = np.tile(np.repeat([40, 200], 4), (90, 15)).astype(np.uint8)
    frames = [drawing("ring", 7), stripes, np.zeros((90, 120), np.uint8)]
    assert names_of(model, frames) == ["ring", "other", "other"]
    assert tfsono.assess.plane(stripes, model).label == "other"
    assert not model.copy(classes=["ring", "star"]).predict(frames)["novelty"].any()


def test_known_classes_keep_their_machines_in_another_order(fitted):
    frames = drawings(3, seed=3)[0]
    turned = fitted.copy(classes=SHAPES[::-1]).predict(frames)["probabilities"]
    np.testing.assert_allclose(turned[:, ::-1], fitted.predict(frames)["probabilities"], atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((drawings(3)[0], ["bar", "ring"]), "3 frames and 2 labels"),
        ((drawings(2)[0], ["bar", "star"]), "star"),
        ((drawings(2)[0], [0, 0]), "fewer than two"),
        ((drawings(2)[0],), "frames and labels"),
    ],
)
def test_bad_training_data_is_refused_and_costs_no_weights(fitted, arguments, words):
    with pytest.raises(InputError, match=words):
        fitted.fit(*arguments)
    assert names_of(fitted, [drawing("ring", 9)]) == ["ring"]


def test_an_endless_dataset_is_refused(fitted):
    with pytest.raises(InputError, match="endless"):
        fitted.fit(tf.data.Dataset.from_tensor_slices(drawings(3)).batch(3).repeat())


def test_surf_fits_and_is_refused_at_export(tmp_path):
    settings = SMALL | {
        "region_size": (160, 160),
        "descriptor": "surf",
        "features": ["hog", "words"],
        "views": 1,
    }
    model = zoo.build("heart_planes", SHAPES, **settings)
    history = model.fit(*drawings(12), validation_data=drawings(3, seed=1))
    assert history.history["val_accuracy"] == [1.0]
    with pytest.raises(InputError, match='descriptor="sift"'):
        tfsono.serving.export(model, tmp_path / "served")
    assert not (tmp_path / "served").exists()


def test_it_is_a_scikit_learn_estimator():
    frames, names = drawings(18)
    estimator = zoo.HeartPlanesEstimator(
        features=("hog",), region_size=(48, 48), diffusion_iterations=0, views=1
    )
    assert clone(estimator).get_params() == estimator.get_params()
    search = GridSearchCV(estimator, {"cell_size": np.array([12])}, cv=2, scoring="neg_log_loss").fit(
        frames, names
    )
    assert search.best_estimator_.model_.get_config()["cell_size"] == 12
    assert cross_val_score(search.best_estimator_, list(frames), names, cv=2, scoring="f1_macro").min() == 1


def test_train_then_assess_then_evaluate(tmp_path, capsys):
    labels, model = write_labelled(tmp_path, 9), tmp_path / "shapes.keras"
    assert main(["train", "heart_planes", str(labels), "--out", str(model)]) == 0
    (tmp_path / "torn.png").write_bytes((tmp_path / "0.png").read_bytes()[:200])
    files = [str(tmp_path / name) for name in ("2.png", "torn.png", "1.png")]
    assert (
        main(["assess", "plane", *files, "--model", str(model), "--json", "--out", str(tmp_path / "report")])
        == 1
    )
    ring, torn, cross = map(json.loads, capsys.readouterr().out.splitlines())
    assert (ring["label"], cross["label"], "error" in torn) == ("ring", "cross", True)
    assert sum(ring["probabilities"].values()) == pytest.approx(1, abs=1e-4)
    assert main(["evaluate", str(model), str(labels), "--json"]) == 0
    printed = capsys.readouterr().out
    assert json.loads(printed)["confusion"]["bar"] == {"bar": 3, "cross": 0, "ring": 0, "(other)": 0}
    assert "secret" not in printed


def test_the_study_keeps_patients_apart_and_computes_features_once(tmp_path, monkeypatch):
    monkeypatch.setattr(plane_study, "CELL_SIZES", [16, 20])
    monkeypatch.setattr(plane_study, "VOCABULARIES", [16])
    tiny = {"region_size": (32, 32), "width": 2, "precision": "float32"}
    monkeypatch.setattr(
        plane_study, "NETWORKS", {"SonoNet": lambda classes: zoo.build("sononet32", classes, **tiny)}
    )
    study = plane_study.Study(read_classes(write_labelled(tmp_path, 18)), SHAPES, folds=2, **SMALL)
    for train, test in study.folds:
        assert not set(study.patients[train]) & set(study.patients[test])
    given = zoo.build("resnet18", ["star", *SHAPES], depths=(1,), region_size=(32, 32), precision="float32")
    given.class_scores.bias.assign([20.0, 0, 0, 10])
    with pytest.raises(InputError, match="does not know bar, cross"):
        study.run(network_steps=0, trained={"given": given.copy(classes=["ring", "star"])})
    results = study.run(network_steps=1, trained={"given": given})
    classical = ["LBP", "HOG", "words", "LBP+HOG", "LBP+HOG+words"]
    assert list(results["methods"]) == ["SonoNet", "given", "given, tuned", *classical]
    assert results["methods"]["given"]["confusion"]["bar"]["ring"] == 6
    assert results["cell_size"]["20"]["overall"]["f1"]["value"] == 1
    assert study._unfitted.cache_info().misses == 5  # LBP and HOG at two sizes, and the descriptors
    write_study(results, tmp_path / "study")
    assert len((tmp_path / "study/study.csv").read_text().splitlines()) == 1 + 8 + 2 + 1
    assert (tmp_path / "study/confusion.png").read_bytes().startswith(b"\x89PNG")


def test_the_study_command_refuses_to_replace_a_study(tmp_path, capsys):
    (tmp_path / "study.csv").write_text("earlier")
    assert main(["study", str(write_labelled(tmp_path, 3)), "--out", str(tmp_path)]) == 1
    assert "already exists" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "published"), [("resnet18", 11.2e6), ("sononet32", 3.7e6)])
def test_the_networks_have_their_published_sizes(name, published):
    assert zoo.build(name).trunk.count_params() == pytest.approx(published, rel=0.02)


def test_a_dataset_in_another_class_order_is_learnt_by_name():
    frames, names = drawings(12)
    model = zoo.build("heart_planes", SHAPES[::-1], **SMALL)
    model.fit(tfsono.data.classification_dataset((frames, names), augment=False).prefetch(1))
    assert [model.classes[index] for index in model.predict(frames)["probabilities"].argmax(1)] == names
