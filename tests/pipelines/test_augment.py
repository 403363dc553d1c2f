import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfsono.data.augment import Augmentation, warp_boxes, warp_image
from tfsono.errors import InputError

generators = st.integers(0, 2**32).map(np.random.default_rng)
SIZE = (200, 300)


@given(generators)
def test_a_box_keeps_enclosing_its_ellipse(rng):
    rows, columns = np.mgrid[: SIZE[0], : SIZE[1]] + 0.5
    image = np.uint8(255) * (((columns - 130) / 50) ** 2 + ((rows - 110) / 12) ** 2 <= 1)
    warp = Augmentation().draw_warp(SIZE, rng)
    boxes, visible = warp_boxes(np.array([[80, 98, 180, 122]]), warp, SIZE)
    left, top, width, height = cv2.boundingRect((warp_image(image, warp) > 127).view(np.uint8))
    np.testing.assert_allclose(boxes[0], [left, top, left + width, top + height], atol=1.5)
    assert visible.all()


@given(generators)
def test_the_probe_stays_at_the_top(rng):
    across, down = Augmentation().draw_warp(SIZE, rng)[:, 1]
    assert abs(np.degrees(np.arctan2(across, down))) <= 15


def test_mirroring_is_exact_to_the_pixel():
    image = np.random.default_rng(0).integers(256, size=SIZE, dtype=np.uint8)
    only_mirror = Augmentation(rotation_degrees=0, zoom=(1, 1), stretch=0, shift=0)
    warped = {
        warp_image(image, only_mirror.draw_warp(SIZE, np.random.default_rng(seed))).tobytes()
        for seed in range(9)
    }
    assert warped == {image.tobytes(), image[:, ::-1].tobytes()}


def test_boxes_mostly_cut_off_are_dropped_and_others_clipped():
    move_left = np.array([[1.0, 0, -30], [0, 1, 0]])
    boxes, visible = warp_boxes(np.array([[20, 5, 60, 9], [0, 5, 40, 9], [0, 5, 10, 9]]), move_left, SIZE)
    assert boxes[visible].tolist() == [[0, 5, 30, 9]]


@given(generators)
def test_black_stays_black_and_the_input_is_untouched(rng):
    image = np.zeros(SIZE, np.uint8)
    image[50:150, 50:250] = 120
    original = image.copy()
    changed = Augmentation(shadow_probability=1, blur_probability=1).change_appearance(image, rng)
    np.testing.assert_array_equal(changed > 0, original > 0)
    np.testing.assert_array_equal(image, original)


def test_each_change_of_appearance_does_what_it_says():
    grey = np.full(SIZE, 100, np.uint8)
    off = dict.fromkeys(("gain", "gamma", "speckle", "shadow_probability", "blur_probability"), 0)

    def draws(**on):
        augmentation = Augmentation(**off | on)
        return np.array(
            [augmentation.change_appearance(grey, np.random.default_rng(seed)) for seed in range(20)]
        )

    assert (draws() == 100).all()
    assert 70 <= draws(gain=0.3).min() < 90 < 110 < draws(gain=0.3).max() <= 130
    speckled = draws(speckle=0.2)
    np.testing.assert_allclose(speckled.mean(axis=(1, 2)), 100, atol=1.5)
    assert 15 < speckled.std(axis=(1, 2)).max() < 21
    shadowed = draws(shadow_probability=1)
    assert (shadowed.max(axis=(1, 2)) == 100).all()
    assert 50 <= shadowed.min() < 70


@pytest.mark.parametrize(
    "setting", [{"shift": 8}, {"zoom": 0.2}, {"zoom": (1.2, 0.8)}, {"gain": float("nan")}]
)
def test_impossible_settings_are_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Augmentation(**setting)
