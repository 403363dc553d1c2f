import json

import nibabel
import numpy as np
import pytest
import skimage.data
from PIL import Image

import tfsono
from tests.scans import writers
from tfsono import cli
from tfsono.assess.models import model_for
from tfsono.data import abdomen_phantom, head_phantom, simulate_motion
from tfsono.data.labels.slices import read_slices
from tfsono.data.synthetic.motion import HELD_OUT_KIND, mixed_lines
from tfsono.data.synthetic.mr_appearance import OUTSIDE_ARTEFACTS, degrade, spoil_outside
from tfsono.errors import InputError
from tfsono.evaluation import slice_quality
from tfsono.evaluation.overlap import dice
from tfsono.training import recipes
from tfsono.training.liver_streams import crop_stream, slice_stream
from tfsono.training.liver_view import fit_view_check

PHANTOM = abdomen_phantom()
AXIAL = np.diag([-PHANTOM.spacing_mm[1], -PHANTOM.spacing_mm[0], 8.0, 1.0])


def moved(strength_mm, seed=0, pixels=PHANTOM.image, spacing_mm=PHANTOM.spacing_mm):
    return simulate_motion(pixels, spacing_mm, HELD_OUT_KIND, strength_mm, np.random.default_rng(seed))


def save_volume(path, slices, affine=AXIAL):
    nibabel.save(nibabel.Nifti1Image(np.float32(slices).T, affine), path)
    return path


@pytest.fixture(scope="module")
def model():
    return model_for("liver_quality", "slice_quality")


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    slices = [np.zeros_like(PHANTOM.image), PHANTOM.image, moved(6), PHANTOM.image]
    return save_volume(tmp_path_factory.mktemp("liver") / "t2.nii", slices)


def test_the_command_reports_each_slice_and_the_series(series, tmp_path, capsys):
    assert cli.main(["assess", "liver", str(series), "--json", "--out", str(tmp_path / "report")]) == 0
    out, err = capsys.readouterr()
    lines = [json.loads(line) for line in out.splitlines()]
    assert [line["verdict"] for line in lines] == [
        "not-assessable",
        "diagnostic",
        "non-diagnostic",
        "diagnostic",
    ]
    assert (lines[0]["nd_share"], lines[0]["liver_pixels"], lines[3]["frame"]) == (None, 0, 3)
    assert lines[1]["liver_pixels"] == pytest.approx(PHANTOM.liver.sum(), rel=0.15)
    assert "Repeat the series. Non-diagnostic: 1 of 3 assessable slices" in err
    assert json.loads((tmp_path / "report" / "summary.json").read_text())["scans"][0]["repeat"] is True
    assert len(list((tmp_path / "report" / "overlays").glob("*.png"))) == 4


def test_the_repeat_share_can_be_changed(series):
    results = tfsono.assess.liver(series, repeat_share=0.5)
    assert results.to_dict()["scans"][0]["repeat"] is False
    assert repr(results).count("t2.nii, frame") == 4
    assert dice([results[1].mask], [PHANTOM.liver]) > 0.9
    assert results[2].artefacts.sum() > 0.5 * results[2].liver_pixels > results[1].artefacts.sum()
    assert not (results[2].artefacts & ~results[2].mask).any()
    with pytest.raises(InputError, match="repeat share"):
        tfsono.assess.liver(series, repeat_share=25)


def test_a_ruined_series_is_not_hidden_by_clean_ones(tmp_path):
    for name in "abcd":
        save_volume(tmp_path / f"{name}.nii", [PHANTOM.image])
    ruined, air = (
        save_volume(tmp_path / "e.nii", [moved(6)]),
        save_volume(tmp_path / "f.nii", np.ones((1, 40, 40))),
    )
    results = tfsono.assess.liver(tmp_path)
    (examination,) = results.to_dict()["examinations"]
    assert examination["repeat"] is True and examination["non_diagnostic_share"] == pytest.approx(0.2)
    assert (examination["series_to_repeat"], examination["series_not_assessable"]) == (
        [str(ruined)],
        [str(air)],
    )
    assert f"Repeat 1 of 6 series: {ruined}. Cannot be judged: {air}." in repr(results)


def test_pictures_that_are_no_axial_mr_are_not_assessable(model):
    pictures = [head_phantom(40).image, skimage.data.camera(), skimage.data.coffee(), np.rot90(PHANTOM.image)]
    outputs = model.predict(pictures)
    assert (outputs["verdict"] == 2).all() and not outputs["liver_pixels"].any()
    assert "axial MR" in tfsono.assess.liver(pictures[1], model).explanation


def test_evaluate_draws_the_roc_curve(tmp_path, capsys):
    save_volume(tmp_path / "t2.nii", [moved(0), moved(8)])
    (labels := tmp_path / "grades.csv").write_text("image,slice,label\nt2.nii,0,D\nt2.nii,1,ND\n")
    command = ["evaluate", "liver_quality", str(labels), "--plot", str(tmp_path / "roc.svg")]
    assert cli.main([*command, "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)["labelled slices"]
    assert figures["roc_curve"] == {"false_positive_rate": [0, 0, 1], "sensitivity": [0, 1, 1]}
    assert "AUC 1.000" in (tmp_path / "roc.svg").read_text()
    assert cli.main(command) != 0 and "roc.svg" in capsys.readouterr().err


def test_a_series_with_no_liver_gets_no_advice(tmp_path):
    results = tfsono.assess.liver(save_volume(tmp_path / "air.nii", np.ones((2, 40, 40))))
    assert results.to_dict()["scans"][0]["repeat"] is None


def test_a_picture_of_one_slice(tmp_path):
    Image.fromarray(np.uint8(np.minimum(moved(6) / 5, 255))).save(tmp_path / "slice.png")
    result = tfsono.assess.liver(tmp_path / "slice.png")
    assert result.verdict == "non-diagnostic" and result.overlay().ndim == 3


def test_other_scans_are_refused_and_cost_nothing_else(series, tmp_path):
    coronal = save_volume(tmp_path / "coronal.nii", [PHANTOM.image] * 2, AXIAL[[0, 2, 1, 3]])
    ultrasound = writers.save(writers.dicom(np.zeros((40, 40), np.uint8)), tmp_path / "us.dcm")
    ct = writers.save(writers.dicom(np.zeros((40, 40), np.int16), Modality="CT"), tmp_path / "ct.dcm")
    results = tfsono.assess.liver([coronal, ultrasound, series, ct])
    assert len(results) == 4
    for failure, path, cause in zip(
        results.errors, (coronal, ultrasound, ct), ("coronal", "US", "CT"), strict=True
    ):
        assert failure.error.startswith(f"{path}: its") and f" {cause};" in failure.error


def test_patches_have_a_physical_size(model):
    fine = abdomen_phantom(size=384)
    slices = [PHANTOM.image, fine.image, PHANTOM.image, PHANTOM.image]
    spacing_mm = [PHANTOM.spacing_mm, fine.spacing_mm, (0, 0), (0.3, 0.3)]
    outputs = model.predict({"images": slices, "spacing_mm": spacing_mm})
    counts = outputs["patch_count"]
    assert counts[1] == pytest.approx(counts[0], rel=0.1) and counts[2] == pytest.approx(counts[0], rel=0.3)
    assert outputs["verdict"].tolist() == [0, 0, 0, 2]
    for wrong in (1.5, [(1, 1)], (np.nan, 1), (-1, 1)):
        with pytest.raises(InputError, match="spacing_mm"):
            model.predict({"images": slices, "spacing_mm": wrong})


def test_the_joined_model_has_the_u_net_s_mask(model):
    alone = tfsono.zoo.load("liver_unet").predict(PHANTOM.image)["mask"]
    np.testing.assert_array_equal(model.predict(PHANTOM.image)["mask"], alone)


def test_only_motion_in_the_liver_moves_a_real_verdict(model, real_data):
    folder = real_data / "chaos_t2"
    volume = tfsono.data.readers.read_volume(folder / "31_dicom")
    masks = tfsono.data.readers.read_volume(folder / "31_liver.nii.gz").voxels > 0
    index = masks.sum(axis=(1, 2)).argmax()
    pixels, liver, spacing_mm = volume.voxels[index], masks[index], volume.pixel_spacing_mm
    rng = np.random.default_rng(0)
    harmless = [pixels, pixels * 1e-3, pixels * 40 + 100, np.pad(pixels, ((0, 60), (30, 0)))]
    harmless += [spoil_outside(pixels, liver, spacing_mm, name, rng) for name in OUTSIDE_ARTEFACTS]
    harmless += [degrade(pixels, pixels[liver].mean(), name, rng) for name in ("blur", "coarse matrix")]
    outputs = model.predict({"images": harmless, "spacing_mm": spacing_mm})
    assert not outputs["verdict"].any()
    assert dice([outputs["mask"][0]], [liver]) > 0.92
    slices = [moved(strength_mm, 0, pixels, spacing_mm) for strength_mm in (0, 2, 6)]
    outputs = model.predict({"images": slices, "spacing_mm": spacing_mm})
    assert (np.diff(outputs["nd_share"]) > 0).all() and outputs["verdict"][[0, 2]].tolist() == [0, 1]
    ghosted = [mixed_lines([pixels], [1 + 0.7 * np.cos(np.arange(256) * np.pi / 4)], axis) for axis in (0, 1)]
    assert model.predict({"images": ghosted, "spacing_mm": spacing_mm})["verdict"].tolist() == [1, 1]


def test_a_user_s_grades_train_it_and_refit_the_cutoff(model, tmp_path):
    rows = ["image,slice,label,patient,split"]
    for patient, split in enumerate(("train", "val")):
        save_volume(tmp_path / f"{split}.nii", [moved(0), moved(1.5, patient), moved(8, patient)])
        rows += [
            f"{split}.nii,{index},{label},{patient},{split}" for index, label in enumerate(("D", "D", "ND"))
        ]
    (labels := tmp_path / "grades.csv").write_text("\n".join(rows))
    tuned = recipes.train("liver_quality", recipes.Job(labels, tmp_path / "work", steps=2))
    assert tuned.cutoff != model.cutoff
    assert not np.array_equal(tuned.network.get_weights()[0], model.network.get_weights()[0])
    figures = slice_quality.evaluate(tuned, labels, "val")["labelled slices"]
    assert (figures["slices"], figures["non_diagnostic"]) == (3, 1)
    assert figures["cutoffs"]["the model's"]["accuracy"] == 1


def test_streams_resume_where_they_were(tmp_path):
    save_volume(tmp_path / "t2.nii", [PHANTOM.image[20:]])
    save_volume(tmp_path / "liver.nii", [PHANTOM.liver[20:]])
    (tmp_path / "labels.csv").write_text("image,mask\nt2.nii,liver.nii\n")
    slices = read_slices(tmp_path / "labels.csv")
    for stream in (slice_stream(slices, 2, seed=0), crop_stream(slices, 1, seed=0)):
        (first, _), (second, targets) = stream(0).take(2).as_numpy_iterator()
        np.testing.assert_array_equal(next(stream(1).as_numpy_iterator())[0], second)
        assert (
            np.isfinite(second).all()
            and not np.array_equal(first, second)
            and np.unique(targets).tolist() == [0, 1]
        )


def test_the_view_check_learns_from_a_few_slices(tmp_path):
    save_volume(tmp_path / "t2.nii", [np.roll(PHANTOM.image, 2 * shift, 1) for shift in range(10)])
    save_volume(tmp_path / "liver.nii", [np.roll(PHANTOM.liver, 2 * shift, 1) for shift in range(10)])
    (tmp_path / "labels.csv").write_text("image,mask\nt2.nii,liver.nii\n")
    model = tfsono.zoo.load("liver_quality")
    model.view_check.set_weights([0 * weight for weight in model.view_check.get_weights()])
    fit_view_check(model, read_slices(tmp_path / "labels.csv"), [], seed=0)
    axial, photograph = model.predict([abdomen_phantom(1).image, skimage.data.camera()])["axial_probability"]
    assert axial > 0.5 > photograph
