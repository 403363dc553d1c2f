import gc
import json
import threading

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import tfsono
from tests.scans.fakes import FakeDetector, marked
from tests.scans.screens import screen
from tests.scans.writers import dicom, save, save_clip, save_image
from tfsono import InputError
from tfsono.assess import models
from tfsono.assess.head_verdict import HeadAssessor
from tfsono.assess.runner import Run
from tfsono.data.phantoms import head_phantom
from tfsono.data.readers import Frame, list_inputs


def head(source, model=None, **options):
    return tfsono.assess.head(source, model or FakeDetector(), **options)


def test_one_still(tmp_path):
    path = save_image(tmp_path / "a.png", marked(204))
    result = head(path)
    box = [40, 25, 120, 75]
    assert json.loads(json.dumps(result.to_dict())) == {
        "file": str(path),
        "frame": 0,
        "model": "fake@0123abcd",
        "plane": "transthalamic",
        "score": 4,
        "standard": True,
        "quality": 0.8,
        "structures": [
            {"name": name, "box": box, "confidence": confidence}
            for name, confidence in [("T", 0.3), ("CSP", 0.5), ("LS", 0.5), ("CP", 0.5)]
        ],
        "missing": ["TV"],
        "protocol": "structures",
        "criteria": {"plane": True, "thalami": True, "csp": True},
        "advice": [],
        "ellipse": None,
        "midline": None,
    }
    assert str(result) == f"{path}: standard. Transthalamic plane. It meets every criterion of structures."
    assert np.array_equal(result.plot(Figure().subplots()).images[0].get_array(), result.overlay())
    assert result._repr_png_().startswith(b"\x89PNG")


def test_a_notebook_shows_the_summary_and_the_best_overlay(monkeypatch, capsys):
    shown = []
    monkeypatch.setattr("IPython.display.display", shown.append)
    results = head([marked(100), marked(204)])
    results._ipython_display_()
    assert shown == [results[1]]
    assert "Standard plane obtained" in capsys.readouterr().out


def test_pass_mark():
    result = head(marked(204), pass_mark=5)
    assert not result.standard
    assert "the pass mark is 5" in result.explanation
    with pytest.raises(InputError, match="pass mark"):
        head(marked(204), pass_mark=6)


def test_arrays_in_any_usual_form():
    grey = marked(204)
    forms = [
        grey[..., None],
        np.dstack([grey] * 3),
        grey / 255,
        grey.astype(int),
        Image.fromarray(grey).convert("P"),
    ]
    assert [head(form).quality for form in forms] == [0.8] * 5
    assert [result.frame for result in head(np.stack([grey] * 3))] == [0, 1, 2]
    assert [result.file for result in head([grey, grey[:50]])] == ["<array 0>", "<array 1>"]


@pytest.mark.parametrize(
    "bad", [np.zeros(5), np.zeros((0, 9)), np.full((9, 9), np.nan), -np.ones((9, 9)), 3, [None]]
)
def test_bad_arrays(bad):
    with pytest.raises(InputError):
        head(bad)


def test_boxes_stay_in_the_screens_pixels():
    page, (x0, y0, x1, y1), _ = screen(head_phantom().image, "grey")
    model = FakeDetector()
    model.thresholds = np.zeros(5, np.float32)
    page[(y0 + y1) // 2 - 20 :][:40, (x0 + x1) // 2 - 20 :][:, :40] = 255
    expected = (x0 + 160, y0 + 110, x1 - 160, y1 - 110)
    np.testing.assert_allclose(head(page, model).structures[0].box, expected, atol=15)


def test_models_without_a_verdict():
    no_plane = head(marked(204), FakeDetector(without=("plane_probabilities", "standard", "quality")))
    assert (no_plane.plane, no_plane.standard, no_plane.quality, no_plane.score) == (None, None, None, 4)
    other_classes = FakeDetector(without=("score", "standard", "quality"))
    other_classes.classes = list("ABCDE")
    results = head([marked(100)], other_classes)
    assert (results[0].score, results[0].structures[0].name, results[0].missing) == (None, "B", list("ACDE"))
    assert results.to_dict()["examinations"][0]["standard_obtained"] is None


def test_a_sweep(tmp_path):
    levels = np.array([0, 51, 102, 255, 102, 51, 0, 0, 0, 0])
    results = head(
        save(dicom(np.stack([marked(n) for n in levels]), frames=10, FrameTime=100), tmp_path / "a")
    )
    assert (results.best.frame, results.best.time_s) == (3, pytest.approx(0.3))
    expected = [levels[max(0, index - 2) : index + 3].mean() / 255 for index in range(10)]
    np.testing.assert_allclose(results.scans[0].smoothed_curve, expected, atol=1e-6)
    assert "Standard plane obtained in 1 of 10 frames" in str(results)


def test_examinations_are_studies_else_folders(tmp_path):
    save(dicom(marked(130)), tmp_path / "a" / "1")
    save(dicom(marked(130), StudyInstanceUID="1.2.3"), tmp_path / "a" / "2")
    save_image(tmp_path / "a" / "3.png", marked(0))
    best = save(dicom(marked(250)), tmp_path / "b" / "1")
    examinations = head(tmp_path).to_dict()["examinations"]
    assert [(one["frames"], one["standard_obtained"]) for one in examinations] == [
        (2, True),
        (1, False),
        (1, False),
    ]
    assert examinations[0]["best"]["file"] == str(best)


def test_a_bad_file_raises_alone_and_is_listed_among_others(tmp_path):
    with pytest.raises(InputError, match=r"absent\.png: No such file"):
        head(tmp_path / "absent.png")
    results = head([tmp_path / "absent.png", marked(204)])
    assert (len(results), len(results.errors)) == (1, 1)
    assert "absent.png" in str(results)


def test_a_frame_that_the_model_refuses_costs_no_other():
    def refuse_small(frames):
        if len(frames[0]) < 100:
            raise InputError("too small")

    results = head([marked(204), np.zeros((20, 9, 9)), marked(204)], FakeDetector(on_predict=refuse_small))
    assert [result.file for result in results] == ["<array 0>", "<array 2>"]
    assert [failure.error for failure in results.errors] == ["<array 1>: too small"]


def test_released_frames_are_read_again_unless_they_changed(tmp_path, monkeypatch):
    path = save_clip(tmp_path / "a.mp4", [marked(level) for level in (100, 150, 200)])
    expected = head(path)[2].overlay()
    monkeypatch.setattr("tfsono.assess.collection.KEPT_PIXEL_BYTES", 0)
    result = head(path)[2]
    assert np.array_equal(result.overlay(), expected)
    save_clip(path, [marked(0)] * 3)
    with pytest.raises(InputError, match="has changed"):
        result.overlay()


def test_a_long_clip_is_streamed_and_an_abandoned_run_ends_its_reader(tmp_path):
    def live_frames():
        gc.collect()
        return sum(type(thing) is Frame for thing in gc.get_objects())

    path = save(dicom(np.zeros((400, 8, 8), np.uint8), frames=400), tmp_path / "a")
    before = live_frames()
    events = iter(Run(list_inputs(path), HeadAssessor(FakeDetector())))
    assert [next(events).frame for _ in range(200)] == list(range(200))
    assert live_frames() - before < 50
    events.close()
    assert "tfsono-reader" not in [thread.name for thread in threading.enumerate()]


def test_a_model_is_loaded_once_until_its_file_changes(tmp_path, monkeypatch):
    monkeypatch.setitem(vars(tfsono.zoo), "load", lambda name: FakeDetector())
    path = tmp_path / "a.keras"
    path.write_text("first")
    first = models.model_for(path, "detection")
    assert models.model_for(str(path), "detection") is first
    path.write_text("another")
    assert models.model_for(path, "detection") is not first
    with pytest.raises(InputError, match="needs one for segmentation"):
        models.model_for(first, "segmentation")


def test_stills_share_a_batch_and_one_that_the_model_refuses_costs_no_other():
    def refuse_the_bright_one(frames):
        sizes.append(len(frames))
        if any(frame.max() == 250 for frame in frames):
            raise InputError("too bright")

    sizes, levels = [], [110, 250, *range(120, 200, 10)]
    results = head([marked(level) for level in levels], FakeDetector(on_predict=refuse_the_bright_one))
    assert [round(255 * result.quality) for result in results] == [110, *levels[2:]]
    assert len(results.scans) == 9 and [failure.error[-10:] for failure in results.errors] == ["too bright"]
    assert sizes == [8, *[1] * 8, 2]
