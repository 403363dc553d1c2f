import hashlib
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfsono
from tests.scans.writers import save_clip
from tfsono import InputError, layers, zoo
from tfsono.assess.audit_record import AuditAssessor
from tfsono.assess.collection import assess_source
from tfsono.cli import main
from tfsono.data.readers import open_scan
from tfsono.data.thigh_phantoms import thigh_clip, thigh_scan
from tfsono.evaluation import audit as evaluation
from tfsono.report.redaction import redacted_frames


def write_labels(folder, seeds, name="region"):
    """COCO labels, in which two frames in three have the region."""
    folder.mkdir(exist_ok=True)
    images, boxes = [], []
    for seed in seeds:
        image, found = thigh_scan(seed, seed % 3 > 0)
        Image.fromarray(image).save(folder / f"{seed}.png", compress_level=1)
        images.append(
            {"id": seed, "file_name": f"{seed}.png", "height": 320, "width": 360, "patient": f"secret{seed}"}
        )
        boxes += [
            {"id": seed, "image_id": seed, "category_id": 1, "bbox": [x, y, x1 - x, y1 - y]}
            for x, y, x1, y1 in found.tolist()
        ]
    (folder / "labels.json").write_text(
        json.dumps({"images": images, "annotations": boxes, "categories": [{"id": 1, "name": name}]})
    )
    return str(folder / "labels.json")


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    assert (
        main(
            [
                "train",
                "genital_region",
                write_labels(folder, range(75)),
                "--out",
                str(folder / "region.keras"),
            ]
        )
        == 0
    )
    return folder / "region.keras"


@pytest.fixture(scope="module")
def model(model_file):
    return zoo.load(model_file)


def test_no_weights_are_shipped():
    with pytest.raises(InputError, match="tfsono train genital_region"):
        zoo.load("genital_region")


@pytest.mark.parametrize("name", ["male", "Female_genitals", "babyBoy", "labia majora", "XY", "sex2"])
def test_a_class_that_tells_sex_is_refused(name, tmp_path, capsys):
    with pytest.raises(InputError, match="never learns"):
        zoo.build("genital_region", classes=[name])
    assert (
        main(
            ["train", "genital_region", write_labels(tmp_path, [1], name), "--out", str(tmp_path / "a.keras")]
        )
        == 1
    )
    assert "never learns" in capsys.readouterr().err


def test_a_class_name_reaches_no_output_and_no_saved_model(tmp_path, capsys):
    labels, out = write_labels(tmp_path, range(12), "babyboy"), tmp_path / "a.keras"
    assert main(["train", "genital_region", labels, "--class", "babygirl", "--out", str(out)]) == 1
    assert main(["train", "genital_region", labels, "--out", str(out)]) == 0
    assert main(["evaluate", str(out), labels]) == 0
    assert "baby" not in "".join(capsys.readouterr())
    built = zoo.build("genital_region", classes=["babyboy"])
    built.save(tmp_path / "b.keras")
    assert built.classes == zoo.load(out).classes == ["region"]
    for path in tmp_path.glob("*.keras"):
        with zipfile.ZipFile(path) as archive:
            assert not any(b"baby" in archive.read(name) for name in archive.namelist())


def test_there_is_one_class_and_it_needs_boxes():
    with pytest.raises(InputError, match="one region"):
        zoo.build("genital_region", classes=["a", "b"])
    with pytest.raises(InputError, match="at least two frames"):
        zoo.build("genital_region").fit([thigh_scan(0, False).image], [[]])


def test_points_come_back_in_the_frames_own_pixels_and_a_blank_frame_has_none(model):
    image, (box,) = thigh_scan(1, True)
    large = np.pad(image.repeat(2, axis=0).repeat(2, axis=1), [(100, 0), (40, 300)])
    outputs = model.predict([image, large, np.zeros((1, 1), np.uint8)])
    assert outputs["present"].tolist() == [True, True, False]
    for point in (outputs["point"][0], (outputs["point"][1] - (40, 100)) / 2):
        assert (point > box[:2]).all() and (point < box[2:]).all()
    assert outputs["point"][2].tolist() == [-1, -1]
    best = outputs["scores"].argmax(axis=1)
    np.testing.assert_array_equal(outputs["points"][range(3), best], outputs["point"])
    np.testing.assert_allclose(outputs["scores"].max(axis=1).clip(0), outputs["confidence"])


def test_the_exported_parts_and_opencv_between_them_give_what_predict_does(model, tmp_path, caplog):
    served = tf.saved_model.load(tfsono.serving.export(model, tmp_path))
    assert "need OpenCV" in caplog.text
    images = np.stack([thigh_scan(seed, True).image for seed in (200, 201)])[..., None]
    pictures = served.signatures["filters"](images=tf.constant(images))
    points = layers.InterestPoints()
    points.scale.assign(pictures["window_scale"][0])
    verdict = served.signatures["verdict"](
        **points(pictures["original"], pictures["filtered"], pictures["stretched"])
    )
    wanted = model.predict(images)
    np.testing.assert_allclose(verdict["confidence"], wanted["confidence"], atol=1e-5)
    np.testing.assert_allclose(
        (verdict["point"] - pictures["shift"]) / pictures["scale"], wanted["point"], atol=1e-3
    )


def test_evaluate_gives_rates_and_the_comparison(model_file, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(evaluation, "VARIANTS", 5)
    assert main(["evaluate", str(model_file), write_labels(tmp_path, range(100, 136)), "--json"]) == 0
    printed = capsys.readouterr().out
    figures = json.loads(printed)
    present = zoo.load(model_file).predict(
        [thigh_scan(seed, True).image for seed in range(100, 136) if seed % 3]
    )["present"]
    assert figures["rates"]["sensitivity"]["value"] == pytest.approx(present.mean(), abs=0.05)
    assert figures["rates"]["gm"]["value"] > 0.75
    assert list(figures["comparison"]) == ["ensemble", "rbf_network", "backprop_network", "svm"]
    assert 0 < figures["comparison"]["svm"]["mann_whitney_p"] <= 1
    assert "secret" not in printed
    steps = figures["preprocessing"]
    assert list(steps) == ["none", "speckle_filter", "equalization", "both"]
    assert steps["both"]["rough_stage_hits"] == pytest.approx(figures["rates"]["rough_stage_hits"]["value"])
    assert steps["both"]["share_of_points_in_region"] == pytest.approx(figures["share_of_points_in_region"])


def test_of_several_classes_the_one_that_was_learnt_is_measured(model, tmp_path):
    path = Path(write_labels(tmp_path, range(100, 109)))
    alone, labels = evaluation.evaluate(model, path, "test"), json.loads(path.read_text())
    labels["categories"].insert(0, {"id": 2, "name": "corner"})
    labels["annotations"] += [
        {"id": -image["id"], "image_id": image["id"], "category_id": 2, "bbox": [5, 5, 30, 30]}
        for image in labels["images"]
    ]
    path.write_text(json.dumps(labels))
    assert evaluation.evaluate(model, path, "test")["preprocessing"] == alone["preprocessing"]


def test_a_clip_gives_lines_a_record_without_pictures_and_a_redacted_copy(model_file, tmp_path, capsys):
    positive = thigh_scan(1, True)
    frames = [thigh_scan(0, False).image] * 40
    frames[2] = positive.image  # one stray frame
    frames[20:30] = [positive.image] * 10
    clip, out = save_clip(tmp_path / "scan.mp4", frames, rate=20), tmp_path / "record"
    (tmp_path / "empty.mp4").touch()
    arguments = [clip, tmp_path / "empty.mp4", "--model", model_file, "--json", "--redact", "--out", out]
    assert main(["audit", *map(str, arguments)]) == 1
    *lines, failure = map(json.loads, capsys.readouterr().out.splitlines())
    assert "error" in failure
    assert [line["frame"] for line in lines if line["present"]] == [2, *range(20, 30)]
    assert (list(lines[0]), lines[0]["point"]) == (
        ["file", "frame", "model", "present", "point", "confidence"],
        None,
    )

    record, page = json.loads((out / "summary.json").read_text()), (out / "report.html").read_text()
    (episode,) = record["episodes"]
    assert (episode["start_s"], episode["end_s"], episode["duration_s"]) == (1.0, 1.5, 0.5)
    hashes = [hashlib.sha256(path.read_bytes()).hexdigest() for path in (clip, model_file)]
    assert [record["inputs"][0]["sha256"], record["model_sha256"]] == hashes
    assert all(words in page for words in (*hashes, "reason to look, not proof", 'class="marked"'))
    assert "<img" not in page and not list(out.rglob("*.png")) + list(out.rglob("*.jpg"))

    copies = list(open_scan(out / "scan.mp4.redacted.mp4").frames())
    assert [frame.time_s for frame in copies] == pytest.approx(np.arange(40) / 20)
    x0, y0, x1, y1 = positive.boxes[0].astype(int)
    assert all(copies[index].pixels[y0:y1, x0:x1].max() < 8 for index in (2, 20, 29))
    assert np.abs(copies[39].pixels - frames[39].astype(int)).mean() < 5


def test_without_json_each_frame_gets_a_line_and_a_still_is_redacted_too(
    model_file, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(thigh_scan(1, True).image).save("still.png")
    assert main(["audit", "still.png", "--model", str(model_file), "--redact"]) == 0
    assert capsys.readouterr().out.startswith("still.png: present. Confidence")
    assert not tfsono.assess.audit("still.png.redacted.png", model_file).present
    assert main(["audit", "still.png", "--model", str(model_file), "--redact"]) == 1
    assert "already exists" in capsys.readouterr().err


def test_redaction_leaves_under_a_hundredth_of_the_positive_frames_uncovered(model):
    scans, assessor = list(thigh_clip(5, 150, episodes=9)), AuditAssessor(model)
    assess_source(np.stack([scan.image for scan in scans]), assessor)
    (log,) = assessor.logs.values()
    uncovered = [
        copy.pixels[y0:y1, x0:x1].astype(bool).mean() > 0.05
        for scan, copy in zip(scans, redacted_frames(log), strict=True)
        for x0, y0, x1, y1 in scan.boxes.round().astype(int)
    ]
    assert np.mean(uncovered) < 0.01


def test_a_generated_clip_has_the_asked_length_and_episodes():
    marks = "".join(str(len(scan.boxes)) for scan in thigh_clip(0, 50, episodes=2, episode_frames=4))
    assert marks == "0" * 14 + "1" * 4 + "0" * 14 + "1" * 4 + "0" * 14
