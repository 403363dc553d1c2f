import json

import cv2
import numpy as np
import pytest
from pydicom import Dataset

import tfsono
from tests.scans import writers
from tests.scans.fakes import FakeChecklistDetector, FakeDetector
from tfsono import cli
from tfsono.assess.models import model_for
from tfsono.data.labels import read_masks
from tfsono.errors import InputError
from tfsono.evaluation import segmentation

# Semi-axes of 60 and 40 pixels.
CIRCUMFERENCE_PX = 317.31


class Thresholder:
    """A stand-in for the U-Net: the head is whatever is bright."""

    task, identity, input_dtype_name, classes = "segmentation", "fake@0123abcd", "uint8", ["head"]

    def predict(self, frames):
        return {"mask": [np.uint8(frame >= 100) for frame in frames]}


def head(level=200, centre_x=100):
    speckle = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 60, (140, 200), np.uint8), (0, 0), 1)
    rows, columns = np.indices(speckle.shape) + 0.5
    inside = np.hypot((columns - centre_x) / 60, (rows - 70) / 40) <= 1
    return np.uint8(speckle + inside * (level - 30))


def measure(source, **options):
    return tfsono.assess.biometry(source, Thresholder(), **{"plane_model": FakeDetector(), **options})


def scaled_dicom(path, pixels, row_cm, column_cm):
    region = Dataset()
    region.RegionSpatialFormat = region.RegionDataType = 1
    region.RegionLocationMinX0 = region.RegionLocationMinY0 = 0
    region.RegionLocationMaxY1, region.RegionLocationMaxX1 = (side - 1 for side in pixels.shape)
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = 3
    region.PhysicalDeltaY, region.PhysicalDeltaX = row_cm, column_cm
    return writers.save(writers.dicom(pixels, SequenceOfUltrasoundRegions=[region]), path)


def test_a_stated_pixel_size_gives_millimetres():
    result = measure(head(), pixel_size_mm=0.5)
    assert (result.hc_mm, result.bpd_mm, result.ofd_mm) == pytest.approx(
        (CIRCUMFERENCE_PX / 2, 40, 60), rel=0.005
    )
    assert result.standard is True and result.cut_off is False and "outer to outer" in repr(result)


def test_without_a_scale_there_are_only_pixels():
    line = measure(head()).to_dict()
    assert line["hc_mm"] is line["bpd_mm"] is line["ofd_mm"] is None
    assert line["ellipse"]["circumference"] == pytest.approx(CIRCUMFERENCE_PX, rel=0.005)
    assert (line["ellipse"]["centre_x"], line["ellipse"]["centre_y"]) == pytest.approx((100, 70), abs=0.1)


def test_a_dicom_scale_may_differ_between_rows_and_columns(tmp_path):
    path = scaled_dicom(tmp_path / "head.dcm", head(), 0.06, 0.04)  # a circle, 48 mm across
    result = measure(path)
    assert (result.hc_mm, result.bpd_mm, result.ofd_mm) == pytest.approx((48 * np.pi, 48, 48), rel=0.005)
    assert measure(path, pixel_size_mm=1).ofd_mm == pytest.approx(120, rel=0.005)


def test_another_plane_is_marked_beside_its_numbers():
    result = measure(head(level=140), pixel_size_mm=0.5)
    assert result.standard is False and "not a standard plane. HC 15" in repr(result)
    assert measure(head(), plane_model=None).standard is None


def test_nothing_is_measured_where_the_plane_check_sees_no_head():
    hollow = cv2.circle(head(), (100, 70), 3, 0, -1)  # the stand-in looks at the centre
    assert measure(hollow, plane_model=FakeChecklistDetector()).reason == "no head found"
    assert measure(hollow, plane_model=None).ellipse


def test_a_head_at_the_edge_is_marked_or_not_measured():
    assert measure(head(centre_x=150)).cut_off is True
    assert "outside the scan" in measure(head(centre_x=190)).reason


def test_a_clip_gives_its_best_frame():
    results = measure(np.stack([head(30), head(140), head(220), head(200)]), pixel_size_mm=0.5)
    assert (results[0].ellipse, results[0].reason, results.best.frame) == (None, "no head found", 2)
    assert results.to_dict()["scans"][0]["measurement"]["hc_mm"] == results.best.hc_mm
    assert measure(np.stack([head(30), head(140)]), plane_model=None).best.frame == 1


@pytest.mark.parametrize("pixel_size_mm", [0, -1, np.nan, 200])
def test_an_impossible_pixel_size_is_refused(pixel_size_mm):
    with pytest.raises(InputError, match="pixel size"):
        measure(head(), pixel_size_mm=pixel_size_mm)


def test_the_command_measures_a_drawn_head_and_nothing_else(tmp_path, capsys):
    phantom = tfsono.data.head_phantom()
    noise = np.random.default_rng(0).integers(0, 256, (200, 300), np.uint8)
    frames = {"head": phantom.image, "blank": noise * 0, "noise": noise}
    paths = [str(writers.save_image(tmp_path / f"{name}.png", frame)) for name, frame in frames.items()]
    assert cli.main(["measure", "head", *paths, "--pixel-size", "0.2", "--no-plane-check", "--json"]) == 0
    found, *others = map(json.loads, capsys.readouterr().out.splitlines())
    # The phantom's mask follows the middle of the bone, and the callipers its outside.
    area_mm2 = np.pi * found["bpd_mm"] * found["ofd_mm"] / 4
    assert 1 < area_mm2 / (phantom.head_mask.sum() * 0.2**2) < 1.15
    assert [(line["hc_mm"], line["ellipse"]) for line in others] == [(None, None)] * 2


def test_real_heads_are_measured_wherever_they_lie(real_data, tmp_path):
    frames = read_masks(real_data / "hc18" / "labels.csv", split="val")[5::16]
    rows = [f"{one.image},{one.mask},{one.columns['pixel_size_mm']},{one.columns['hc_mm']}" for one in frames]
    (tmp_path / "labels.csv").write_text("\n".join(["image,mask,pixel_size_mm,hc_mm", *rows]))
    figures = segmentation.evaluate(model_for("head_unet", "segmentation"), tmp_path / "labels.csv", "test")
    assert figures["heads missed"] == 0 and figures["dice of the ellipse"]["mean"] > 0.97
    assert figures["error in mm"]["hc"]["mean_absolute"] < 3

    pixels = tfsono.data.readers.read_image(frames[3].image)
    screen = np.pad(cv2.resize(pixels, None, fx=2, fy=2), ((150, 40), (300, 100)))
    plain, framed = (result.ellipse for result in tfsono.assess.biometry([pixels, screen], plane_model=None))
    expected = (
        2 * plain.centre_x + 300,
        2 * plain.centre_y + 150,
        2 * plain.semi_major,
        2 * plain.semi_minor,
    )
    assert framed[:4] == pytest.approx(expected, rel=0.015)
