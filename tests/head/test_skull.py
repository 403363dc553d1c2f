"""The geometry under the checklist, against OpenCV and cases worked by hand."""

import cv2
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from tfsono import layers
from tfsono.data.augment import warp_boxes
from tfsono.data.synthetic import faults
from tfsono.ellipses import Ellipse
from tfsono.layers.head import measures
from tfsono.layers.head.skull import Skull
from tfsono.zoo.head import skull_finding

SIZE = (300, 400)
_NOISE = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SIZE), 4)
PICTURE = np.uint8(128 + 25 * _NOISE / _NOISE.std())
ELLIPSES = st.builds(
    Ellipse,
    st.integers(170, 230),
    st.integers(140, 160),
    st.integers(90, 110),
    st.integers(60, 80),
    st.integers(0, 179),
)


def skull_of(ellipse):
    return Skull.from_rows(tf.constant([ellipse], tf.float32))


@given(ELLIPSES)
def test_the_window_is_opencvs_warp_about_the_skull(ellipse):
    got = layers.SkullWindow((60, 80), 1.2)(PICTURE[None], skull_of(ellipse))[0][0, ..., 0]
    level = ellipse._replace(angle_degrees=(ellipse.angle_degrees + 90) % 180 - 90)
    steps = 1.2 * level.semi_axes_xy.T / (40, 30)
    warp = np.column_stack([steps, np.subtract(ellipse[:2], 0.5) - steps @ (39.5, 29.5)])
    wanted = cv2.warpAffine(PICTURE, warp, (80, 60), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    assert np.abs(got - wanted).mean() < 2


@given(st.integers(-29, 29))
def test_a_box_keeps_its_shape_through_a_tilted_window(degrees):
    """A 30x12 structure that lies along the skull, 20 pixels from its centre."""
    degrees = np.degrees(np.round(np.radians(degrees) * 512) / 512)  # one of the window's own angles
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    box, _ = warp_boxes(np.array([[5.0, -6, 35, 6]]), np.array([[cos, -sin, 200], [sin, cos, 150]]), SIZE)
    _, crop = layers.SkullWindow((60, 80), 1.0)(PICTURE[None], skull_of((200, 150, 80, 60, degrees)))
    inside = crop.to_canvas(tf.constant(box[None]))
    np.testing.assert_allclose(inside[0], [[42.5, 27, 57.5, 33]], atol=0.01)
    np.testing.assert_allclose(crop.to_frame(inside)[0], box, atol=0.01)


@given(ELLIPSES)
def test_an_outline_gives_back_its_ellipse_even_from_a_poor_crop(ellipse):
    rough = ellipse._replace(centre_x=ellipse.centre_x + 4, angle_degrees=ellipse.angle_degrees + 8)
    drawn = ellipse.filled(SIZE).astype(np.uint8) * 255
    window, crop = layers.SkullWindow((32, 40), skull_finding.OUTLINE_MARGIN)(drawn[None], skull_of(rough))
    cover = 0.03 + 0.94 * window / 255
    got = skull_finding.outlined_skull(tf.math.log(cover / (1 - cover)), crop).rows()[0].numpy()
    np.testing.assert_allclose(got[:4], ellipse[:4], atol=0.8)
    assert abs((got[4] - ellipse.angle_degrees + 90) % 180 - 90) < 2


def test_a_thumbnail_ignores_black_borders_and_a_lifted_black():
    thumbnail = layers.Thumbnail((48, 64))
    plain, placement = thumbnail(PICTURE[None])
    bordered, moved = thumbnail(np.pad(PICTURE, ((31, 7), (50, 0)))[None])
    np.testing.assert_array_equal(plain, bordered)
    np.testing.assert_array_equal(*(thumbnail(PICTURE[None] // 2 + np.uint8(black))[0] for black in (0, 16)))
    np.testing.assert_allclose(placement.shift - moved.shift, [[50 * 0.16, 31 * 0.16]], atol=1e-4)
    wanted = cv2.resize(PICTURE, (64, 48), interpolation=cv2.INTER_AREA)
    assert np.corrcoef(plain.numpy().ravel(), wanted.ravel())[0, 1] > 0.99


def place_in_scan(picture, ellipse):
    thumbnail, placement = layers.Thumbnail(skull_finding.THUMBNAIL_SIZE)(picture[None])
    return [float(value[0]) for value in measures.place_in_scan(skull_of(ellipse), thumbnail, placement)]


@pytest.mark.parametrize("degrees", [0, 90, 180, 270, 30, 215])
def test_the_share_outside_the_scan_is_the_cut_off_area(degrees):
    ellipse = Ellipse(200, 150, 130, 100, 10)
    cut = faults.cut_off(PICTURE, ellipse, 0.2, degrees)
    lettered = cv2.putText(cut.copy(), "GA 20w3d", (4, 296), cv2.FONT_HERSHEY_SIMPLEX, 0.4, 255)
    segment = (np.arccos(0.6) - 0.6 * 0.8) / np.pi  # of a disc, a fifth of its diameter deep
    for picture in (cut, lettered):
        assert place_in_scan(picture, ellipse)[1] == pytest.approx(segment, abs=0.03)


def test_fluid_and_shadows_are_in_the_scan():
    ellipse, picture = Ellipse(200, 150, 130, 100, 0), PICTURE.copy()
    picture[Ellipse(200, 150, 100, 70, 0).filled(SIZE)] = 0
    picture[150:, 70:110] = 0
    assert place_in_scan(picture, ellipse) == pytest.approx([200 / 300, 0], abs=0.01)


def test_a_small_picture_amid_black_is_a_small_head_but_a_small_frame_is_not():
    small, ellipse = PICTURE[:150, :200], Ellipse(100, 75, 65, 50, 0)
    assert place_in_scan(small, ellipse)[0] == pytest.approx(100 / 150, abs=0.01)
    assert place_in_scan(np.pad(small, ((0, 300), (0, 0))), ellipse)[0] == pytest.approx(100 / 150, abs=0.01)
    assert place_in_scan(np.pad(small, 150), ellipse._replace(centre_x=250, centre_y=225))[0] < 0.35


def test_the_midline_follows_the_landmarks_only_in_a_round_head():
    landmarks, found = tf.constant([[[200.0, 150], [230, 180]]]), tf.ones((1, 2))

    def degrees(semi_major, found=found):
        return np.degrees(measures.midline_angle(skull_of((200, 150, semi_major, 100, 0)), landmarks, found))[
            0
        ]

    assert degrees(100) == pytest.approx(45, abs=0.1) and 0 < degrees(135) < 8
    assert degrees(101, tf.constant([[1.0, 0]])) == 0
    offset = measures.midline_offset(skull_of((200, 150, 130, 100, 0)), tf.zeros(1), landmarks, found)
    assert float(offset[0]) == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("thalami_score", "cavum_score", "midline_y"), [(1, 0.9, None), (1, 0, None), (0, 0, 100.0)]
)
def test_two_sulci_cannot_lie_in_one_hemisphere(thalami_score, cavum_score, midline_y):
    centres = np.float32([[[(100, 100)] * 3, [(135, 100)] * 3, [(115, 145), (75, 150), (112, 55)]]])
    scores = np.float32([[[thalami_score, 0, 0], [cavum_score, 0, 0], [0.9, 0.8, 0.7]]])
    kept = layers.AnatomicalPriors(["T", "CSP", "LS"])(
        np.concatenate([centres - 20, centres + 20], -1), scores, midline_y=midline_y
    )
    np.testing.assert_allclose(kept[0, 2], [0.9, 0, 0.7])


def test_markings_are_erased_and_broad_echoes_are_kept():
    tissue = cv2.circle(PICTURE // 3, (160, 150), 12, 230, -1)
    marked = cv2.line(tissue.copy(), (200, 90), (260, 210), 255, 2)
    skull, window = skull_of((200, 150, 80, 60, 0)), layers.SkullWindow((60, 80), 1.0, erase_markings=True)
    wanted = layers.SkullWindow((60, 80), 1.0)(tissue[None], skull)[0].numpy()
    gaps = np.abs(window(marked[None], skull)[0].numpy() - wanted)[0, 2:-2, :, 0]
    assert gaps[:, 35:].max() < 20 and gaps[24:32, 16:24].max() == 0
