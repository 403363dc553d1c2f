"""A department's audit, against figures worked out from the JSON lines or by hand."""

import csv
import gc
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from tests.scans.fakes import FakeChecklistDetector, FakeDetector, marked
from tests.scans.writers import SECRETS, dicom, save, save_image
from tfsono.assess.groups import FAULT_WORDS, Image, Share
from tfsono.assess.result import FrameResult
from tfsono.assess.summary import Tally
from tfsono.protocols import CRITERIA

NO_HEAD, POOR, FAIR, GOOD = 0, 110, 140, 240
HOSTILE = "=1+<b>Two</b>"


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def examination(number, levels, operator="Operator^One", date="20240315", **header):
    header |= {"OperatorsName": operator, "StudyDate": date, "StationName": "ROOM7"}
    for place, level in enumerate(levels):
        dataset = dicom(marked(level), StudyInstanceUID=f"1.2.{number}", **header)
        save(dataset, Path(f"archive/{place}/{number}.dcm"))  # so a study's files are not neighbours


@pytest.fixture
def archive():
    """The first operator obtains a standard plane in 2 of 6 examinations in March, and 5 of 6 in May."""
    for number in range(12):
        is_obtained = number in (0, 1, 6, 7, 8, 9, 10)
        levels = [POOR + number, GOOD + number if is_obtained else FAIR, NO_HEAD]
        operator = "Operator^One" if number < 11 else "OPERATOR ONE"
        examination(number, levels, operator, date="20240315" if number < 6 else "20240517")
    examination(12, [NO_HEAD])
    examination(13, [GOOD], operator=HOSTILE)
    save_image(Path("archive/loose.png"), marked(POOR))


def audit(command, *groupings, paths=("archive",), model=None):
    flags = [word for by in groupings for word in ("--group-by", by)]
    status, out, err = command(
        "assess",
        "head",
        *paths,
        "--out",
        "out",
        "--overwrite",
        *flags,
        model=model or FakeChecklistDetector(),
    )
    assert (status, err) == (0, "")
    groups = json.loads(Path("out/summary.json").read_text()).get("groups", [])
    return {(group["by"], group["name"]): group for group in groups}, out


def written():
    return b"".join(path.read_bytes() for path in Path("out").rglob("*") if path.is_file())


@given(st.integers(1, 300), st.floats(0, 1))
def test_the_interval_is_scipys(total, share):
    passed = round(share * total)
    expected = binomtest(passed, total).proportion_ci(method="wilson")
    assert Share(passed, total).interval == pytest.approx(tuple(expected), abs=6e-5)


def test_every_criterion_has_its_words_as_a_fault():
    assert set(FAULT_WORDS) == set(CRITERIA)


def test_operators_and_months(command, archive):
    groups, out = audit(command, "operator", "month")
    assert {
        key: (one["standard_examinations"], one["examinations"], one["too_small"])
        for key, one in groups.items()
    } == {
        ("operator", HOSTILE): (1, 1, True),
        ("operator", "Operator One"): (7, 12, False),
        ("operator", None): (0, 1, True),
        ("month", "2024-03"): (3, 7, True),
        ("month", "2024-05"): (5, 6, True),
        ("month", None): (0, 1, True),
    }
    first = groups["operator", "Operator One"]
    assert (first["images"], first["standard_images"], first["left_out_images"]) == (24, 7, 13)
    assert [(one["month"], one["standard_share"]) for one in first["trend"]] == [
        ("2024-03", 0.3333),
        ("2024-05", 0.8333),
    ]
    assert [one["file"] for one in first["best"]] == [f"archive/1/{number}.dcm" for number in (10, 9, 8)]
    assert [one["file"] for one in first["worst"]] == [f"archive/0/{number}.dcm" for number in (0, 1, 2)]
    assert all(Path("out", one["overlay"]).is_file() for one in first["best"] + first["worst"])
    assert "58% (32% to 81%)" in out and "too few to judge" in out and "CSP not seen" in out

    lines = [json.loads(line) for line in Path("out/results.jsonl").read_text().splitlines()]
    heads = [
        line for line in lines if line["file"] in {f"archive/{a}/{b}.dcm" for a in (0, 1) for b in range(12)}
    ]
    rates = {name: np.mean([line["criteria"][name] for line in heads]) for name in heads[0]["criteria"]}
    assert first["criteria"] == pytest.approx(rates, abs=1e-4) and len(set(rates.values())) > 1
    assert (first["commonest_fault"], first["faults"]) == ("csp", {"csp": 12, "whole_skull": 5})

    with Path("out/groups.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert [row["name"] for row in rows] == [f"'{HOSTILE}", "Operator One", "", "2024-03", "2024-05", ""]
    assert [float(rows[1][name]) for name in ("standard_low", "standard_high", "csp")] == [
        *first["standard_interval"],
        first["criteria"]["csp"],
    ]
    assert "<b>Two" not in Path("out/report.html").read_text()


@pytest.mark.parametrize("asked", [(), ("folder",), ("operator",), ("station",), ("month",)])
def test_only_the_field_that_was_asked_for_leaves_the_header(command, asked):
    examination(1, [GOOD])
    out = audit(command, *asked)[1].encode() + written()
    marks = {"operator": b"Operator One", "station": b"ROOM7", "month": b"2024-03"}
    assert {by for by, mark in marks.items() if mark in out} == set(asked) - {"folder"}
    assert not any(secret.encode() in out for secret in (*SECRETS, "20240315"))


@pytest.mark.parametrize("paths", [["archive"], ["archive/a", "./archive/b/"]])
def test_a_folder_group_is_the_topmost_folder_that_tells_scans_apart(command, paths):
    for name, level in {"a/1/x": GOOD, "a/1/y": POOR, "a/2/x": POOR, "b/x": GOOD}.items():
        save_image(Path(f"archive/{name}.png"), marked(level))
    groups, _ = audit(command, "folder", "folder", paths=paths)
    assert {name: (one["examinations"], one["standard_share"]) for (_, name), one in groups.items()} == {
        "a": (2, 0.5),
        "b": (1, 1.0),
    }


def test_a_clip_counts_once_and_a_group_with_no_head_has_no_share(command):
    save(
        dicom(np.stack([marked(level) for level in (NO_HEAD, POOR, GOOD)]), frames=3), Path("archive/a/sweep")
    )
    save_image(Path("archive/b/femur.png"), marked(NO_HEAD))
    groups, _ = audit(command, "folder")
    swept, empty = groups["folder", "a"], groups["folder", "b"]
    assert (swept["images"], swept["best"][0]["frame"], swept["worst"]) == (1, 2, [])
    assert (empty["examinations"], empty["standard_share"], empty["left_out_images"]) == (0, None, 1)


def test_a_model_that_finds_no_skull_is_audited_by_its_own_criteria(command, archive):
    first = audit(command, "operator", model=FakeDetector())[0]["operator", "Operator One"]
    assert (first["standard_examinations"], list(first["criteria"])) == (7, ["plane", "thalami", "csp"])


def test_an_earlier_table_of_groups_goes_with_its_report_but_a_users_own_stays(command):
    examination(1, [GOOD])
    audit(command, "station")
    audit(command)
    assert not Path("out/groups.csv").exists()
    Path("out/groups.csv").write_text("mine")
    audit(command)
    assert Path("out/groups.csv").read_text() == "mine"


def test_nothing_of_a_graded_file_stays_in_memory(command):
    def count_at_the_last(frames):
        if frames[-1].max() == GOOD:
            gc.collect()
            counts.append(sum(issubclass(type(one), (FrameResult, Tally, Image)) for one in gc.get_objects()))

    counts = []
    count_at_the_last([marked(GOOD)])
    for number in range(100):
        save_image(Path(f"archive/{number}/a.png"), marked(GOOD if number == 99 else POOR)[40:60])
    audit(command, "folder", model=FakeChecklistDetector(on_predict=count_at_the_last))
    assert counts[1] - counts[0] < 50  # those whose pictures are still being drawn
