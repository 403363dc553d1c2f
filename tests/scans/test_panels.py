import csv
import json

import numpy as np
import pytest

import tfsono
from benchmarks.privacy import frames_of
from tests.scans.fakes import FakeDetector, marked
from tests.scans.screens import STYLES, screen
from tests.scans.test_dicom import region
from tests.scans.writers import dicom, save
from tfsono.data import read_classes
from tfsono.data.panels import find_sectors
from tfsono.data.phantoms import head_phantom
from tfsono.data.readers import open_scan, read_image
from tfsono.data.synthetic.lettering import captured
from tfsono.data.thigh_phantoms import thigh_scan
from tfsono.evaluation.faults import with_callipers

HEADS = [head_phantom(seed) for seed in range(2)]


def split_dicom(path, *level_pairs):
    regions = [region((160, 0, 319, 99), 0.02), region((0, 0, 159, 99), 0.01)]
    frames = np.stack([np.hstack([marked(left), marked(right)]) for left, right in level_pairs])
    pixels, count = (frames, len(frames)) if len(frames) > 1 else (frames[0], None)
    for item in regions:
        item.PhysicalDeltaY = item.PhysicalDeltaX
    return save(dicom(pixels, frames=count, SequenceOfUltrasoundRegions=regions), path)


def test_each_region_gets_a_line_a_row_and_a_picture(command, tmp_path):
    path, out = split_dicom(tmp_path / "dual", (102, 204)), tmp_path / "out"
    lines = [
        json.loads(line) for line in command("assess", "head", path, "--json", "--out", out)[1].splitlines()
    ]
    assert [(line["frame"], line["panel"], line["quality"]) for line in lines] == [(0, 0, 0.4), (0, 1, 0.8)]
    assert lines[1]["structures"][0]["box"] == [200, 25, 280, 75]
    rows = csv.DictReader((out / "results.csv").read_text("utf-8-sig").splitlines())
    assert [(row["panel"], (out / row["overlay"]).is_file()) for row in rows] == [("0", True), ("1", True)]
    assert len(list(out.rglob("*.png"))) == 2
    assert "panel 1" in (out / "report.html").read_text()
    assert [result.panel for result in tfsono.assess.head(path, FakeDetector())] == [0, 1]


def test_a_split_clips_curve_follows_its_better_panel(tmp_path):
    results = tfsono.assess.head(split_dicom(tmp_path / "dual", (51, 102), (255, 153)), FakeDetector())
    assert (len(results), results.best.frame, results.best.panel) == (4, 1, 0)
    np.testing.assert_allclose(results.scans[0].curve, [0.4, 1])


@pytest.mark.parametrize("style", [None, *STYLES])
@pytest.mark.parametrize(("gap_px", "noise"), [(0, 0), (24, 3)])
def test_two_heads_are_told_apart_in_the_picture(style, gap_px, noise):
    page, (left, top) = np.hstack([np.pad(HEADS[0].image, [(0, 0), (0, gap_px)]), HEADS[1].image]), (0, 0)
    if style:
        page, (left, top, _, _), _ = screen(page, style)
    sectors = find_sectors(captured(page, np.random.default_rng(0), noise))
    assert len(sectors) == 2
    for sector, head, x in zip(sectors, HEADS, (left, left + 640 + gap_px), strict=True):
        heads = np.zeros(page.shape, bool)
        heads[top : top + 440, x : x + 640] = head.head_mask
        assert sector.crop(heads).sum() == heads.sum()
        assert sector.box[2] - sector.box[0] < 900


def test_fine_speckle_is_split_by_the_fans_shapes_alone():
    scans = [thigh_scan(seed, seed % 2 == 0).image for seed in range(20)]
    assert {len(find_sectors(scan)) for scan in scans} == {1}
    assert {len(find_sectors(np.hstack(scans[index : index + 2]))) for index in range(19)} == {2}


def test_a_shadow_or_a_cursors_line_splits_nothing():
    shadowed, crossed = HEADS[0].image.copy(), HEADS[0].image.copy()
    shadowed[40:, 300:340] //= 8
    crossed[:, 320] = 255
    tall = HEADS[0].image[:, 170:470] // 4
    tall[220, 20:200] = 255
    assert [len(find_sectors(picture)) for picture in (shadowed, crossed, tall)] == [1, 1, 1]


def test_real_frames_are_not_split_and_real_screens_are(real_data):
    frames = list(frames_of(real_data, "val"))
    assert {len(find_sectors(frame)) for frame in frames[::2]} == {1}
    dual = next(open_scan(real_data.parent / "cases" / "scans" / "dual_screen.dcm").frames()).pixels
    boxes = [sector.box for sector in find_sectors(dual)]  # there is black for 20 px before the seam
    np.testing.assert_allclose(boxes, [(0, 0, 600, 405), (600, 0, 1200, 405)], atol=20)
    a, b, c, d = frames[-4:]
    corners = [
        np.divide(sector.box[:2], a.shape[::-1]).round()
        for sector in find_sectors(np.block([[a, b], [c, d]]))
    ]
    np.testing.assert_array_equal(corners, [(0, 0), (0, 1), (1, 0), (1, 1)])


def test_real_heads_are_not_split_when_dark_or_measured(real_data):
    rng = np.random.default_rng(0)
    for frame in read_classes(real_data / "fetal_planes" / "labels.csv", split="val")[::8]:
        image = read_image(frame.image)
        assert [len(find_sectors(one)) for one in (image // 16, with_callipers(image, None, rng))] == [1, 1]
