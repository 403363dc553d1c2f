import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from mahotas.features.surf import surf
from skimage.feature import hog, local_binary_pattern

from tests.planes.drawings import drawing
from tfsono import InputError, layers

sides = st.integers(20, 45)


def noise(seed, height, width):
    return np.random.default_rng(seed).uniform(1, 255, (2, height, width, 1)).astype(np.float32)


@pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern`")
@settings(max_examples=10)
@given(st.integers(0, 99), sides, sides, st.integers(4, 10))
def test_lbp_matches_scikit_image(seed, height, width, cell):
    images = noise(seed, height, width)
    rows, columns = height // cell, width // cell
    for image, found in zip(images, layers.LocalBinaryPattern(cell)(images), strict=True):
        codes = local_binary_pattern(image[..., 0], 8, 1, "nri_uniform").astype(int)
        cells = codes[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell).swapaxes(1, 2)
        counts = np.array([np.bincount(one, minlength=59) for one in cells.reshape(rows * columns, -1)])
        wanted = counts / np.linalg.norm(counts, axis=1, keepdims=True)
        # A neighbour within 0.001 of its centre is a tie for us; there may be one in an image.
        assert (np.abs(np.reshape(found, wanted.shape) - wanted).max(axis=1) > 1e-5).sum() <= 1


def test_a_flat_patch_has_one_code_at_every_grey_level():
    images = np.arange(0, 255.5, 0.37, dtype=np.float32)[:, None, None, None] * np.ones((12, 12, 1), "f4")
    middle_cells = layers.LocalBinaryPattern(4)(images).numpy().reshape(-1, 9, 59)[:, 4]
    np.testing.assert_allclose(middle_cells, np.tile(np.eye(59)[57], (len(images), 1)), atol=1e-6)


@settings(max_examples=10)
@given(st.integers(0, 99), sides, sides, st.integers(4, 6), st.sampled_from([6, 9]), st.integers(1, 3))
def test_hog_matches_scikit_image(seed, height, width, cell, orientations, block):
    images = noise(seed, height, width)
    wanted = [
        hog(image[..., 0].astype(float), orientations, (cell, cell), (block, block)) for image in images
    ]
    np.testing.assert_allclose(
        layers.HistogramOfGradients(cell, orientations, block)(images), wanted, atol=1e-4
    )


def test_hog_matches_scikit_image_on_whole_grey_levels():
    image = drawing("cross", 0)
    image[:, :30] = 0
    found = layers.HistogramOfGradients(15)(image[None, ..., None])[0]
    np.testing.assert_allclose(found, hog(image.astype(float), 9, (15, 15), (2, 2)), atol=1e-4)


@settings(max_examples=10)
@given(st.integers(0, 99), st.integers(1, 12), st.integers(1, 12), st.integers(0, 4))
def test_diffusion_matches_the_textbook_scheme(seed, height, width, iterations):
    images = noise(seed, height, width)
    wanted = images[..., 0].astype(float)
    for _ in range(iterations):
        edged = np.pad(wanted, [(0, 0), (1, 1), (1, 1)], "edge")
        around = (edged[:, :-2, 1:-1], edged[:, 2:, 1:-1], edged[:, 1:-1, :-2], edged[:, 1:-1, 2:])
        wanted = wanted + 0.2 * sum((side - wanted) / (1 + ((side - wanted) / 15) ** 2) for side in around)
    np.testing.assert_allclose(layers.AnisotropicDiffusion(iterations, 15)(images)[..., 0], wanted, atol=1e-3)


@pytest.mark.parametrize(
    ("down", "across", "orientation"), [(0, 1, 0), (1, 1, 1), (1, 0, 2), (0, -1, 4), (-1, 0, 6)]
)
def test_a_ramp_votes_for_its_own_orientation_in_every_bin(down, across, orientation):
    rows, columns = np.mgrid[:64, :64]
    ramp = (2 * (down * rows + across * columns)).astype(np.float32)[None, ..., None]
    middle = layers.DenseSIFT(8, 8)(ramp).numpy().reshape(5, 5, 16, 8)[2, 2]
    assert (middle.argmax(axis=1) == orientation).all()
    assert not middle[:, (orientation + np.arange(2, 7)) % 8].any()
    np.testing.assert_allclose(middle, np.tile(middle[0], (16, 1)), atol=1e-3)


def test_descriptors_move_with_the_picture_and_flat_patches_have_none():
    image, layer = noise(0, 96, 96), layers.DenseSIFT(16, 8)
    here, moved = (layer(x).numpy().reshape(2, 5, 5, 128) for x in (image, np.roll(image, 8, axis=2)))
    np.testing.assert_allclose(moved[:, :, 2:4], here[:, :, 1:3], atol=1e-4)
    assert not layer(np.full((1, 96, 96, 1), 77.0)).numpy().any()


def test_surf_is_mahotas_padded_with_zeros():
    image = drawing("ring", 0, (200, 260))
    wanted = surf(image.astype(float), max_points=500, descriptor_only=True)
    found = layers.SURF(500)(image[None, ..., None])[0].numpy()
    assert 0 < len(wanted) < 500
    np.testing.assert_allclose(found, np.pad(wanted, [(0, 500 - len(wanted)), (0, 0)]), atol=1e-6)


@pytest.mark.parametrize("border_level", [0, 60])
def test_the_sector_is_found_whatever_the_border_and_the_lettering(border_level):
    screen = np.full((400, 600), border_level, np.uint8)
    screen[100:300, 250:550] = np.random.default_rng(0).integers(60, 120, (200, 300))
    screen[20:28, 30:400:2] = screen[50:350, 10:14] = 255
    box = layers.SectorCrop(reach=3**0.5).find(tf.cast(screen[None], tf.float32))[0]
    np.testing.assert_allclose(box, [250, 100, 550, 300], atol=10)


def test_erasing_takes_dots_out_of_the_region_and_leaves_bone():
    clean = np.full((1, 64, 96), 30, np.float32)
    clean[:, 40:48, 20:70] = 240
    marked = clean.copy()
    marked[:, 11:13, 10:80:7] = 255
    region = layers.SectorCrop((32, 48)).cut(marked, tf.constant([[0.0, 0, 96, 64]]), erase_markings=True)
    np.testing.assert_allclose(region[0, ..., 0], clean[0, ::2, ::2], atol=1e-3)


def test_the_callers_box_is_cut_out_and_its_corners_are_blanked():
    images = noise(0, 60, 80)
    crops = layers.SectorCrop((32, 32))(images, np.array([[10, 20, 42, 52], [0, 0, 0, 0]], "f4")).numpy()
    np.testing.assert_allclose(crops[0, 6:26, 6:26], images[0, 26:46, 16:36], atol=1e-3)
    assert not crops[:, ::31, ::31].any()
    np.testing.assert_allclose(crops[1], layers.SectorCrop((32, 32))(images[1:])[0], atol=1e-3)


def test_the_layers_run_in_a_dataset_map():
    images = noise(0, 50, 70).astype(np.uint8)
    features = keras.Sequential(
        [layers.SectorCrop((32, 32)), layers.AnisotropicDiffusion(), layers.HistogramOfGradients(8)]
    )
    wanted = features(images)
    mapped = tf.data.Dataset.from_tensor_slices(images).batch(1).map(features)
    np.testing.assert_allclose(np.concatenate(list(mapped)), wanted, atol=1e-4)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: layers.AnisotropicDiffusion(step=0.3),
        lambda: layers.DenseSIFT(20, 8),
        lambda: layers.HistogramOfGradients(30)(keras.Input((40, 40, 1))),
        lambda: layers.LocalBinaryPattern()(keras.Input((None, None, 1))),
    ],
)
def test_impossible_settings_are_refused(misuse):
    with pytest.raises(InputError):
        misuse()
