import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import draw

from tfsono.data.labels import read_mask, read_masks
from tfsono.ellipses import Ellipse, fit_ellipse

SIZE = (300, 400)


def drawn(x, y, major, minor, degrees):
    mask = np.zeros(SIZE, bool)
    mask[draw.ellipse(y - 0.5, x - 0.5, minor, major, SIZE, rotation=-np.radians(degrees))] = True
    return mask


def polygon_length(points):
    return np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1).sum()


@given(st.floats(180, 220), st.floats(140, 160), st.floats(30, 130), st.floats(0.6, 0.9), st.floats(5, 175))
def test_a_drawn_ellipse_is_recovered(x, y, major, ratio, degrees):
    mask = drawn(x, y, major, major * ratio, degrees)
    ellipse = fit_ellipse(mask)
    assert ellipse[:4] == pytest.approx((x, y, major, major * ratio), abs=0.35)
    assert ellipse.angle_degrees == pytest.approx(degrees, abs=2)
    assert (ellipse.filled(SIZE) != mask).sum() < 0.02 * mask.sum()


def test_lengths_by_hand():
    assert Ellipse(0, 0, 10, 10, 0).lengths == pytest.approx((20 * np.pi, 20, 20))
    assert Ellipse(0, 0, 5, 3, 40).circumference == pytest.approx(25.527, abs=1e-3)


@given(st.floats(0, 180), st.floats(0.1, 0.5), st.floats(0.1, 0.5))
def test_pixels_need_not_be_square(degrees, row_mm, column_mm):
    ellipse = Ellipse(50, 60, 40, 30, degrees)
    points_mm = ellipse.outline(2000) * (column_mm, row_mm)
    radii_mm = np.linalg.norm(points_mm - points_mm.mean(axis=0), axis=1)
    expected = (polygon_length(points_mm), 2 * radii_mm.min(), 2 * radii_mm.max())
    assert ellipse.scaled(row_mm, column_mm).lengths == pytest.approx(expected, rel=1e-3)


def test_a_stray_blob_and_a_hole_change_nothing():
    mask = drawn(200, 150, 100, 80, 20)
    assert fit_ellipse(mask & ~drawn(200, 150, 30, 20, 0) | drawn(30, 30, 20, 15, 0)) == fit_ellipse(mask)


def test_the_frame_s_edge_is_no_part_of_the_head():
    ellipse = fit_ellipse(drawn(330, 150, 100, 80, 0))
    assert ellipse[:4] == pytest.approx((330, 150, 100, 80), abs=0.5)
    assert ellipse.share_within(SIZE) == pytest.approx(1 - np.arccos(0.7) / np.pi, abs=0.01)


def test_other_shapes_get_no_ellipse():
    cross = drawn(200, 150, 120, 15, 0) | drawn(200, 150, 120, 15, 90)
    for mask in (
        np.zeros(SIZE, bool),
        np.ones(SIZE, bool),
        np.eye(*SIZE, dtype=bool),
        drawn(9, 9, 2, 2, 0),
        cross,
    ):
        assert fit_ellipse(mask) is None


def test_the_sonographers_masks_give_their_circumference(real_data):
    frames = read_masks(real_data / "hc18" / "labels.csv", split="val")[::4]
    errors_mm = [
        fit_ellipse(read_mask(frame.mask)).circumference * float(frame.columns["pixel_size_mm"])
        - float(frame.columns["hc_mm"])
        for frame in frames
    ]
    assert np.abs(errors_mm).mean() < 0.25
