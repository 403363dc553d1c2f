"""Which views a clip or an examination holds."""

from types import SimpleNamespace

import numpy as np

import tfsono
from tests.scans import writers


def scripted(classes, rows):
    """A plane model that gives these rows of probabilities in turn."""
    rows = iter(rows)

    def predict(frames):
        shares = np.array([next(rows) for _ in frames])
        return {"probabilities": shares, "label": shares.argmax(axis=1), "novelty": np.zeros(len(shares))}

    return SimpleNamespace(
        task="classification",
        identity="scripted@0",
        classes=classes,
        settings=None,
        predict=predict,
        input_dtype_name="uint8",
    )


def noise(count):
    return list(np.random.default_rng(0).integers(0, 255, (count, 64, 80), np.uint8))


def test_an_examination_has_the_best_frame_of_each_view_from_any_of_its_scans(tmp_path):
    writers.save_clip(tmp_path / "a.mp4", noise(4))
    writers.save_image(tmp_path / "b.png", noise(1)[0])
    clip = [(0.6, 0.2, 0.1, 0.1), (0.8, 0.1, 0.1, 0), (0, 0, 0, 1), (0.2, 0.3, 0.4, 0.1)]
    model = scripted(["4CH", "LVOT", "RVOT", "background"], [*clip, (0, 0.9, 0.1, 0)])
    results = tfsono.assess.plane(tmp_path, model)
    (scan,), (examination,) = (results.to_dict()[key] for key in ("scans", "examinations"))
    assert scan["views_missing"] == ["LVOT", "RVOT"]  # one unsure frame obtains nothing
    assert examination["views_missing"] == ["RVOT"]
    found = {
        view: (row["frames"], row["best"]["file"][-5:], row["best"]["frame"], row["best"]["probability"])
        for view, row in examination["views_obtained"].items()
    }
    assert found == {"4CH": (2, "a.mp4", 1, 0.8), "LVOT": (1, "b.png", 0, 0.9)}
    assert results.best.label == "LVOT"
    assert "Missing: RVOT." in repr(results)


def test_an_abnormal_heart_is_never_called_missing():
    results = tfsono.assess.plane(noise(2), scripted(["abnormal", "normal"], [(0.1, 0.9)] * 2))
    assert "Missing" not in repr(results)
    assert "views_missing" not in results.to_dict()["examinations"][0]


def test_a_file_that_says_it_is_mr_is_other(tmp_path):
    writers.save(writers.dicom(noise(1)[0], Modality="MR"), tmp_path / "slice.dcm")
    (result,) = tfsono.assess.plane([tmp_path / "slice.dcm"], scripted(["4CH", "LVOT"], [(1.0, 0)]))
    assert result.label == "other"
