"""Runs that are stopped, killed, resumed or given nothing, and what they leave in the report's folder."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.scans.fakes import FakeDetector, marked
from tests.scans.writers import dicom, save, save_image
from tfsono.report.ledger import open_database

STILLS = 60
ASSESS = ("assess", "head", "scans", "--out", "out")
KILLED_AT_THE_LAST_STILL = """
import os, signal
from tests.scans import faked, fakes

def die_at_the_last(frames):
    if any(frame.max() == 159 for frame in frames):
        os.kill(os.getpid(), signal.SIGKILL)

faked.main(fakes.FakeDetector(on_predict=die_at_the_last))
"""
WITH_LITTLE_ROOM = """
import resource
from tests.scans import faked, fakes

resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
faked.main(fakes.FakeDetector())
"""


@pytest.fixture(autouse=True)
def scans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(STILLS):
        save_image(Path(f"scans/{number}.png"), marked(100 + number)[20:80, 40:120])
    Path("scans/3 broken.png").touch()
    Path("scans/notes.txt").write_text("no scan")


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def visible(folder):
    return {name: data for name, data in contents(folder).items() if not name.startswith(".")}


def counting(levels, signal_number=None, after=0):
    """A model that notes each frame's level, and sends a signal once it has seen more than `after`."""

    def on_predict(frames):
        had_seen = len(levels)
        levels.extend(int(frame.max()) for frame in frames)
        if signal_number and had_seen <= after < len(levels):
            signal.raise_signal(signal_number)

    return FakeDetector(on_predict=on_predict)


def run_apart(program, *options):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-c", program, *ASSESS, *options]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def kill_a_run():
    process = run_apart(KILLED_AT_THE_LAST_STILL, "--json")
    assert process.returncode == -signal.SIGKILL, process.stderr
    return process.stdout.splitlines()


@pytest.mark.parametrize("mistake", ["scnas", "scans/3 broken.png", "empty"])
def test_a_run_that_grades_nothing_replaces_nothing(command, mistake):
    command(*ASSESS)
    before = contents("out")
    Path("empty").mkdir()
    status, _, err = command("assess", "head", mistake, "--out", "out", "--overwrite")
    assert (status, contents("out")) == (1, before)
    assert "the earlier report is kept" in err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_keeps_the_earlier_report_until_it_is_resumed_and_ends(command, number):
    command("assess", "head", "scans/59.png", "--out", "out")
    before, levels = visible("out"), []
    assert command(*ASSESS, "--overwrite", model=counting(levels, number, after=20))[0] == 128 + number
    assert visible("out") == before
    assert command(*ASSESS, "--resume", model=counting(levels))[0] == 1
    assert levels == list(range(100, 100 + STILLS))
    command("assess", "head", "scans", "--out", "straight")
    assert contents("out") == contents("straight")


def test_an_incomplete_report_grows_each_time_it_is_resumed(command):
    levels, lines = [], []
    for after in (10, 30):
        command(*ASSESS, "--resume", model=counting(levels, signal.SIGINT, after))
        assert json.loads(Path("out/summary.json").read_text())["complete"] is False
        lines.append(len(Path("out/results.jsonl").read_text().splitlines()))
    assert 10 < lines[0] < lines[1] < STILLS
    assert "pass --resume" in command(*ASSESS)[2]
    command(*ASSESS, "--resume", model=counting(levels))
    command("assess", "head", "scans", "--out", "straight")
    assert (len(levels), contents("out")) == (STILLS, contents("straight"))
    assert "nothing to resume" in command(*ASSESS, "--resume")[2]


@pytest.mark.parametrize("options", [(), ("--resume",)])
def test_a_killed_run_shows_nothing_and_the_next_clears_what_it_left(command, options):
    printed, levels = kill_a_run(), []
    assert len(printed) > 20 and not visible("out")
    command(*ASSESS, *options, model=counting(levels))
    command("assess", "head", "scans", "--out", "straight")
    assert contents("out") == contents("straight")
    # The printed lines hold one error, and the last of them may not have been recorded.
    assert len(levels) <= STILLS - len(printed) + 2 if options else len(levels) == STILLS


def test_a_run_out_of_room_names_the_folder_and_can_be_resumed(command):
    command("assess", "head", "scans/59.png", "--out", "out")
    before, levels = visible("out"), []
    process = run_apart(WITH_LITTLE_ROOM, "--overwrite")
    assert (process.returncode, visible("out")) == (1, before)
    assert process.stderr.splitlines()[-1].startswith("tfsono: out") and "Traceback" not in process.stderr
    command(*ASSESS, "--resume", model=counting(levels))
    assert len(levels) < STILLS == len(list(Path("out/overlays").glob("*.png")))


@pytest.mark.parametrize("name", ["report.html/mine", "overlays"])
def test_what_cannot_be_replaced_is_refused_before_any_work(command, name):
    save_image(Path("out", name), marked(0))
    levels = []
    assert (command(*ASSESS, "--overwrite", model=counting(levels))[0], levels) == (1, [])


def test_a_cut_clip_and_a_changed_file_are_graded_again(command):
    save(dicom(np.stack([marked(200)] * 20), frames=20), Path("scans/5 sweep"))
    command(*ASSESS, model=counting([], signal.SIGINT, after=8))
    save_image(Path("scans/0.png"), marked(250))
    levels = []
    command(*ASSESS, "--resume", model=counting(levels))
    lines = [json.loads(line) for line in Path("out/results.jsonl").read_text().splitlines()]
    assert levels[:21] == [250, *[200] * 20]
    assert len(lines) == len({(line["file"], line["frame"]) for line in lines}) == STILLS + 20 + 1
    assert len(list(Path("out/overlays").glob("*.png"))) == STILLS + 2


def test_resuming_with_only_notes_left_is_no_error(command):
    Path("scans/3 broken.png").unlink()
    command(*ASSESS, model=counting([], signal.SIGINT, after=STILLS - 1))
    assert command(*ASSESS, "--resume")[::2] == (0, "")


def test_another_job_cannot_be_resumed(command):
    command(*ASSESS, model=counting([], signal.SIGINT))
    before, other = visible("out"), FakeDetector()
    other.identity = "fake@ffffffff"
    assert "had model fake@0123abcd" in command(*ASSESS, "--resume", model=other)[2]
    assert "had pass_mark" in command(*ASSESS, "--resume", "--pass-mark", "5")[2]
    assert "had paths" in command("assess", "head", "scans/1.png", "--out", "out", "--resume")[2]
    assert "needs --out" in command("assess", "head", "scans", "--resume")[2]
    assert visible("out") == before


def test_a_live_runs_draft_is_left_alone_and_a_damaged_one_is_cleared(command):
    ledger = Path("out/.tfsono-draft/ledger.sqlite")
    ledger.parent.mkdir(parents=True)
    with open_database(ledger):
        assert "another run is writing" in command(*ASSESS, "--overwrite")[2]
    ledger.write_text("damaged" * 100)
    assert "not a database" in command(*ASSESS, "--resume")[2]
    command(*ASSESS)
    assert "results.csv" in visible("out") and not ledger.parent.exists()
