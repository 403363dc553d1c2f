"""The manual's examples, run as they are printed, on generated scans."""

import os
import re
import shlex
from pathlib import Path

import cv2
import numpy as np
import pytest
import tensorflow as tf

import tfsono
from tests.scans import writers
from tfsono.cli import build_parser, main
from tfsono.data.phantoms import head_phantom
from tfsono.data.synthetic.abdomen import abdomen_phantom

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "weights/README.md",
    ROOT / "datasets/README.md",
    *sorted(ROOT.glob("docs/*.md")),
]
# These need a running TF Serving, or would rewrite the shipped weights.
COMPILED_ONLY = ("localhost", "publish(")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("tfsono ")]


def over(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """The files that the examples name, in the current folder, and the variables that they take as given."""
    monkeypatch.chdir(tmp_path)
    scans = [head_phantom(seed, (220, 320)) for seed in range(10)]
    frames = [scan.image for scan in scans]
    files = [writers.save_image(Path(f"scans/{index}.png"), frames[index]) for index in range(4)]
    found = {
        "boxes": np.stack([scan.boxes[2:4] for scan in scans[:4]]),
        "labels": np.tile([1, 0], (4, 1)),
        "confidence": np.ones((4, 2)),
    }
    tfsono.data.write_coco("labels.json", files, found, ["CSP", "LV"])
    labels = Path("labels.json").read_text(encoding="utf-8")
    Path("labels.json").write_text(re.sub(r'"file_name": "scans/(\d)', r'"patient": "\1", \g<0>', labels))
    for name in ("scan.dcm", "export/scan.dcm"):
        writers.save(writers.dicom(frames[0]), Path(name))
    writers.save_clip(Path("sweep.mp4"), frames[:3])
    liver = abdomen_phantom().image.astype(np.uint16)
    for index in range(2):
        place = {"ImagePositionPatient": [0, 0, 9 * index], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
        header = {"Modality": "MR", "SeriesInstanceUID": "1.2.3", "PixelSpacing": [1.6, 1.6], **place}
        writers.save(writers.dicom(liver, **header), Path(f"series/{index}.dcm"))
    return {
        "files": files,
        "frame": frames[0],
        "frames": [cv2.flip(frame, 0) if flip else frame for frame in frames for flip in (0, 1)],
        "labels": ["normal", "abnormal"] * 10,
        "patients": np.arange(20) // 2,
        "boxes": [[20, 20, 300, 200]] * 20,
        "slices": np.stack([liver] * 2),
        "tf": tf,
        "tfsono": tfsono,
    }


@over([page for page in PAGES if blocks(page, "python")])
def test_python_examples_run(page, desk):
    for arguments in commands(page):
        if (
            "litert" in arguments and arguments[1] in tfsono.zoo.list()
        ):  # the example after it opens this file
            assert main(arguments) == 0
    for block in blocks(page, "python"):
        code = compile(block, page.name, "exec")
        if not any(mark in block for mark in COMPILED_ONLY):
            exec(code, desk)


def test_the_readmes_commands_run(desk):
    assert [main(arguments) for arguments in commands(ROOT / "README.md")] == [0, 0, 0]
    assert Path("report/report.html").is_file() and Path("serve/head/1/saved_model.pb").is_file()


@over([page for page in PAGES if commands(page)])
def test_every_command_line_parses(page):
    assert all(callable(build_parser().parse_args(arguments).run) for arguments in commands(page))


@over(PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = Path(os.path.normpath(page.parent / target)) if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
