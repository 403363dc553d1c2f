import logging
import warnings

import imagecodecs
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import Dataset, uid
from pydicom.data import get_testdata_file
from pydicom.pixels import apply_color_lut, convert_color_space

from tests.scans.fakes import marked
from tests.scans.writers import (
    ENCODERS,
    SECRETS,
    compress,
    dicom,
    encapsulate,
    item,
    pillow_bytes,
    save,
    save_clip,
)
from tfsono import InputError
from tfsono.data.readers import Failure, image_size, open_scan, open_scans, read_image
from tfsono.data.readers.faults import ReaderFault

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
    unknown = save(dicom(GREY), tmp_path / "b")
    unknown.write_bytes(unknown.read_bytes().replace(b"1.2.840.10008.1.2.1\0", b"1.2.840.99999.1.2.1\0"))
    with pytest.raises(InputError, match="cannot decode its transfer syntax"):
        read_image(unknown)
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
            assert not isinstance(error, ReaderFault)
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


def test_deflated_files(tmp_path, monkeypatch):
    assert np.array_equal(
        read_image(sample("image_dfl.dcm")), pydicom.dcmread(sample("image_dfl.dcm")).pixel_array
    )
    dataset = dicom(CLIP, frames=3)
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    path = save(dataset, tmp_path / "a")
    assert np.array_equal(frames_of(path), CLIP)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="declares 3 frames and holds 2"):
        frames_of(path)
    monkeypatch.setattr("tfsono.data.readers.dicom_file.MAX_INFLATED_BYTES", 1000)
    with pytest.raises(InputError, match="too large"):
        frames_of(path)


def test_a_misstated_colour_space_is_mended(tmp_path):
    grey = np.dstack([GREY] * 3)
    whole = pillow_bytes(grey, "JPEG", quality=98, subsampling=0)
    subsampled = pillow_bytes(RGB, "JPEG", quality=98, subsampling=1)
    without_jfif = [jpeg[:2] + jpeg[20:] for jpeg in (subsampled, whole)]
    kept_rgb = pillow_bytes(RGB, "JPEG", quality=98, keep_rgb=True)
    for dataset, expected in [
        (encapsulate(dicom(RGB, "RGB"), without_jfif[:1], uid.JPEGBaseline8Bit), RGB @ LUMA),
        (encapsulate(dicom(grey, "RGB"), without_jfif[1:], uid.JPEGBaseline8Bit), GREY),
        (encapsulate(dicom(RGB, "YBR_FULL"), [kept_rgb], uid.JPEGBaseline8Bit), RGB @ LUMA),
        (dicom(convert_color_space(grey, "RGB", "YBR_FULL"), "RGB"), GREY),
    ]:
        np.testing.assert_allclose(read_image(save(dataset, tmp_path / "a")), expected, atol=3)


def test_jpeg_ls_stored_plane_by_plane(tmp_path):
    scans = [bytes(imagecodecs.jpegls_encode(RGB[..., channel].copy())) for channel in range(3)]
    size = np.array(GREY.shape, ">u2").tobytes()
    stream = b"\xff\xd8\xff\xf7\0\x11\x08" + size + b"\3\1\x11\0\2\x11\0\3\x11\0"
    for component, scan in enumerate(scans, 1):
        stream += b"\xff\xda\0\x08\1" + bytes([component]) + scan[scan.index(b"\xff\xda") + 6 : -2]
    dataset = encapsulate(dicom(RGB, "RGB"), [stream + b"\xff\xd9"], uid.JPEGLSLossless)
    np.testing.assert_allclose(read_image(save(dataset, tmp_path / "a")), RGB @ LUMA, atol=1)


@pytest.mark.parametrize(
    ("name", "codec", "syntax"),
    [
        ("a.mp4", "libx264", uid.MPEG4HP41),
        ("a.ts", "libx264", uid.MPEG4HP41),
        ("a.h264", "libx264", uid.MPEG4HP41),
        ("a.mpg", "mpeg2video", uid.MPEG2MPML),
        ("a.m2v", "mpeg2video", uid.MPEG2MPML),
    ],
)
def test_video_inside_dicom_is_a_clip(tmp_path, name, codec, syntax):
    video = save_clip(tmp_path / name, CLIP, codec).read_bytes()
    dataset = dicom(np.stack([RGB] * 3), "YBR_PARTIAL_420", frames=3, FrameTime=50, PixelSpacing=[1, 2])
    path = save(encapsulate(dataset, [video], syntax, fragments_per_frame=2), tmp_path / "a.dcm")
    frames = list(open_scan(path).frames())
    np.testing.assert_allclose([frame.pixels[50, 80] for frame in frames], [100, 150, 200], atol=3)
    assert [(frame.time_s, frame.spacing_mm_at(9, 9)) for frame in frames] == [
        (t, (1, 2)) for t in (0, 0.05, 0.1)
    ]
    dataset.NumberOfFrames = 9
    with pytest.raises(InputError, match="declares 9 frames and holds 3"):
        frames_of(save(dataset, path))


def test_enhanced_files_keep_scale_and_window_in_functional_groups(tmp_path):
    shared = item(FrameVOILUTSequence=[item(WindowCenter=100.5, WindowWidth=201)])
    own = [item(PixelMeasuresSequence=[item(PixelSpacing=[mm, mm])]) for mm in (0.3, 0.3, 0.2)]
    dataset = dicom(
        CLIP, frames=3, SharedFunctionalGroupsSequence=[shared], PerFrameFunctionalGroupsSequence=own
    )
    frames = list(open_scan(save(dataset, tmp_path / "a")).frames())
    assert [frame.spacing_mm_at(9, 9) for frame in frames] == [(0.3, 0.3), (0.3, 0.3), (0.2, 0.2)]
    assert [frame.pixels[50, 80] for frame in frames[1:]] == [191, 255]


def test_pixels_that_are_not_square_are_resampled_with_their_regions(tmp_path):
    regions = [region((40, 0, 159, 99), 0.01)]  # its pixels are twice as high as wide
    dataset = dicom(GREY, PixelAspectRatio=[2, 1], SequenceOfUltrasoundRegions=regions)
    frame = next(open_scan(save(dataset, tmp_path / "a")).frames())
    assert frame.pixels.shape == (100, 80) and (frame.pixels[30:70, 32:48] == 200).all()
    assert frame.tissue_regions == (((20, 0, 80, 100), (0.2, 0.2)),)


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_8_bit_windows_equal_pydicoms(tmp_path, function):
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16)
    dataset = dicom(ramp, WindowCenter=[90, 10], WindowWidth=[60, 10], VOILUTFunction=function)
    expected = pydicom.pixels.apply_windowing(ramp, dataset)
    np.testing.assert_allclose(read_image(save(dataset, tmp_path / "a")), expected, atol=0.51)


@pytest.mark.parametrize(("bits", "vr"), [(8, "US"), (12, "OW"), (16, "OW")])
def test_a_voi_lut_follows_the_rescale_and_overrides_the_window(tmp_path, bits, vr):
    entries = np.rint(np.linspace(2**bits - 1, 0, 1021)).astype("<u2")
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [1021, 100, bits])
    table.add_new("LUTData", vr, entries.tolist() if vr == "US" else entries.tobytes())
    header = {"RescaleSlope": 4, "RescaleIntercept": 100, "WindowCenter": 5, "WindowWidth": 9}
    dataset = dicom(GREY.astype(np.uint16), VOILUTSequence=[table], **header)
    assert np.array_equal(read_image(save(dataset, tmp_path / "a")), 255 - GREY)


@pytest.mark.parametrize("dtype", [np.uint16, np.int16])
def test_a_deep_clip_has_one_grey_scale(tmp_path, dtype):
    clip = np.full((2, 4, 4), 500, dtype)
    clip[:, 0, 0], clip[1, 1, 1] = (1023, 1024), 0
    first, second = frames_of(save(dicom(clip, frames=2), tmp_path / "a"))[:, 3, 3]
    assert first == second == (31 if dtype == np.uint16 else 125)


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [
        ("u4", 0, 4095),
        ("u4", 0, 4e9),
        ("i4", -1e6, 1e6),
        ("f4", 0, 1),
        ("f4", 0, 2.5),
        ("f4", -60, 0),
        ("f8", 0, 1e-4),
    ],
)
def test_float_and_32_bit_pixels(tmp_path, dtype, black, white):
    ramp = np.arange(256).reshape(16, 16)
    stored = (black + ramp * ((white - black) / 255)).astype(dtype)
    np.testing.assert_allclose(read_image(save(dicom(stored), tmp_path / "a")), ramp, atol=1)
