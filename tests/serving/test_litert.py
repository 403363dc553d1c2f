import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import keras
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import tfsono
from tests.zoo_cases import CASES
from tfsono.assess.models import model_for
from tfsono.cli import main
from tfsono.data import abdomen_phantom
from tfsono.data.phantoms import head_phantom
from tfsono.errors import InputError
from tfsono.serving.stems import widen_stems

pytestmark = pytest.mark.xdist_group("litert")
ENTRY = "transthalamic_yolov2"
FRAMES = [head_phantom().image, head_phantom(1, (380, 500)).image]
STORED = Path(__file__).parents[1] / "zoo" / "stored"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edge")
    assert main(["export", ENTRY, str(folder), "--format", "litert", "--pass-mark", "1"]) == 0
    return folder


@pytest.fixture(scope="module")
def model():
    return tfsono.zoo.load(ENTRY, precision="float32")


def test_an_export_is_int8_and_finds_what_the_model_finds(folder, model):
    assert (folder / "1" / "model.tflite").stat().st_size < 1.2 * model.count_params()
    export = tfsono.serving.load(folder)
    assert export.classes == model.classes
    np.testing.assert_array_equal(export.thresholds, model.thresholds)
    got, wanted = export.predict(FRAMES), model.predict(FRAMES)
    assert {key: (one.shape, one.dtype) for key, one in got.items()} == {
        key: (one.shape, one.dtype) for key, one in wanted.items()
    }
    np.testing.assert_allclose(got["plane_probabilities"], wanted["plane_probabilities"], atol=0.05)
    for row in range(len(FRAMES)):
        same_class = got["labels"][row] == wanted["labels"][row, 0]
        np.testing.assert_allclose(got["boxes"][row, same_class][0], wanted["boxes"][row, 0], atol=2)


def test_an_export_keeps_its_options_and_its_convolutions_run_in_int8(folder):
    assert tfsono.serving.load(folder).options == {"protocol": None, "pass_mark": 1}
    tensors = Interpreter(str(folder / "1" / "model.tflite")).get_tensor_details()
    trunk_maps = [one for one in tensors if "re_lu" in one["name"] and "trunk" in one["name"]]
    assert trunk_maps and all(one["dtype"] == np.int8 for one in trunk_maps)


@pytest.mark.parametrize("size", [(16, 24), (21, 30), (9, 11)])
def test_a_widened_stem_gives_the_same_answers(size):
    stem = keras.layers.Conv2D(5, 7, 2, activation="relu", bias_initializer="random_normal")
    network = keras.Sequential([keras.Input((*size, 1)), keras.layers.ZeroPadding2D(3), stem])
    pictures = np.random.default_rng(0).normal(size=(2, *size, 1)).astype(np.float32)
    wanted = network(pictures)
    widen_stems(network)
    assert "call" in vars(stem)
    np.testing.assert_allclose(network(pictures), wanted, atol=1e-5)


def test_a_liver_export_takes_the_pixel_size(tmp_path):
    model, phantom = tfsono.zoo.load("liver_quality", precision="float32"), abdomen_phantom()
    export = tfsono.serving.load(tfsono.serving.export_litert(model, tmp_path))
    inputs = {"images": [phantom.image, phantom.image[20:]], "spacing_mm": [phantom.spacing_mm, (0.3, 0.3)]}
    got, wanted = export.predict(inputs), model.predict(inputs)
    assert got["verdict"].tolist() == wanted["verdict"].tolist() == [0, 2]
    assert np.mean(got["mask"][1] != wanted["mask"][1]) < 0.01
    assert tfsono.assess.liver(phantom.image, export).verdict == "diagnostic"


def test_a_head_export_measures_as_the_model_does(tmp_path):
    export = tfsono.serving.export_litert(tfsono.zoo.load("head_unet", precision="float32"), tmp_path)
    got, wanted = (tfsono.assess.biometry(FRAMES[0], one, 0.2, None) for one in (export, "head_unet"))
    assert got.hc_mm == pytest.approx(wanted.hc_mm, abs=1)


def test_fast_rcnn_exports_and_gets_its_proposals(tmp_path):
    model = tfsono.zoo.build("fast_rcnn", precision="float32", **CASES["fast_rcnn"].settings)
    got = tfsono.serving.load(tfsono.serving.export_litert(model, tmp_path)).predict(FRAMES[0])
    np.testing.assert_allclose(
        got["confidence"][0, 0], model.predict(FRAMES[0])["confidence"][0, 0], atol=0.02
    )


def test_litert_alone_runs_the_file(folder):
    run = Interpreter(str(folder / "1" / "model.tflite")).get_signature_runner()
    wanted = tfsono.serving.load(folder).predict(FRAMES[0])
    np.testing.assert_allclose(run(images=FRAMES[0][None, :, :, None])["confidence"], wanted["confidence"])


def test_threads_and_sizes_do_not_mix_answers_up(folder):
    export = tfsono.serving.load(folder)
    wanted = export.predict(FRAMES)["boxes"]
    with ThreadPoolExecutor(4) as pool:
        got = [one["boxes"][0] for one in pool.map(export.predict, FRAMES * 4)]
    np.testing.assert_array_equal(got, [*wanted] * 4)
    np.testing.assert_array_equal(export.predict(np.dstack([FRAMES[0]] * 3))["boxes"][0], wanted[0])


def test_the_command_assesses_with_an_export_and_no_tensorflow(folder, model, tmp_path):
    cv2.imwrite(str(scan := tmp_path / "scan.png"), FRAMES[0])
    program = "import sys, tfsono.cli; tfsono.cli.main(sys.argv[1:]); sys.exit('tensorflow' in sys.modules)"
    options = ["assess", "head", scan, "--model", folder, "--json", "--out", tmp_path / "report"]
    done = subprocess.run([sys.executable, "-c", program, *options], capture_output=True, check=True)
    line, wanted = json.loads(done.stdout), tfsono.assess.head(scan, model)
    assert (line["plane"], line["score"], line["standard"]) == (wanted.plane, wanted.score, wanted.standard)
    assert line["model"].startswith(f"{ENTRY}@") and b"XNNPACK" not in done.stderr


def test_the_newest_version_is_taken_and_a_later_one_is_noticed(folder, tmp_path):
    shutil.copytree(folder / "1", tmp_path / "9")
    (tmp_path / "11").mkdir()  # a SavedModel's, say
    first = model_for(tmp_path, "detection")
    assert (
        model_for(tmp_path / "9", "detection")
        is model_for(tmp_path / "9" / "model.tflite", "detection")
        is first
    )
    shutil.copytree(folder / "1", tmp_path / "10")
    assert model_for(tmp_path, "detection") is not first


def test_what_an_export_cannot_do_is_refused(folder, model, tmp_path):
    export = tfsono.serving.load(folder)
    with pytest.raises(InputError, match="export again with pass_mark=2"):
        export.predict(FRAMES, pass_mark=2)
    with pytest.raises(InputError, match="expected"):
        export.predict(np.zeros((1, 4, 4, 2), np.uint8))
    with pytest.raises(InputError, match="needs one for classification"):
        tfsono.assess.plane(FRAMES[0], export)
    with pytest.raises(InputError, match="has no option colour"):
        tfsono.serving.export_litert(model, tmp_path, colour=True)
    with pytest.raises(InputError, match="no LiteRT export"):
        tfsono.serving.load(tmp_path)


@pytest.mark.parametrize("kept", [slice(0), slice(1000), slice(-100_000), slice(-10), slice(8, None)])
def test_a_damaged_file_is_named(folder, tmp_path, kept):
    (tmp_path / "cut.tflite").write_bytes((folder / "1" / "model.tflite").read_bytes()[kept])
    with pytest.raises(InputError, match=r"cut\.tflite: damaged"):
        tfsono.serving.load(tmp_path / "cut.tflite")


def test_an_export_of_the_first_release_answers_as_it_did():
    export = tfsono.serving.load(STORED / "yolov2_v1.tflite")
    wanted = dict(np.load(STORED / "yolov2_v1.tflite.npz"))
    got = export.predict(wanted.pop("frames"))
    for key in ("confidence", "plane_probabilities"):
        np.testing.assert_allclose(got[key], wanted[key], atol=2e-3)
    with pytest.raises(InputError, match="export it again"):
        tfsono.assess.head(FRAMES[0], export)
