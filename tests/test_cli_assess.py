"""The real command with the shipped model. Each process costs a start of TensorFlow, so there are two."""

import json
import subprocess
import sys

import numpy as np
import pytest
from pydicom import uid

import tfsono
from tests.scans.screens import screen
from tests.scans.writers import SECRETS, compress, dicom, save, save_clip, save_image
from tfsono.data.phantoms import head_phantom

PHANTOM = head_phantom()
SCREEN, SCREEN_PLACE, _ = screen(PHANTOM.image, "blue")


def run(*arguments, folder):
    return subprocess.run(
        [sys.executable, "-m", "tfsono", *arguments], cwd=folder, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graded")
    scans, pixels = folder / "scans", PHANTOM.image
    save_image(scans / "bare.png", pixels)
    save_image(scans / "screen.png", SCREEN)
    save_image(scans / "blank.png", np.zeros_like(pixels))
    save(compress(dicom(255 - pixels, "MONOCHROME1"), [255 - pixels], uid.JPEGLSLossless), scans / "IM1")
    save_clip(scans / "sweep.mp4", [np.zeros_like(pixels), pixels, np.zeros_like(pixels)])
    (scans / "broken.dcm").write_bytes((scans / "IM1").read_bytes()[:900])
    process = run("assess", "head", "scans", "--json", "--out", "out", folder=folder)
    assert process.stdout, process.stderr
    lines = [json.loads(line) for line in process.stdout.splitlines()]
    return (
        process,
        {(line["file"].removeprefix("scans/"), line["frame"]): line for line in lines},
        folder / "out",
    )


def test_every_form_gets_the_verdict_of_predict(graded):
    _, lines, _ = graded
    expected = tfsono.zoo.load("transthalamic_frcnn").predict([PHANTOM.image])
    for form in [("bare.png", 0), ("IM1", 0)]:
        assert lines[form]["quality"] == pytest.approx(expected["quality"][0], abs=0.01)
        assert lines[form]["score"] == expected["score"][0] == 5 - len(lines[form]["missing"])
    assert all(
        lines[form]["standard"] for form in [("bare.png", 0), ("IM1", 0), ("screen.png", 0), ("sweep.mp4", 1)]
    )
    assert not lines["blank.png", 0]["standard"]


def test_structures_lie_where_they_were_drawn_on_the_screen(graded):
    structures = graded[1]["screen.png", 0]["structures"]
    assert len(structures) >= 4
    for structure in structures:
        x0, y0, x1, y1 = PHANTOM.boxes[PHANTOM.names.index(structure["name"])] + SCREEN_PLACE[:2] * 2
        x, y = np.reshape(structure["box"], (2, 2)).mean(axis=0)
        assert x0 < x < x1
        assert y0 < y < y1


def test_stderr_holds_only_the_error_and_the_summary(graded):
    process, lines, out = graded
    assert process.returncode == 1
    assert "truncated" in lines["broken.dcm", None]["error"]
    starts = [line.split()[0] for line in process.stderr.splitlines()]
    assert starts == ["tfsono:", "Clip", "Examination", "Examination", "7", "Report:"]
    assert not any(secret in process.stdout + process.stderr for secret in SECRETS)
    assert list(out.glob("overlays/*sweep_best_frame_1.png"))


def test_demo(tmp_path):
    process = run("demo", folder=tmp_path)
    assert (process.returncode, process.stderr) == (0, "")
    assert "generated_head.png: standard." in process.stdout
    assert (tmp_path / "demo" / "generated_head_overlay.png").exists()
