import cv2
import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tfsono import layers
from tfsono.layers.image.canvas import luminance

seeds = st.integers(0, 10_000)


@given(seeds, st.integers(20, 200), st.integers(20, 200))
def test_the_canvas_equals_pillows_antialiased_resize(seed, height, width):
    frame = np.random.default_rng(seed).integers(20, 256, (height, width)).astype("uint8")
    canvas, _ = layers.FitToCanvas((32, 48), max_stretch=100)(frame[None, ..., None])
    wanted = Image.fromarray(frame.astype("float32")).resize((48, 32), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(canvas[0, ..., 0], wanted, atol=0.05)


@given(seeds, st.tuples(*[st.integers(0, 90)] * 4))
def test_a_black_border_changes_the_placement_and_not_the_canvas(seed, border):
    top, bottom, left, right = border
    frame = np.random.default_rng(seed).integers(20, 256, (1, 50, 40, 1)).astype("uint8")
    fit, box = layers.FitToCanvas((32, 48)), np.float32([[[5, 6, 20, 30]]])
    bare, bare_place = fit(frame)
    bordered, place = fit(np.pad(frame, ((0, 0), (top, bottom), (left, right), (0, 0))))
    np.testing.assert_allclose(bordered, bare, atol=0.05)
    np.testing.assert_allclose(
        place.to_frame(bare_place.to_canvas(box)) - box, [[[left, top] * 2]], atol=1e-3
    )


def test_the_graph_turns_colour_grey_exactly_as_opencv_does():
    colour = np.random.default_rng(0).integers(256, size=(300, 300, 3), dtype="uint8")
    np.testing.assert_array_equal(
        luminance(tf.constant(colour[None]))[0], cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY)
    )


def test_contrast_normalisation_ignores_gain_and_survives_a_blank_frame():
    frame = np.random.default_rng(0).uniform(5, 255, (1, 20, 20, 1)).astype("float32")
    bright, dim, blank = layers.ContrastNormalization()(np.vstack([frame, frame / 2, frame * 0])).numpy()
    np.testing.assert_allclose([bright.mean(), bright.std()], [0, 1], atol=0.01)
    np.testing.assert_allclose(dim, bright, atol=0.02)
    np.testing.assert_allclose(blank, 0, atol=1e-3)
