"""Cards, loading, and what `predict` accepts."""

import json
import pkgutil
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfsono
from tests.zoo_cases import CASES, case_of, head_frames
from tfsono import InputError
from tfsono.registry import ARCHITECTURES, saveable_classes
from tfsono.zoo import cards
from tfsono.zoo.core.precision import host_precision

CARD_FIELDS = {
    "version",
    "description",
    "input",
    "outputs",
    "training_data",
    "recipe",
    "licence",
    "intended_use",
    "limits",
    "hardware",
}


@pytest.fixture(scope="module")
def small():
    return tfsono.zoo.build("yolov2", precision="float32", **CASES["yolov2"].settings)


@pytest.fixture
def saved(small, tmp_path):
    small.save(tmp_path / "model.keras")
    return tmp_path / "model.keras"


def rewrite_config(path, change):
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    config = json.loads(files["config.json"])
    change(config)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {**files, "config.json": json.dumps(config)}.items():
            archive.writestr(name, content)


def test_listing_and_help_import_no_tensorflow():
    program = (
        "import sys, tfsono, tfsono.cli; tfsono.zoo.card(tfsono.zoo.list()[0]); tfsono.cli.main(['list']);"
        "assert not {'tensorflow', 'keras', 'cv2', 'sklearn'} & set(sys.modules)"
    )
    listing = subprocess.run(
        [sys.executable, "-c", program], check=True, capture_output=True, text=True
    ).stdout
    assert [line.split()[0] for line in listing.splitlines()] == tfsono.zoo.list()


@pytest.mark.parametrize("name", tfsono.zoo.list())
def test_a_card_is_whole_and_true_to_its_model(name):
    card, model = tfsono.zoo.card(name), tfsono.zoo.load(name)
    assert all(card[field] for field in CARD_FIELDS)
    assert card["metrics"] and all(
        set(metric) >= {"name", "value", "split", "n", "command"} for metric in card["metrics"]
    )
    assert (card["classes"], card["parameters"]) == (model.classes, model.count_params())
    assert card["size_bytes"] == (cards.FOLDER / f"{name}.safetensors").stat().st_size
    assert model.compiled and model.identity == f"{name}@{card['sha256'][:8]}"


def test_the_weights_fit_in_a_wheel_and_every_folder_is_packaged():
    assert sum(tfsono.zoo.card(name)["size_bytes"] for name in tfsono.zoo.list()) < 95e6
    root = Path(__file__).parents[2]
    packages = {".".join(path.parent.relative_to(root).parts) for path in root.glob("tfsono/**/*.py")}
    assert packages <= set((root / "setup.cfg").read_text().split())


def test_every_architecture_has_a_case_and_every_saveable_class_is_listed():
    assert all(map(case_of, ARCHITECTURES)) and set(CASES) <= set(ARCHITECTURES)
    for place in saveable_classes().values():
        pkgutil.resolve_name(place)
    registered = {
        name: value for name, value in keras.saving.get_custom_objects().items() if name.startswith("tfsono>")
    }
    assert set(registered) == set(saveable_classes())
    assert all(isinstance(value, type) for value in registered.values())


def test_the_default_detectors_are_the_published_ones():
    model = tfsono.zoo.build("faster_rcnn")
    assert model.trunk.inputs[0].shape[1:3] == (720, 960) and model.settings.regions == 300
    # VGG16's 14,714,688, less two of the first layer's three input channels.
    assert model.trunk.count_params() == 14_714_688 - 2 * 9 * 64
    assert [model.box_head.get_layer(f"hidden{n}").kernel.shape for n in (1, 2)] == [
        (25088, 4096),
        (4096, 4096),
    ]
    darknet = tfsono.zoo.build("yolov2").trunk
    filters = [layer.filters for layer in darknet.layers if isinstance(layer, keras.layers.Conv2D)]
    assert filters == [32, 64, 128, 64, 128, 256, 128, 256, *[512, 256] * 2, 512, *[1024, 512] * 2, 1024]


def test_a_damaged_weight_file_is_a_clear_error(tmp_path, monkeypatch):
    name = "transthalamic_frcnn"
    shutil.copy(cards.FOLDER / f"{name}.json", tmp_path)
    (tmp_path / f"{name}.safetensors").write_bytes(
        (cards.FOLDER / f"{name}.safetensors").read_bytes()[:-1] + b"?"
    )
    monkeypatch.setattr(cards, "FOLDER", tmp_path)
    with pytest.raises(InputError, match=rf"{name}\.safetensors: missing or damaged"):
        tfsono.zoo.load(name)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tfsono.zoo.load("transthalamic"), "one of .*transthalamic_frcnn"),
        (lambda: tfsono.zoo.load("absent.keras"), "absent.keras: no such file"),
        (lambda: tfsono.zoo.build("rcnn"), "choose from .*faster_rcnn"),
        (lambda: tfsono.zoo.build("yolov2", classes="CSP"), "list of different names"),
        (lambda: tfsono.zoo.build("yolov2", width=3), "no setting width"),
    ],
)
def test_mistakes_name_the_way_out(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(
    "planted",
    [
        {"class_name": "__lambda__", "config": {"value": []}},
        {"module": "keras.layers", "class_name": "Lambda", "config": {}, "registered_name": None},
        {
            "module": "keras.utils",
            "class_name": "function",
            "config": "get_file",
            "registered_name": "get_file",
        },
        {"module": "keras.losses", "class_name": "function", "config": "get", "registered_name": None},
        {"class_name": "__lambda__", "config": {"value": []}, "registered_name": "tfsono>FusedAdam"},
    ],
)
def test_a_file_that_names_code_is_refused_even_with_safe_mode_off(saved, planted, monkeypatch):
    rewrite_config(saved, lambda config: config["compile_config"].update(metrics=[planted]))
    monkeypatch.setattr(
        keras.saving, "load_model", lambda *args, **kwargs: pytest.fail("the file was opened")
    )
    with pytest.raises(InputError, match=r"model\.keras: it names .* could run code"):
        tfsono.zoo.load(saved)


def test_a_cut_or_newer_file_is_a_clear_error(saved):
    rewrite_config(saved, lambda config: config["config"].update(format_version=99))
    with pytest.raises(InputError, match="newer tfsono"):
        tfsono.zoo.load(saved)
    saved.write_bytes(saved.read_bytes()[:2000])
    with pytest.raises(InputError, match=r"model\.keras: not a whole"):
        tfsono.zoo.load(saved)


@pytest.mark.parametrize(
    "setting", [{"canvas_size": [0, 96]}, {"suppression_iou": 7}, {"max_detections": -1}, {"vote": "no"}]
)
def test_a_file_with_an_impossible_setting_is_refused(saved, setting):
    rewrite_config(saved, lambda config: config["config"].update(setting))
    with pytest.raises(InputError, match=rf"model\.keras: {next(iter(setting))} is"):
        tfsono.zoo.load(saved)


def test_results_name_an_entry_only_while_it_is_as_shipped():
    model, frame = tfsono.zoo.load("transthalamic_yolov2"), head_frames()[0]
    assert tfsono.assess.head(frame, model=model).to_dict()["model"] == model.identity
    assert model.copy("float32").identity == model.identity != model.copy(priors=False).identity
    model.thresholds = model.thresholds / 2
    assert tfsono.assess.head(frame, model=model).to_dict()["model"] == "transthalamic_yolov2@unsaved"


@pytest.mark.parametrize(("capability", "precision"), [((7, 5), "float32"), ((8, 0), "mixed_bfloat16")])
def test_a_gpu_gets_mixed_precision_if_it_has_bfloat16(capability, precision, monkeypatch):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: ["a GPU"])
    monkeypatch.setattr(
        tf.config.experimental, "get_device_details", lambda gpu: {"compute_capability": capability}
    )
    assert host_precision() == precision


def test_export_overwrites_nothing_and_refuses_other_formats(small, saved):
    with pytest.raises(InputError, match="already exists"):
        small.export(saved.parent)
    with pytest.raises(InputError, match="onnx"):
        small.export(saved.with_name("new"), format="onnx")


def test_thresholds_are_saved_and_precision_is_the_hosts(small, tmp_path):
    model = small.copy()
    model.thresholds = [0.1, 0.2, 0.3, 0.4, 0.6]
    model.save(tmp_path / "model.keras")
    loaded = tfsono.zoo.load(tmp_path / "model.keras", classes=["TV", "new"])
    np.testing.assert_allclose(loaded.thresholds, [0.6, 0.5])
    assert loaded.precision == tfsono.zoo.build("yolov2", **CASES["yolov2"].settings).precision


def test_predict_takes_frames_in_every_usual_form(small):
    batch = head_frames()[:1]
    wanted = small.predict(batch)["confidence"]
    forms = [
        batch[0],
        batch[0, ..., 0],
        batch[..., 0],
        list(batch),
        np.float64(batch),
        tf.constant(batch),
        iter(batch),
    ]
    for form in (*forms, tf.data.Dataset.from_tensors((batch, [0]))):
        np.testing.assert_array_equal(small.predict(form, verbose=1)["confidence"], wanted)
    assert small.predict([np.zeros((1, 1), "uint8"), np.ones((3, 900), "uint8")])["boxes"].shape == (2, 20, 4)


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (head_frames() / 255, "scale it to 0..255"),
        (np.full((8, 8), 4000), "scale it to 0..255"),
        (np.full((8, 8), np.nan), "NaN"),
        (np.zeros((8, 8, 4), "uint8"), "1 or 3"),
        ([np.zeros((8, 8), "uint8"), np.zeros((0, 8), "uint8")], "frame 1 has shape"),
        (np.zeros((1, 20_000), "uint8"), "limit"),
        ("scan.png", "tfsono.assess"),
        ([], "no frames"),
    ],
)
def test_predict_refuses_what_it_would_misread(small, frames, message):
    with pytest.raises(InputError, match=message):
        small.predict(frames)
