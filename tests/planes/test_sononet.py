import itertools
import json
import re

import cv2
import numpy as np
import pytest
from scipy.special import softmax

import tfsono
from tests.planes.drawings import drawing, write_labelled
from tests.scans import writers
from tfsono import InputError, zoo
from tfsono.cli import main
from tfsono.zoo.planes.sononet_weights import VIEWS, convert_sononet

FILTERS = (1, 16, 16, 32, 32, 64, 64, 64, *[128] * 6, 64, 14)
EXAMPLES = {
    **{name: name for name in ("3VV", "4CH", "LVOT", "RVOT")},
    **{name.upper(): name for name in ("femur", "kidneys", "lips", "profile")},
    "ABDOMINAL": "abdomen",
    "BRAIN-CB": "cerebellar",
    "BRAIN-TV": "ventricular",
    "SPINE-CORONAL": "coronal spine",
    "SPINE-SAGITTAL": "sagittal spine",
}


def random_arrays():
    """In the layout of the authors' files."""
    rng, arrays = np.random.default_rng(0), []
    for index, (inputs, outputs) in enumerate(itertools.pairwise(FILTERS)):
        side, spread = 3 if index < 13 else 1, 255 if index == 0 else 1
        kernel = rng.normal(0, np.sqrt(2 / inputs) / side, (outputs, inputs, side, side))
        beta, mean = rng.normal(0, 0.1, (2, outputs))
        gamma, inverse_deviation = rng.uniform(0.8, 1.2, (2, outputs))
        arrays += [kernel, beta, gamma, mean * spread, inverse_deviation / spread]
    return [array.astype(np.float32) for array in arrays]


def plain_sononet(arrays, frame):
    x = (255 * (frame - frame.mean()) / frame.std()).astype(np.float32)[None]
    for index in range(15):
        kernel, *statistics = arrays[5 * index : 5 * index + 5]
        beta, gamma, mean, inverse_deviation = (values[:, None, None] for values in statistics)
        edge = kernel.shape[-1] // 2
        padded = np.pad(x, [(0, 0), (edge, edge), (edge, edge)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, kernel.shape[2:], (1, 2))
        x = (np.tensordot(kernel, windows, [(1, 2, 3), (0, 3, 4)]) - mean) * inverse_deviation * gamma + beta
        x = x.clip(0) if index < 14 else x
        if index + 1 in (2, 4, 7, 10):
            x = x.reshape(len(x), x.shape[1] // 2, 2, -1, 2).max(axis=(2, 4))
    return softmax(x.mean(axis=(1, 2)))


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sononet")
    np.savez(folder / "random.npz", *random_arrays())
    assert main(["convert", "sononet", str(folder / "random.npz"), "--out", str(folder / "net.keras")]) == 0
    return folder / "net.keras"


@pytest.fixture
def published(real_data):
    examples = {
        view: cv2.imread(str(real_data / "sononet" / "examples" / f"{stem}.jpg"), cv2.IMREAD_GRAYSCALE)
        for stem, view in EXAMPLES.items()
    }
    return convert_sononet(real_data / "sononet" / "SonoNet16.npz"), examples


def test_the_converted_network_equals_the_same_sums_in_numpy_and_exports(converted, tmp_path):
    model, frame = zoo.load(converted, precision="float32"), drawing("ring", 0, (224, 288))
    wanted = plain_sononet(random_arrays(), frame)
    np.testing.assert_allclose(model.predict(frame)["probabilities"][0], wanted, rtol=1e-3, atol=1e-6)
    assert "Baumgartner" in model.settings.credit
    assert np.isfinite(model.predict(np.zeros((40, 50), np.uint8))["probabilities"]).all()
    assert main(["export", str(converted), str(tmp_path), "--format", "litert"]) == 0
    exported = tfsono.serving.load(tmp_path).predict(frame)
    np.testing.assert_allclose(exported["probabilities"][0], wanted, atol=0.03)


@pytest.mark.parametrize(
    ("index", "change", "words"),
    [
        (0, lambda array: array[:5], "arr_0 has shape"),
        (70, lambda array: array[:13], r"arr_70 has shape \(13"),
        (6, lambda array: array * np.nan, "arr_6 .* finite"),
        (9, np.zeros_like, "arr_9 .* inverse standard deviations"),
        (3, lambda array: array.astype(object), "no whole .npz file of numbers"),
    ],
)
def test_other_arrays_are_refused_by_name(index, change, words, tmp_path):
    arrays = random_arrays()
    arrays[index] = change(arrays[index])
    np.savez(tmp_path / "odd.npz", *arrays)
    with pytest.raises(InputError, match=f"odd.npz: .*{words}"):
        convert_sononet(tmp_path / "odd.npz")


def test_other_files_are_refused_and_nothing_is_written(converted, tmp_path, capsys):
    (tmp_path / "torn.npz").write_bytes(converted.with_name("random.npz").read_bytes()[:5000])
    for source in (tmp_path / "torn.npz", tmp_path / "absent.npz", converted):
        assert main(["convert", "sononet", str(source), "--out", str(tmp_path / "out.keras")]) == 1
        assert source.name in capsys.readouterr().err
    assert not (tmp_path / "out.keras").exists()


def test_the_five_heart_planes_start_from_the_nearest_published_views(converted):
    kernel = zoo.load(converted).class_scores.get_weights()[0]
    tuned = zoo.load(converted, classes=["3VC", "3VT", "A4C", "RVOT", "LVOT"])
    sources = [VIEWS.index(name) for name in ("3VV", "3VV", "4CH", "RVOT", "LVOT")]
    np.testing.assert_array_equal(tuned.class_scores.get_weights()[0], kernel[:, sources])


def test_train_tunes_it_and_keeps_the_credit(converted, tmp_path, monkeypatch):
    monkeypatch.setattr("tfsono.training.planes.BATCH_SIZE", 2)
    command = [
        "train",
        "tuned_planes",
        str(write_labelled(tmp_path, 6)),
        "--out",
        str(tmp_path / "own.keras"),
    ]
    assert main(command) == 1
    assert main([*command, "--start", str(converted), "--steps", "2"]) == 0
    tuned, start = zoo.load(tmp_path / "own.keras"), zoo.load(converted)
    assert (tuned.classes, tuned.settings.credit) == (["bar", "cross", "ring"], start.settings.credit)
    assert 0 < np.abs(tuned.trunk.get_weights()[0] - start.trunk.get_weights()[0]).max() < 0.01


def test_the_authors_examples_are_all_right_also_on_a_screen(published):
    model, examples = published
    screens = [np.pad(frame, [(115, 60), (81, 190)]) for frame in examples.values()]
    results = tfsono.assess.plane([*examples.values(), *screens], model)
    assert [result.label for result in results] == [*examples] * 2


def test_a_cardiac_sweep_lists_its_views_and_the_missing_one(published, tmp_path, capsys):
    model, examples = published
    model.save(tmp_path / "sononet16.keras")
    frames = [cv2.resize(examples[view], (576, 448)) for view in ("4CH", "4CH", "LVOT", "RVOT")]
    clip = writers.save_clip(tmp_path / "sweep.mp4", frames)
    options = ["--model", str(tmp_path / "sononet16.keras"), "--out", str(tmp_path / "report")]
    assert main(["assess", "plane", str(clip), *options]) == 0
    assert re.search(r"Obtained: 4CH in 2 frames.*Missing: 3VV", capsys.readouterr().out)
    (scan,) = json.loads((tmp_path / "report/summary.json").read_text())["scans"]
    assert [scan["views_obtained"][view]["best"]["frame"] for view in ("LVOT", "RVOT")] == [2, 3]
    page = (tmp_path / "report/report.html").read_text()
    assert "Missing: 3VV" in page and "Baumgartner" in page
