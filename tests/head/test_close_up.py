import cv2
import keras
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from tfsono.layers import TurnedWindow
from tfsono.training.folding import transfer
from tfsono.zoo.head.close_up import build_network

PICTURE = ndimage.gaussian_filter(np.random.default_rng(0).uniform(0, 255, (160, 240)), 3).astype("float32")


@given(st.integers(90, 150), st.integers(65, 95), st.integers(-30, 30), st.integers(45, 60))
def test_the_window_is_opencvs_warp_about_the_ellipse(x, y, degrees, semi_major):
    oval = cv2.ellipse(np.zeros(PICTURE.shape, "float32"), (x, y), (semi_major, 25), degrees, 0, 360, 1, -1)
    cover = cv2.resize(oval, None, fx=1 / 4, fy=1 / 4, interpolation=cv2.INTER_AREA)
    got = TurnedWindow((24, 40), 1.2)(PICTURE[None, ..., None], cover[None]).numpy()[0, ..., 0]
    warp = cv2.getRotationMatrix2D((x, y), degrees, 40 / (1.2 * np.sqrt(oval.sum())))
    warp[:, 2] += np.subtract((19.5, 11.5), (x, y))
    assert np.corrcoef(got.ravel(), cv2.warpAffine(PICTURE, warp, (40, 24)).ravel())[0, 1] > 0.98


def test_with_no_object_the_window_is_central_and_black_beyond_the_picture():
    reach = 260 / np.sqrt(0.4 * PICTURE.size)  # one pixel a step
    got = TurnedWindow((180, 260), reach)(PICTURE[None, ..., None], np.zeros((1, 10, 15), "float32"))
    np.testing.assert_allclose(got[0, ..., 0], np.pad(PICTURE, 10), atol=0.05)


def test_folding_the_normalisation_away_changes_no_answer():
    keras.utils.set_random_seed(0)
    normed, light = (build_network((32, 48), "float32", batch_norm) for batch_norm in (True, False))
    for layer in normed.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.set_weights(np.random.uniform(0.5, 1.5, (4, layer.gamma.shape[0])))
    transfer(normed, light)
    window = PICTURE[None, :32, :48, None]
    assert light.count_params() < normed.count_params()
    np.testing.assert_allclose(light(window), normed(window), rtol=1e-3, atol=1e-4)
