"""`datasets/prepare.py`, on small mock downloads in the official layouts."""

import csv
import importlib.util
import json
import zipfile
from pathlib import Path

import cv2
import nibabel
import numpy as np
import pytest

from tests.scans.writers import dicom, save, save_image
from tfsono.data.labels import read_boxes, read_classes, read_masks
from tfsono.data.labels.slices import read_slices
from tfsono.data.readers import read_image

DATASETS = Path(__file__).parents[1] / "datasets"
spec = importlib.util.spec_from_file_location("prepare", DATASETS / "prepare.py")
prepare = importlib.util.module_from_spec(spec)
spec.loader.exec_module(prepare)
FRAME = cv2.resize(np.random.default_rng(0).integers(0, 256, (6, 6), np.uint8), (800, 540))


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Prepare tmp_path/in with these lines as the set's splits.csv, and give the folder."""

    def prepared(name, splits, status=0, **box_files):
        ours = tmp_path / "ours" / name
        ours.mkdir(parents=True)
        (ours / "splits.csv").write_text(splits)
        for stem, coco in box_files.items():
            (ours / f"{stem}.json").write_text(json.dumps(coco))
        monkeypatch.setattr(prepare, "HERE", ours.parent)
        assert prepare.main([name, str(tmp_path / "in"), "--out", str(tmp_path / "out")]) == status
        return tmp_path / "out"

    return prepared


def test_fetal_planes_with_our_boxes_and_the_experts(run, tmp_path):
    for name, frame in {"a": FRAME, "b": FRAME[:, ::-1]}.items():
        save_image(tmp_path / f"in/FETAL_PLANES_ZENODO/Images/{name}.png", frame)
    (tmp_path / "in/FETAL_PLANES_DB_data.csv").write_text(
        "Image_name;Patient_num;Plane;Brain_plane;Operator;US_Machine;Train \n"
        "a;7;Fetal brain;Trans-ventricular;Op. 1;Aloka;1 \nb;8;Fetal brain;Other;Other;Aloka;0 \n"
    )
    experts = {
        "categories": [{"id": 1, "name": "Brain"}, {"id": 2, "name": "CSP"}],
        "images": [{"id": 1, "file_name": "a.png", "width": 960, "height": 660}],
        "annotations": [{"image_id": 1, "category_id": one, "bbox": [300, 150, 60, 30]} for one in (1, 2)],
    }
    with zipfile.ZipFile(tmp_path / "in/Trans-ventricular-COCO.zip", "w") as archive:
        archive.writestr("annotations/instances_default.json", json.dumps(experts))
    ours = experts | {"images": [{"id": 1, "file_name": "images/a.jpg", "plane": None}]}
    mark = f"{prepare.fingerprint(FRAME):x}"
    splits = f"name,split,batch,in_expert_set,fingerprint\na,val,1,1,{mark}\nb,train,2,0,{mark}"
    out = run("fetal_planes", splits, structures_val=ours, structures_more=ours)

    frames = read_classes(out / "labels.csv")
    assert [(one.patient, one.split, one.label, one.csp, one.size) for one in frames] == [
        ("7", "val", "transventricular", True, (440, 640)),
        ("8", "train", "brain_other", None, (440, 640)),
    ]
    np.testing.assert_allclose(read_image(frames[1].image), read_image(frames[0].image).astype(int), atol=3)
    (expert,) = read_boxes(out / "expert_val.json")
    assert (expert.names, expert.boxes.tolist()) == (("CSP",), [[200, 100, 240, 120]])
    assert {read_boxes(path)[0].plane for path in out.glob("structures_*")} == {"transventricular"}


def test_hc18_outlines_are_filled_even_where_the_edge_cuts_them(run, tmp_path):
    ellipse = ((400, 380), (500, 360), 20)
    outline, filled = (cv2.ellipse(np.zeros_like(FRAME), ellipse, 255, width) for width in (2, -1))
    save_image(tmp_path / "in/training_set/010_2HC.png", FRAME)
    save_image(tmp_path / "in/training_set/010_2HC_Annotation.png", outline)
    (tmp_path / "in/training_set_pixel_size_and_HC.csv").write_text(
        "filename,pixel size(mm),head circumference (mm)\n010_2HC.png,0.15,203.9\n"
    )
    (frame,) = read_masks(run("hc18", "name,split\n010_2HC,test") / "labels.csv")
    assert (frame.patient, frame.columns["pixel_size_mm"], frame.columns["hc_mm"]) == ("10", "0.2", "203.9")
    assert (frame.read_mask() != (cv2.resize(filled, (600, 405)) > 127)).mean() < 0.005


@pytest.mark.parametrize("step_mm", [9, -9])
def test_chaos_masks_stay_on_their_slices(run, tmp_path, step_mm):
    series = tmp_path / "in/Train_Sets/MR/5/T2SPIR"
    for index in range(3):
        organs = np.zeros((6, 8), np.uint8)
        organs[index, :3], organs[5] = 63, 126
        place = {
            "ImagePositionPatient": [0, 0, step_mm * index],
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        }
        scan = dicom(organs.astype(np.uint16), Modality="MR", PixelSpacing=[1.5, 1.5], **place)
        (
            save(scan, series / f"DICOM_anon/IMG-{index}.dcm"),
            save_image(series / f"Ground/IMG-{index}.png", organs),
        )
    slices = read_slices(run("chaos_t2", "name,split\n5,val") / "labels.csv")
    assert [one.image.name for one in slices] == ["05_t2.nii.gz"] * 3
    assert all(one.mask.any() and np.array_equal(one.mask, one.pixels == 63) for one in slices)


def test_african_planes(run, tmp_path):
    save_image(tmp_path / "in/Zenodo_dataset/Egypt/patient002_EGY_plane2.png", FRAME)
    (tmp_path / "in/Zenodo_dataset/African_planes_database.csv").write_text(
        "Patient_num,Plane,Train,Center,Filename\n2,Fetal femur,1,Egypt,patient002_EGY_plane2\n"
    )
    (frame,) = read_classes(run("african_planes", "name,split\npatient002_EGY_plane2,test") / "labels.csv")
    assert (frame.patient, frame.label, frame.split) == ("Egypt_2", "femur", "test")


def test_camus(run, tmp_path):
    (tmp_path / "in").mkdir()
    nibabel.save(
        nibabel.Nifti1Image(np.float32(FRAME.T), np.eye(4)), tmp_path / "in/patient0003_4CH_ED.nii.gz"
    )
    (frame,) = read_classes(run("camus", "name,split\npatient0003_4CH_ED,val") / "labels.csv")
    assert (frame.patient, frame.label) == ("3", "4CH")
    np.testing.assert_allclose(read_image(frame.image), cv2.resize(FRAME, (224, 224)).astype(int), atol=5)


def test_an_incomplete_download_is_named_and_leaves_nothing(run, capsys):
    assert not run("hc18", "name,split\n000_HC,train", status=1).exists()
    assert "needs one training_set_pixel_size_and_HC.csv" in capsys.readouterr().err


def published_splits(name):
    with (DATASETS / name / "splits.csv").open(encoding="utf-8") as table:
        return {row["name"]: row["split"] for row in csv.DictReader(table)}


@pytest.mark.parametrize("path", sorted(DATASETS.glob("*/structures_*.json")), ids=lambda path: path.name)
def test_boxes_keep_to_their_split_and_hold_no_label_of_the_data_set(path):
    splits, images = published_splits(path.parent.name), json.loads(path.read_bytes())["images"]
    assert {splits[Path(image["file_name"]).stem] for image in images} == {path.stem.rpartition("_")[2]}
    assert not any(image.get("plane") for image in images)


@pytest.mark.parametrize("name", prepare.SETS)
def test_the_published_splits_are_those_that_were_trained_on(name, real_data):
    with (real_data / name / "labels.csv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table))
    names = [row["patient"] if name == "chaos_t2" else Path(row["image"]).stem for row in rows]
    assert published_splits(name) == {one: row["split"] for one, row in zip(names, rows, strict=True)}
