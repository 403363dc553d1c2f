"""The strip along the skull, and the ellipse that its offsets give."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from skimage.transform import warp_polar

import tfsono
from tests.zoo_cases import CASES, head_frames, head_masks
from tfsono.ellipses import Ellipse
from tfsono.layers.head.skull import Skull
from tfsono.zoo.head import rim

TRUTH = Ellipse(200, 150, 100, 75, 30)


def skull_of(ellipse):
    return Skull.from_rows(tf.constant([ellipse], tf.float32))


def test_a_circles_strip_is_scikit_images_polar_warp_with_its_ends_repeated():
    rows, columns = np.indices((301, 401))
    picture = np.uint8(128 + 50 * np.sin(rows / 25) + 50 * np.cos(columns / 35))
    strip = rim.strip_of(picture[None], skull_of(Ellipse(200.5, 150.5, 100, 100, 0)))[0, ..., 0].numpy()
    polar = warp_polar(picture, (150, 200), radius=120, output_shape=(320, 960), preserve_range=True)
    np.testing.assert_allclose(strip[:, 16:-16], polar[1::2, 659:944:6].T, atol=2.5)
    np.testing.assert_allclose(strip[:, :32], strip[:, -32:], atol=1)


@given(st.tuples(*[st.floats(-2, 2)] * 5))
def test_the_true_offsets_undo_a_small_error(errors):
    rough = skull_of(Ellipse(*np.add(TRUTH, errors)))
    found = rim.corrected(rough, rim.true_offsets(rough, skull_of(TRUTH))).rows()[0].numpy()
    assert found == pytest.approx(list(TRUTH), abs=0.25)


def test_fit_tunes_the_outline_and_leaves_the_presence_alone():
    model = tfsono.zoo.build("skull_unet", **CASES["skull_unet"].settings, refine_rim=True)
    model.freeze_for_tuning()
    model.compile()
    strips = np.random.default_rng(0).uniform(0, 255, (2, *model.rim.input_shape[1:])).astype(np.float32)
    before = model.rim(strips).numpy()
    model.fit(head_frames(), head_masks(model), verbose=0)
    after = model.rim(strips).numpy()
    assert (after[:, :-1] != before[:, :-1]).any() and (after[:, -1] == before[:, -1]).all()
