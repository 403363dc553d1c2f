"""The installed wheel, as a new user meets it. `.ci/test-wheel` runs this outside the checkout."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import tfsono
from tests.scans import writers
from tfsono.data.phantoms import head_phantom

SITE_PACKAGES = Path(tfsono.__file__).parents[1]


def test_the_wheel_holds_every_file_and_its_modules_import():
    assert SITE_PACKAGES.is_relative_to(sys.prefix)
    files = [Path(line) for line in Path("package_files.txt").read_text(encoding="utf-8").splitlines()]
    assert [file for file in files if not (SITE_PACKAGES / file).is_file()] == []
    for file in files:
        if file.suffix == ".py" and not file.stem.startswith("__"):
            try:
                importlib.import_module(".".join(file.with_suffix("").parts))
            except ModuleNotFoundError as error:
                assert file.parts[1] == "app", error  # only the app may need an extra


def test_the_command_grades_a_still_a_dicom_file_and_a_clip(tmp_path):
    frame = head_phantom(0, (440, 640)).image
    files = [
        writers.save_image(tmp_path / "still.png", frame),
        writers.save(writers.dicom(frame), tmp_path / "still.dcm"),
        writers.save_clip(tmp_path / "clip.mp4", [frame] * 2),
    ]
    command = [Path(sys.executable).with_name("tfsono"), "assess", "head", *files, "--json"]
    done = subprocess.run(
        [*command, "--out", tmp_path / "report"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    still, dicom, *clip = map(json.loads, done.stdout.splitlines())
    assert still["structures"] and still["score"] == dicom["score"]
    assert [line["frame"] for line in clip] == [0, 1]
    assert (tmp_path / "report" / "report.html").is_file()


def test_one_fit_step_then_save_and_load(tmp_path):
    scan = head_phantom(0, (220, 320))
    writers.save_image(tmp_path / "a.png", scan.image)
    labels = tmp_path / "labels.csv"
    labels.write_text("image,label,xmin,ymin,xmax,ymax\na.png,CSP,100,90,140,120\n", encoding="utf-8")
    model = tfsono.zoo.load("transthalamic_yolov2", classes=["CSP"])
    history = model.fit(tfsono.data.detection_dataset(labels, classes=model.classes, batch_size=1), verbose=0)
    assert np.isfinite(history.history["loss"]).all()
    model.save(tmp_path / "tuned.keras")
    before, after = (one.predict([scan.image]) for one in (model, tfsono.zoo.load(tmp_path / "tuned.keras")))
    np.testing.assert_allclose(after["confidence"], before["confidence"], atol=1e-5)
