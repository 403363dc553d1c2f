import logging
import warnings

import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import Dataset, uid
from pydicom.data import get_testdata_file
from pydicom.pixels import apply_color_lut, convert_color_space

from tests.scans.fakes import marked
from tests.scans.writers import ENCODERS, SECRETS, compress, dicom, save
from tfsono import InputError
from tfsono.data.readers import Failure, image_size, open_scan, open_scans, read_image

GREY = marked(200)
CLIP = np.stack([marked(level) for level in (100, 150, 200)])
RGB = np.dstack([GREY, GREY // 2, 255 - GREY])
LUMA = [0.299, 0.587, 0.114]
SYNTAXES = [uid.ExplicitVRLittleEndian, uid.RLELossless, *ENCODERS]


def sample(name):
    return get_testdata_file(name, download=False)


def clip_in(syntax, **options):
    dataset = dicom(CLIP, frames=3)
    return compress(dataset, CLIP, syntax, **options) if syntax.is_compressed else dataset


def frames_of(path):
    return np.array([frame.pixels for frame in open_scan(path).frames()])


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("has_count", [True, False])
def test_cine_in_every_syntax(tmp_path, syntax, has_count):
    dataset = clip_in(syntax, fragments_per_frame=2, has_bot=has_count)
    if not has_count:
        del dataset.NumberOfFrames
    frames = frames_of(save(dataset, tmp_path / "a"))
    np.testing.assert_allclose(frames, CLIP, atol=4 if syntax == uid.JPEGBaseline8Bit else 0)


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_truncated_cine_gives_its_whole_frames_and_an_error(tmp_path, syntax):
    path = save(clip_in(syntax), tmp_path / "cut")
    path.write_bytes(path.read_bytes()[:-300])
    frames = open_scan(path).frames()
    assert [next(frames).index, next(frames).index] == [0, 1]
    with pytest.raises(InputError, match="cut: truncated"):
        next(frames)


@pytest.mark.parametrize("declared", [2, 2_000_000_000])
def test_wrong_frame_count_is_reported(tmp_path, declared):
    with pytest.raises(InputError, match=f"declares {declared} frames and holds 3"):
        frames_of(save(dicom(CLIP, frames=declared), tmp_path / "a"))


def test_colour_forms_agree(tmp_path):
    ybr = convert_color_space(RGB, "RGB", "YBR_FULL")
    pairs = ybr.reshape(-1, 2, 3)
    packed = np.column_stack([pairs[:, 0, 0], pairs[:, 1, 0], pairs[:, 0, 1], pairs[:, 0, 2]])
    datasets = [
        dicom(RGB, "RGB"),
        dicom(RGB, "RGB", PlanarConfiguration=1, PixelData=RGB.transpose(2, 0, 1).tobytes()),
        dicom(ybr, "YBR_FULL"),
        dicom(ybr, "YBR_FULL_422", PixelData=packed.tobytes()),
        compress(dicom(RGB, "YBR_FULL_422"), [RGB], uid.JPEGBaseline8Bit),
        compress(dicom(RGB, "RGB"), [RGB], uid.RLELossless),
        compress(dicom(RGB, "RGB"), [RGB], uid.JPEGLSLossless),
    ]
    for dataset in datasets:
        np.testing.assert_allclose(read_image(save(dataset, tmp_path / "a")), RGB @ LUMA, atol=3)


@pytest.mark.parametrize(("bits", "scale"), [(8, 1), (16, 1), (16, 257)])
def test_shuffled_palette(tmp_path, bits, scale):
    palette = np.random.default_rng(0).permutation(256)
    dataset = dicom(np.argsort(palette).astype(np.uint8)[CLIP], "PALETTE COLOR", frames=3)
    for colour in ("Red", "Green", "Blue"):
        dataset.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, bits])
        dataset.add_new(
            f"{colour}PaletteColorLookupTableData", "OW", (palette * scale).astype(f"<u{bits // 8}").tobytes()
        )
    assert np.array_equal(frames_of(save(dataset, tmp_path / "a")), CLIP)


def test_inverted_and_deep_twins(tmp_path):
    deep = GREY.astype(np.uint16) * 4 + 1000
    full_range = np.rint(GREY * (4095 / 255)).astype(np.uint16)
    datasets = [
        dicom(255 - GREY, "MONOCHROME1"),
        dicom(4095 - full_range, "MONOCHROME1", BitsStored=12),
        dicom(deep, BitsStored=12, WindowCenter=1510.5, WindowWidth=1021),
        dicom(4095 - deep, "MONOCHROME1", BitsStored=12, WindowCenter=2585.5, WindowWidth=1021),
    ]
    for dataset in datasets:
        assert np.array_equal(read_image(save(dataset, tmp_path / "a")), GREY)


@pytest.mark.parametrize("implicit", [True, False])
def test_no_preamble(tmp_path, implicit):
    dataset = dicom(GREY)
    del dataset.file_meta
    dataset.save_as(tmp_path / "a", implicit_vr=implicit, little_endian=True)
    assert np.array_equal(read_image(tmp_path / "a"), GREY)
    assert image_size(tmp_path / "a") == GREY.shape


@pytest.mark.parametrize("name", ["jpeg2k", "palette", "rgb_color", "ybr_color"])
def test_pydicoms_ultrasound_samples(name):
    dataset = pydicom.dcmread(sample(f"examples_{name}.dcm"))
    rgb = apply_color_lut(dataset.pixel_array, dataset) / 257 if name == "palette" else dataset.pixel_array
    errors = np.abs(frames_of(dataset.filename) - rgb @ LUMA)
    assert errors.mean() < 0.3
    assert np.quantile(errors, 0.999) <= 2


@pytest.mark.parametrize("name", ["jpeg_gdcm", "rle_16bit", "jls_lossy_line", "gdcm_KY", "dcmtk_+eb+cr"])
def test_other_writers_codecs(name):
    colour_bars = pydicom.dcmread(sample("SC_rgb_rle.dcm")).pixel_array @ LUMA
    np.testing.assert_allclose(read_image(sample(f"SC_rgb_{name}.dcm")), colour_bars, atol=4)


def region(box, delta_cm, spatial_format=1, units=3):
    item = Dataset()
    item.RegionSpatialFormat = spatial_format
    item.RegionLocationMinX0, item.RegionLocationMinY0, item.RegionLocationMaxX1, item.RegionLocationMaxY1 = (
        box
    )
    item.PhysicalUnitsXDirection = item.PhysicalUnitsYDirection = units
    item.PhysicalDeltaX, item.PhysicalDeltaY = delta_cm, 2 * delta_cm
    return item


def test_scale_is_that_of_the_region_at_the_point(tmp_path):
    regions = [region((0, 0, 79, 49), 0.01), region((80, 0, 159, 49), 0.03), region((0, 50, 159, 99), 0.5, 3)]
    path = save(dicom(GREY, SequenceOfUltrasoundRegions=regions, PixelSpacing=[1, 1]), tmp_path / "a")
    frame = next(open_scan(path).frames())
    assert frame.spacing_mm_at(79, 10) == pytest.approx((0.2, 0.1))
    assert frame.spacing_mm_at(80, 10) == pytest.approx((0.6, 0.3))
    assert frame.spacing_mm_at(80, 70) is None


def test_a_picture_shrunk_after_its_regions_were_written_has_no_scale():
    assert next(open_scan(sample("examples_ybr_color.dcm")).frames()).spacing_mm_at(160, 120) is None


@pytest.mark.parametrize("timing", [{"FrameTime": 40}, {"FrameTimeVector": [0, 40, 40]}, {"CineRate": 25}])
def test_frame_times(tmp_path, timing):
    frames = open_scan(save(dicom(CLIP, frames=3, **timing), tmp_path / "a")).frames()
    assert [frame.time_s for frame in frames] == pytest.approx([0, 0.04, 0.08])


def test_refusals_name_their_cause(tmp_path):
    with pytest.raises(InputError, match="64 megapixels"):
        read_image(save(dicom(GREY, Rows=60000, Columns=60000), tmp_path / "a"))
    with pytest.raises(InputError, match="cannot decode Deflated"):
        read_image(sample("image_dfl.dcm"))
    with pytest.raises(InputError, match="no image"):
        read_image(sample("test-SR.dcm"))
    (tmp_path / "zeros").write_bytes(bytes(128) + b"DICM" + bytes(10**7))
    with pytest.raises(InputError, match="header does not end"):
        read_image(tmp_path / "zeros")


def test_a_file_cut_anywhere_is_an_error_even_in_a_folder(tmp_path):
    save(dicom(GREY), tmp_path / "whole.dcm")
    whole = save(dicom(GREY[:4, :4]), tmp_path / "cut.dcm").read_bytes()
    for length in range(len(whole)):
        (tmp_path / "cut.dcm").write_bytes(whole[:length])
        assert [isinstance(scan, Failure) for scan in open_scans(tmp_path)] == [True, False], length


@settings(max_examples=150)
@given(
    st.sampled_from(["US", "MR"]), st.lists(st.tuples(st.integers(132, 640), st.integers(0, 255)), min_size=1)
)
def test_damaged_headers_raise_input_errors_and_leak_nothing(tmp_path_factory, modality, changes):
    path = tmp_path_factory.getbasetemp() / "fuzzed"
    data = bytearray(save(dicom(CLIP[:, :16, :16], frames=3, Modality=modality), path).read_bytes())
    for place, value in changes:
        data[place] = value
    path.write_bytes(data)
    records = []
    handler = logging.Handler()
    handler.emit = records.append
    logging.getLogger("pydicom").addHandler(handler)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            assert frames_of(path).dtype == np.uint8
        except InputError as error:
            assert str(error).startswith(str(path))
            assert not any(secret in str(error) for secret in SECRETS)
        finally:
            logging.getLogger("pydicom").removeHandler(handler)
    assert not caught
    assert not records


def test_panels_are_the_outermost_2d_regions_from_the_left(tmp_path):
    right, left = region((80, 0, 160, 49), 0.03), region((0, 0, 79, 49), 0.01)
    colour_box, trace = region((10, 10, 40, 40), 0.010000001), region((0, 50, 159, 99), 0.5, 3)
    path = save(dicom(GREY, SequenceOfUltrasoundRegions=[colour_box, right, trace, left]), tmp_path / "a")
    frame = next(open_scan(path).frames())
    assert [one.box for one in frame.tissue_regions] == [(0, 0, 80, 50), (80, 0, 160, 50)]
    assert frame.spacing_mm_at(20, 20) == pytest.approx((0.2, 0.1))
    assert not next(open_scan(save(dicom(GREY, PixelSpacing=[1, 1]), path)).frames()).tissue_regions


@pytest.mark.parametrize("modality", ["US", "MR"])
def test_operator_station_and_month_are_read_on_request(tmp_path, modality):
    header = {"OperatorsName": ["Müller^A", "Roe"], "ContentDate": "20240317", "StudyDate": ""}
    scan = open_scan(
        save(dicom(GREY, Modality=modality, SpecificCharacterSet="ISO_IR 100", **header), tmp_path / "a")
    )
    assert list(map(scan.acquisition, ("operator", "station", "month"))) == ["Müller A, Roe", None, "2024-03"]
    assert "Roe" not in repr(scan)
