from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfsono.data.labels import Record, check_disjoint, read_classes, split_by_patient
from tfsono.data.labels.splits import patients_of, required_split, select_if_split
from tfsono.errors import InputError


def records(patients, prefix=""):
    return [
        Record(Path(f"{prefix}{row}.png"), (8, 8), patient=patient) for row, patient in enumerate(patients)
    ]


@given(st.lists(st.integers(1, 6), min_size=3, max_size=40), st.integers(0, 99))
def test_parts_share_no_patient_lose_no_frame_and_meet_their_shares(frame_counts, seed):
    frames = records([f"p{patient}" for patient, count in enumerate(frame_counts) for _ in range(count)])
    shares = (0.6, 0.25, 0.15)
    parts = split_by_patient(frames, shares, seed=seed)
    assert sorted(id(frame) for part in parts for frame in part) == sorted(map(id, frames))
    assert sum(len({frame.patient for frame in part}) for part in parts) == len(frame_counts)
    assert all(0 < len(part) <= share * len(frames) + 6 for part, share in zip(parts, shares, strict=True))
    assert [part[::-1] for part in split_by_patient(frames[::-1], shares, seed=seed)] == parts


def test_the_seed_changes_the_parts():
    frames = records([str(patient) for patient in range(30)])
    assert split_by_patient(frames, seed=1) != split_by_patient(frames, seed=2)


def test_frames_without_a_patient_are_split_only_when_asked():
    frames = records([None] * 10)
    with pytest.raises(InputError, match="names no patient"):
        split_by_patient(frames)
    assert list(map(len, split_by_patient(frames, unknown_ok=True))) == [8, 2]


@pytest.mark.parametrize(
    ("shares", "message"), [((0.8, 0.2), "need 2 patients"), (0.2, "add up"), ((80, 20), "add up")]
)
def test_impossible_splits(shares, message):
    with pytest.raises(InputError, match=message):
        split_by_patient(records(["a", "A"]), shares)


@pytest.mark.parametrize(
    ("one", "other"), [("Jane Doe", "jane  doe"), ("004711", "4711.0"), ("4,711", "4711")]
)
def test_a_shared_patient_is_an_error_that_does_not_name_them(one, other):
    assert len(set(patients_of(records([one, other])))) == 1
    check_disjoint(records(["x", one], "train"), records(["y"], "val"))
    with pytest.raises(InputError) as error:
        check_disjoint(records(["x", one], "train"), records([other, other], "val"))
    assert str(error.value) == "val0.png: its patient is on both sides of the split (also train1.png)"


def test_a_shared_image_is_an_error_without_patients():
    with pytest.raises(InputError, match="its image is on both sides"):
        check_disjoint(records([None]), records([None]))


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("l.csv", "a,1,train\nb,1,test", r"line 3: its patient is on both sides .*line 2"),
        ("l.csv", "a,1,val\nb,2,", "line 3: has no split"),
        ("l.csv", "a,1,train\nb,2,test", "no frame is marked val, only test, train"),
        ("l_train.csv", "a,1,\nb,2,", "no frame is marked train, val or test"),
    ],
)
def test_faults_in_a_split_column(name, rows, message, put):
    put("a.png"), put("b.png")
    path = put(name, "label,image,patient,split\n" + "\n".join(f"head,{row}" for row in rows.splitlines()))
    with pytest.raises(InputError, match=message):
        read_classes(path, split="val")


def test_a_file_named_for_its_split_is_that_split(put):
    put("a.png")
    assert len(read_classes(put("heads_val.csv", "image,label\na.png,head"), split="validation")) == 1


def test_a_split_that_the_user_names_must_be_there():
    frames = records(["a", "b"])
    assert select_if_split(frames, "test") == frames
    assert select_if_split(frames, required_split("test", Path("boxes_test.json"))) == frames
    with pytest.raises(InputError, match="no frame is marked"):
        select_if_split(frames, required_split("test", Path("boxes.json")))
