import shutil

import cv2
import keras
import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

from benchmarks import privacy
from tests.scans.writers import dicom, save, save_image
from tfsono.assess.view import View
from tfsono.data import lettering
from tfsono.data.phantoms import head_phantom
from tfsono.data.readers import open_scan
from tfsono.data.synthetic.abdomen import abdomen_phantom
from tfsono.data.synthetic.lettering import burn, captured, set_type
from tfsono.training import lettering as recipe

needs_tesseract = pytest.mark.skipif(not shutil.which("tesseract"), reason="needs tesseract on PATH")
HEAD = head_phantom(50)
NAME = privacy.NAMES[0]


def assert_none_is_legible(cases):
    assert sum(privacy.legible(cases, [case.picture for case in cases])) > len(cases) / 3
    assert not any(privacy.legible(cases, [privacy.shown(case.picture) for case in cases]))


@needs_tesseract
@pytest.mark.parametrize("place", privacy.PLACES)
def test_no_name_is_legible_in_any_font_colour_noise_or_jpeg(place):
    rng = np.random.default_rng(1)
    assert_none_is_legible([privacy.lettered(HEAD.image, place, rng) for _ in range(15)])


@needs_tesseract
def test_nor_on_real_scans(real_data):
    rng = np.random.default_rng(2)
    frames = list(privacy.frames_of(real_data, "val", "hc18"))[:30]
    assert_none_is_legible(
        [privacy.lettered(frame, privacy.PLACES[index % 3], rng) for index, frame in enumerate(frames)]
    )


@needs_tesseract
def test_no_file_of_a_report_shows_a_name(command, tmp_path):
    bare = HEAD.image // 2
    screen = privacy.on_screen(bare, 16)
    for picture, corner in ((bare, (4, 4)), (screen, (20, 20)), (screen, (330, 250))):
        burn(picture, set_type(NAME, privacy.FONTS[0], 26), corner, 255)
    screen = captured(screen, np.random.default_rng(0), noise=3)
    assert all(privacy.tells(text, NAME) for text in privacy.read_text([bare, screen], "11"))
    files = (
        save_image(tmp_path / "a.png", bare),
        save(dicom(np.stack([screen] * 2), frames=2), tmp_path / "b"),
    )
    command("assess", "head", *files, "--out", tmp_path / "out")
    saved = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in (tmp_path / "out").rglob("*.png")]
    assert len(saved) == 3
    assert not any(privacy.tells(text, NAME) for text in privacy.read_text(saved, "11"))


@pytest.mark.parametrize("size_px", [9, 14, 30, 60, 90])
@pytest.mark.parametrize("quarter_turns", [0, 1, 2])
def test_type_of_any_size_and_direction_is_hidden(size_px, quarter_turns):
    ink, picture = np.zeros_like(HEAD.image), HEAD.image.copy()
    for page in (ink, picture):
        burn(page, np.rot90(set_type("JANE 47", privacy.FONTS[0], size_px), quarter_turns), (120, 60), 255)
    assert lettering.find_lettering(picture)[ink > 128].mean() > 0.9


def test_an_mr_slice_loses_its_lettering_and_keeps_its_liver(tmp_path):
    phantom = abdomen_phantom(50)
    ink = np.zeros(phantom.image.shape, np.uint8)
    for corner in ((4, 4), (70, 170)):
        burn(ink, set_type(NAME, privacy.FONTS[0], 11), corner, 255)
    voxels = np.maximum(phantom.image, 6.0 * ink).T[::-1, ::-1, None].repeat(3, axis=2)
    nibabel.save(nibabel.Nifti1Image(voxels, np.eye(4)), tmp_path / "a.nii")
    scan = open_scan(tmp_path / "a.nii")
    frame = next(scan.frames())
    (view,) = View.all_in(scan, frame)
    assert frame.pixels[ink > 200].min() > 150
    assert not view.picture()[ink > 128].any()
    assert (view.picture() == frame.pixels)[:160][phantom.liver[:160]].mean() > 0.98


def test_anatomy_stays(real_data):
    assert np.array_equal(privacy.shown(HEAD.image)[HEAD.head_mask], HEAD.image[HEAD.head_mask])
    frames = list(privacy.frames_of(real_data, "val", "hc18"))[::3]
    assert np.mean([(privacy.shown(frame) != frame)[frame > 30].mean() for frame in frames]) < 0.03
    slices = list(privacy.slices_of(real_data, "val"))[::3]
    assert np.mean([lettering.find_lettering(pixels)[pixels > 20].mean() for pixels in slices]) < 0.02


def test_the_int8_file_answers_as_its_keras_network_does_at_any_size(tmp_path, monkeypatch):
    keras.utils.set_random_seed(0)
    network, patch = recipe.lettering_network(), HEAD.image[100:196, 200:360]
    inputs = lettering.COMPANDED[lettering.local_contrast(patch)][None]
    monkeypatch.setattr(lettering, "NETWORK", tmp_path / "lettering.tflite")
    lettering.NETWORK.write_bytes(recipe.as_int8(network, iter([(inputs, None)])))
    wanted = network(inputs)[0, ..., 0].numpy()
    np.testing.assert_allclose(lettering.cell_logits(patch), wanted, atol=0.05 * np.ptp(wanted))
    inner = lettering.cell_logits(patch[:, :125])[:, :10]  # out of the cut's reach
    np.testing.assert_allclose(inner, wanted[:, :10], atol=0.05 * np.ptp(wanted))


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=300)))
def test_any_picture_has_a_mask_of_its_size(pixels):
    assert lettering.find_lettering(pixels).shape == pixels.shape
