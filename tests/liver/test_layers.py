import cv2
import keras
import numpy as np
import pytest
import scipy.signal
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view

from tfsono.data import abdomen_phantom
from tfsono.data.synthetic.motion import mixed_lines, shifted_lines
from tfsono.layers import FindBody, GhostScore, LocalContrast, SliceVerdict
from tfsono.layers.image import windows
from tfsono.layers.liver.ghosts import REACH_PX, autocorrelation, shifted_products
from tfsono.zoo.liver.patch_classifier import PatchClassifier, patch_shares

RNG = np.random.default_rng(0)


def test_a_window_is_a_crop_and_restores_to_its_place():
    frames = RNG.random((1, 30, 40), np.float32)
    placement = windows.centred_on(tf.constant([[25.0, 12.0]]), tf.ones((1, 1)), (8, 10))
    crop = windows.resample(tf.constant(frames), placement, (8, 10))
    np.testing.assert_allclose(crop, frames[:, 8:16, 20:30], atol=1e-5)
    expected = np.zeros_like(frames)
    expected[:, 8:16, 20:30] = crop
    np.testing.assert_allclose(windows.restore(crop, placement, tf.constant([30, 40])), expected, atol=1e-5)


def test_magnifying_matches_opencv():
    frame = RNG.random((10, 12), np.float32)
    placement = windows.centred_on(tf.constant([[6.0, 5.0]]), tf.constant([[3.0, 2.0]]), (20, 36))
    found = windows.resample(tf.constant(frame[None]), placement, (20, 36))[0]
    np.testing.assert_allclose(found, cv2.resize(frame, (36, 20)), atol=1e-5)


def test_the_body_is_found_whatever_the_scale_and_the_field_of_view():
    image = abdomen_phantom(size=128).image
    plain = FindBody()(image[None, ..., None])
    changed = FindBody()(np.pad(image, ((40, 0), (0, 30)))[None, ..., None] * 1e-3 + 5)
    np.testing.assert_allclose(plain.centre_xy, [[64, 64]], atol=2)
    np.testing.assert_allclose(changed.centre_xy, plain.centre_xy + np.array([0, 40]), atol=0.2)
    np.testing.assert_allclose(changed.radius_px, plain.radius_px, rtol=0.01)
    # A filled ellipse of 165 by 118 mm, in pixels of 400 / 128 mm.
    assert float(plain.radius_px[0, 0]) == pytest.approx(np.hypot(165, 118) / 2 * 128 / 400, rel=0.1)


def test_local_contrast_by_hand():
    pixels = np.full((1, 7, 7, 1), 10, np.float32)
    pixels[0, :3], pixels[0, 3, 3] = 0, 38  # the mean of the 28 pixels that are not blank is 11
    np.testing.assert_allclose(LocalContrast()(pixels)[0, 0, 0], [12 * 27 / 49, 0], rtol=1e-5)


def test_patch_shares_match_a_plain_count():
    region = (RNG.random((2, 45, 50)) < 0.8).astype(np.float32)
    expected = sliding_window_view(region, (32, 32), (1, 2))[:, ::4, ::4].mean((3, 4))
    np.testing.assert_allclose(patch_shares(region), expected, atol=1e-5)


def test_shifted_products_match_numpy_s_correlation():
    inner, outer = RNG.normal(size=(6, 3)), RNG.normal(size=(14, 3))
    by_shift = sum(np.correlate(outer[:, column], inner[:, column], "full") for column in range(3))
    found = shifted_products(tf.constant(inner[None]), tf.constant(outer[None]))[0]
    np.testing.assert_allclose(found, by_shift[9:] + by_shift[9::-1])


def test_the_autocorrelation_matches_scipy_s():
    plane = RNG.normal(size=(9, 12)).astype(np.float32)
    expected = scipy.signal.correlate2d(plane, plane)[8:12, 8:15]
    np.testing.assert_allclose(autocorrelation(tf.constant(plane[None]), 3)[0], expected, atol=1e-4)


@pytest.mark.parametrize(("axis", "corroboration"), [(0, 0), (1, 0), (0, 4), (1, 4)])
def test_the_ghost_score_rises_with_copies_that_involve_the_liver(axis, corroboration):
    phantom = abdomen_phantom()
    ghosted = mixed_lines([phantom.image], [1 + 0.5 * np.cos(2 * np.pi * np.arange(256) / 7)], axis)
    other_ghosts = 0.25 * np.roll(phantom.image * ~phantom.liver, 37, axis)
    is_air = cv2.blur(phantom.image, (5, 5)) < 30
    slices = [
        phantom.image,
        np.where(is_air, other_ghosts, phantom.image),
        ghosted,
        ghosted / 500,
        0 * ghosted,
    ]
    slices.append(shifted_lines(phantom.image, np.outer(np.arange(256) > 128, (7, -9)), axis))
    region = cv2.erode(np.float32(phantom.liver), np.ones((5, 5)))
    surroundings = np.pad(slices, [(0, 0), (REACH_PX,) * 2, (REACH_PX,) * 2])
    clean, in_air, in_liver, dimmer, blank, jumped = GhostScore(corroboration)(
        np.stack([region] * 6), surroundings
    ).numpy()
    assert max(clean, in_air) < 7 and min(in_liver, jumped) > 12 and blank == 0
    assert dimmer == pytest.approx(in_liver, rel=1e-3)


def test_a_ghost_that_the_whole_slice_shows_scores_higher_by_the_corroboration():
    phantom = abdomen_phantom()
    ghosted = np.hypot(phantom.image, 0.35 * np.roll(phantom.image * ~phantom.liver, 40, 0))
    given = np.float32(phantom.liver)[None], np.pad(ghosted, REACH_PX)[None]
    plain, corroborated = (float(GhostScore(most)(*given)[0]) for most in (0, 4))
    assert plain < corroborated <= plain + 4.001


def test_verdicts_by_hand():
    probabilities = np.float32([[[0.9, 0.9, 0.9, 0.9, 0.1]]] * 4)
    counted = np.array([[[1, 1, 1, 1, 1]], [[1, 1, 1, 0, 0]], [[1, 0, 0, 0, 0]], [[0, 0, 0, 0, 0]]], bool)
    outputs = SliceVerdict(min_patches=2)(probabilities, counted)
    np.testing.assert_allclose(outputs["nd_share"], [0.8, 1, -1, -1])
    assert outputs["verdict"].numpy().tolist() == [0, 1, 2, 2]  # at the cut-off is not above it
    ghosted = SliceVerdict(min_patches=2)(probabilities, counted, np.ones(4, bool))
    assert ghosted["verdict"].numpy().tolist() == [0, 1, 1, 2]


def test_one_dense_pass_equals_patch_by_patch():
    keras.utils.set_random_seed(0)
    model = PatchClassifier(precision="float32", width=8)
    image = RNG.uniform(1, 500, (63, 70)).astype(np.float32)
    image[:20, :25] = 0
    dense = model.predict(image, dense=True)["patch_probabilities"][0]
    patches = sliding_window_view(image, (32, 32))[::4, ::4]
    alone = model.predict(patches.reshape(-1, 32, 32, 1) * 7, dense=True)["probabilities"]
    assert dense.shape == (*patches.shape[:2], 2) and np.log(dense).std(axis=(0, 1)).max() > 0.05
    np.testing.assert_allclose(dense.reshape(-1, 2), alone, rtol=1e-3)
