import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pydicom.data import get_testdata_file

from tests.scans.screens import STYLES, screen, write
from tfsono import InputError
from tfsono.data.phantoms import head_phantom
from tfsono.data.readers import open_scan, read_image
from tfsono.data.sector import find_sector
from tfsono.data.synthetic.lettering import captured

PHANTOM = head_phantom()


def shown_in_place(pixels):
    return find_sector(pixels).isolate(pixels)


def holds(box, inner):
    return (np.array(box[:2]) <= inner[:2]).all() and (np.array(box[2:]) >= inner[2:]).all()


@pytest.mark.parametrize("blur_px", [0.1, 2, 5])
@pytest.mark.parametrize("gain", [0.3, 1, 2])
def test_a_bare_image_is_left_whole(blur_px, gain):
    pixels = cv2.convertScaleAbs(cv2.GaussianBlur(PHANTOM.image, (0, 0), blur_px), alpha=gain)
    assert find_sector(pixels).box == (0, 0, 640, 440)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("jpeg_quality", [None, 75])
@pytest.mark.parametrize("seed", range(3))
def test_a_screen_gives_the_whole_head_and_no_lettering(style, jpeg_quality, seed):
    page, (x0, y0, x1, y1), ink = screen(PHANTOM.image, style, seed, jpeg_quality)
    shown = shown_in_place(page)
    assert not shown[ink].any()
    assert np.array_equal(shown[y0:y1, x0:x1][PHANTOM.head_mask], page[y0:y1, x0:x1][PHANTOM.head_mask])
    # The model trims black borders, so what counts is where the crop's lit pixels lie.
    sector = find_sector(page)
    x, y, width, height = cv2.boundingRect((sector.crop(page) > 20).view(np.uint8))
    lit_box = np.add((x, y, x + width, y + height), sector.box[:2] * 2)
    np.testing.assert_allclose(lit_box, (x0, y0, x1, y1), atol=20)


@pytest.mark.parametrize("background", [0, 16, 25, 90])
@pytest.mark.parametrize(("noise", "jpeg_quality"), [(1, None), (3, 75), (8, None)])
def test_a_frame_grabbers_noise_is_no_tissue(background, noise, jpeg_quality):
    rng = np.random.default_rng(0)
    page = np.pad(PHANTOM.image, [(80, 200), (160, 160)], constant_values=background)
    write(page, "DOE, JANE 1990-02-03", (20, 40), 0.8, 2)
    sector = find_sector(captured(page, rng, noise, jpeg_quality))
    assert holds((150, 70, 810, 530), (*sector.outline.min(axis=0), *sector.outline.max(axis=0)))
    assert sector.crop(np.pad(PHANTOM.head_mask, [(80, 200), (160, 160)])).sum() == PHANTOM.head_mask.sum()
    assert find_sector(captured(PHANTOM.image, rng, noise, jpeg_quality)).box == (0, 0, 640, 440)


def test_lettering_beside_the_fan_of_a_bare_image_is_not_shown():
    ink = np.zeros_like(PHANTOM.image)
    write(ink, "DOE, JANE", (4, 20), 0.6, 2)
    assert not shown_in_place(np.maximum(PHANTOM.image, ink))[ink > 0].any()


def test_a_screen_with_no_scan_shows_nothing():
    assert not shown_in_place(screen(np.zeros((440, 640), np.uint8), "grey")[0]).any()


@pytest.mark.parametrize(
    ("name", "scan_rows"), [("jpeg2k", (100, 345)), ("palette", (60, 350)), ("ybr_color", (20, 222))]
)
def test_real_screens_lose_their_banners_and_menus(name, scan_rows):
    pixels = next(open_scan(get_testdata_file(f"examples_{name}.dcm", download=False)).frames()).pixels
    shown = shown_in_place(pixels)
    assert not np.delete(shown, slice(*scan_rows), axis=0).any()
    middle = np.s_[
        scan_rows[0] + 40 : scan_rows[0] + 90, pixels.shape[1] // 2 - 20 : pixels.shape[1] // 2 + 20
    ]
    assert shown[middle].sum() > 0.9 * pixels[middle].sum()


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=700), elements=st.integers(0, 255)))
def test_any_frame_has_a_sector_inside_it(pixels):
    sector = find_sector(pixels)
    assert holds((0, 0, *pixels.shape[::-1]), sector.box)
    assert sector.cut_out(pixels).size > 0


def test_real_structures_and_skulls_are_never_cropped(real_data):
    labels = json.loads((real_data / "fetal_planes" / "structures_val.json").read_text())
    files = {image["id"]: real_data / "fetal_planes" / image["file_name"] for image in labels["images"]}
    cases = [(files[box["image_id"]], box["bbox"]) for box in labels["annotations"][::6]]
    for mask in sorted((real_data / "hc18" / "masks").iterdir())[::12]:
        cases.append((real_data / "hc18" / "images" / f"{mask.stem}.jpg", cv2.boundingRect(read_image(mask))))
    for number, (path, (x, y, width, height)) in enumerate(cases):
        pixels, box = read_image(path), np.array([x, y, x + width, y + height])
        assert holds(find_sector(pixels).box, box), path
        page, place, ink = screen(pixels, STYLES[number % len(STYLES)], number)
        # A skull can touch the image's edge, beside a panel; the panel's margin is two working pixels.
        assert holds(find_sector(page).box, box + place[:2] * 2 + (6, 6, -6, -6)), path
        assert not shown_in_place(page)[ink].any(), path


def test_phantoms_are_seeded_and_their_boxes_are_true():
    assert np.array_equal(head_phantom().image, PHANTOM.image)
    assert not np.array_equal(head_phantom(1).image, PHANTOM.image)
    whole = head_phantom(size=(300, 500))
    for name in ("CP", "CSP", "TV"):
        without = head_phantom(size=(300, 500), structures=set(whole.names) - {name})
        x0, y0, x1, y1 = whole.boxes[whole.names.index(name)].round().astype(int)
        change = cv2.absdiff(whole.image, without.image) > 50
        assert name not in without.names
        assert change[y0:y1, x0:x1].sum() > 0.8 * change.sum() > 0
    with pytest.raises(InputError, match="cannot draw LV"):
        head_phantom(structures=["LV"])
