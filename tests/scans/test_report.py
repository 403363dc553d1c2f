import csv
import io
import json
import os
import re
import signal
from array import array

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.scans.fakes import FakeDetector, marked
from tests.scans.screens import screen
from tests.scans.writers import SECRETS, dicom, save, save_image
from tfsono.assess.png import png_bytes
from tfsono.assess.summary import BestFrame, ScanSummary
from tfsono.data.phantoms import head_phantom
from tfsono.report.curves import curve_of

HOSTILE_NAMES = ["=SUM(1).png", "<img src=x onerror=alert(1)>.png", "\x1b[2J\n.png", os.fsdecode(b"\xff.png")]


@pytest.fixture
def scans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_image(tmp_path / "scans" / "a.png", marked(130))
    save_image(tmp_path / "scans" / "more" / "a.png", marked(230))
    save(
        dicom(np.stack([marked(n) for n in (0, 250, 100)]), frames=3, FrameTime=40),
        tmp_path / "scans" / "sweep",
    )
    return tmp_path / "scans"


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_json_lines_and_an_error_line(command, scans):
    (scans / "b.png").touch()
    status, out, err = command("assess", "head", "scans", "--json")
    lines = [json.loads(line) for line in out.splitlines()]
    assert status == 1
    assert [(line["file"], line["frame"], line.get("standard")) for line in lines] == [
        ("scans/a.png", 0, False),
        ("scans/b.png", None, None),
        ("scans/sweep", 0, False),
        ("scans/sweep", 1, True),
        ("scans/sweep", 2, False),
        ("scans/more/a.png", 0, True),
    ]
    assert lines[1]["error"] == "scans/b.png: the file is empty"
    assert "Best: scans/sweep, frame 1 (0.04 s)" in err


def test_the_report_folder(command, scans, tmp_path):
    status, out, err = command("assess", "head", "scans", "--out", "out")
    folder = tmp_path / "out"
    assert (status, err) == (0, "")
    assert re.search(r"not standard +transthalamic +2 +0.51 +LS CP TV +- +scans/a.png", out)
    assert sorted(path.name for path in (folder / "overlays").glob("*.png")) == [
        "0001_a_overlay.png",
        "0002_sweep_best_frame_1.png",
        "0002_sweep_best_frame_1_overlay.png",
        "0003_a_overlay.png",
    ]
    assert Image.open(folder / "overlays" / "0002_sweep_best_frame_1.png").getpixel((80, 50)) == 250
    assert [row["score"] for row in rows_of(folder / "results.csv")] == list("20515")
    assert (folder / "results.jsonl").read_text() == command("assess", "head", "scans", "--json")[1]
    assert json.loads((folder / "summary.json").read_text())["scans"][0]["best"]["frame"] == 1
    page = (folder / "report.html").read_text()
    assert "2 of 5 structures found, and the pass mark is 4: look for the lateral sulcus" in page
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)', page))
    written = out.encode() + b"".join(path.read_bytes() for path in folder.rglob("*.*"))
    assert not any(secret.encode() in written for secret in SECRETS)


def test_nothing_is_overwritten_unasked_and_overlays_are_not_graded(command, scans):
    command("assess", "head", "scans", "--out", "scans/out")
    mine = save_image(scans / "out" / "overlays" / "mine.png", marked(0))
    page = (scans / "out" / "report.html").read_text()
    (scans / "sweep").unlink()
    status, _, err = command("assess", "head", "scans", "--out", "scans/out")
    assert (status, (scans / "out" / "report.html").read_text()) == (1, page)
    assert "already exists" in err
    assert command("assess", "head", "scans", "--out", "scans/out", "--overwrite")[0] == 0
    assert len(rows_of(scans / "out" / "results.csv")) == 2
    assert {path.name for path in mine.parent.glob("*.png")} == {
        "mine.png",
        "0001_a_overlay.png",
        "0002_a_overlay.png",
    }


def test_file_names_stay_text(command, scans, tmp_path):
    for name in HOSTILE_NAMES:
        save_image(tmp_path / name, marked(230))
    status, out, err = command("assess", "head", *HOSTILE_NAMES, "\x1b[1m.png", "--out", "out")
    assert status == 1
    assert "\x1b" not in out + err
    assert rows_of(tmp_path / "out" / "results.csv")[0]["file"] == "'=SUM(1).png"
    assert "<img src=x" not in (tmp_path / "out" / "report.html").read_text()
    lines = (tmp_path / "out" / "results.jsonl").read_text().splitlines()
    assert [json.loads(line)["file"] for line in lines[:-1]] == HOSTILE_NAMES


def test_saved_pictures_show_the_scan_and_no_lettering(command, tmp_path):
    dim = head_phantom().image // 3
    page = screen(dim, "grey")[0]
    still, clip = (
        save_image(tmp_path / "a.png", page),
        save(dicom(np.stack([page] * 2), frames=2), tmp_path / "b"),
    )
    command("assess", "head", still, clip, "--out", tmp_path / "out")
    pictures = [
        np.array(Image.open(path).convert("L")) for path in (tmp_path / "out" / "overlays").glob("*.png")
    ]
    # Lettering is at 235; the rows left out hold the caption.
    assert [picture[:420].max() for picture in pictures] == [dim.max()] * 3


def test_ctrl_c_keeps_the_results_so_far(command, scans, tmp_path):
    model = FakeDetector(on_predict=lambda frames: len(frames) > 1 and signal.raise_signal(signal.SIGINT))
    status, out, _ = command("assess", "head", "scans", "--json", "--out", "out", model=model)
    assert status == 130
    assert len(out.splitlines()) == len(rows_of(tmp_path / "out" / "results.csv")) == 4
    assert (tmp_path / "out" / "overlays" / "0002_sweep_best_frame_1.png").exists()
    assert "Stopped early" in (tmp_path / "out" / "report.html").read_text()
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["complete"] is False


def test_a_large_run_gets_a_bounded_page_that_links_the_rest(command, scans, tmp_path, monkeypatch):
    monkeypatch.setattr("tfsono.report.page.MAX_THUMBNAILS", 3)
    monkeypatch.setattr("tfsono.report.page.MOST", {"frames": 12, "lines": 2, "stacks": 1, "groups": 1})
    for number in range(8):
        save_image(scans / "z" / str(number) / "a.png", marked(200))
    command("assess", "head", "scans", "--out", "out")
    page = (tmp_path / "out" / "report.html").read_text()
    links = re.findall(r'href="(overlays/[^"]*)', page)
    assert (page.count('src="data:'), len(links), page.count("<tr data-verdict")) == (3, 8, 12)
    assert all((tmp_path / "out" / link).is_file() for link in links)
    assert "This page shows 12 of 13." in page and "This page shows 2 of 11." in page
    assert len(rows_of(tmp_path / "out" / "results.csv")) == 13


def test_a_long_curve_is_bounded_and_keeps_its_one_good_frame():
    merits = array("d", np.where(np.arange(100_000) == 54_321, 1.0, 0.0))
    best = BestFrame("a", 54_321, None, "standard", (True, 1.0), {}, True)
    times_s = array("d", range(100_000))
    curve = curve_of(ScanSummary("a", best=best, kind="clip", _merits=merits, _times_s=times_s))
    assert len(curve.raw_path) < 8000
    assert re.findall(r"L([\d.]+) 0\.0", curve.raw_path) == ["324.0"]


@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from([(), (3,)]), st.sampled_from([1, 255]))
def test_pillow_reads_our_pngs_back_exactly(height, width, channels, top):
    picture = np.random.default_rng(0).integers(0, top, (height, 2 * width, *channels), np.uint8, True)[
        :, ::2
    ]
    Image.open(io.BytesIO(png_bytes(picture))).verify()
    assert np.array_equal(Image.open(io.BytesIO(png_bytes(picture))), picture)


def test_demo_runs_twice_and_overwrites_nothing(command, tmp_path):
    mine = save_image(tmp_path / "generated_head_overlay.png", marked(0))
    before = mine.read_bytes()
    first, second = (command("demo", "--out", tmp_path) for _ in range(2))
    assert first == second
    assert first[0] == 0
    assert "This scan is generated" in first[1]
    assert mine.read_bytes() == before
    assert len(list(tmp_path.iterdir())) == 3
