import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.scans.writers import pillow_bytes, save_image
from tfsono import InputError
from tfsono.data.readers import image_size, open_scan, read_image

RAMP = np.tile(np.arange(256, dtype=np.uint8), (6, 1))
PICTURE = np.random.default_rng(0).integers(0, 256, (12, 20), np.uint8)


@pytest.mark.parametrize("image_format", ["PNG", "BMP", "TIFF"])
@pytest.mark.parametrize("name", ["scan.JPG", "échographie 超声.dcm", "IM0001"])
def test_content_decides_the_format(tmp_path, image_format, name):
    assert np.array_equal(read_image(save_image(tmp_path / name, PICTURE, image_format)), PICTURE)


@pytest.mark.parametrize("image_format", ["PNG", "TIFF"])
@pytest.mark.parametrize("white", [255, 1023, 4095, 65535])
def test_deep_ramps_keep_their_levels(tmp_path, image_format, white):
    deep = np.rint(RAMP * (white / 255)).astype(np.uint16)
    assert np.array_equal(read_image(save_image(tmp_path / "a", deep, image_format)), RAMP)


def test_colour_is_601_luma_laid_over_black(tmp_path):
    colours = np.uint8(
        [[[255, 0, 0, 255], [0, 255, 0, 255], [0, 0, 255, 255], [200] * 3 + [128], [255] * 3 + [0]]]
    )
    assert read_image(save_image(tmp_path / "a.png", colours)).tolist() == [[76, 150, 29, 100, 0]]


# From the EXIF standard's table: what turns the upright picture into the stored one.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: np.transpose,
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).T,
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize("image_format", ["PNG", "JPEG", "TIFF"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation(tmp_path, image_format, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    options = {"quality": 100} if image_format == "JPEG" else {}
    path = save_image(tmp_path / "a", STORED[orientation](PICTURE), image_format, exif=exif, **options)
    assert image_size(path) == PICTURE.shape
    np.testing.assert_allclose(read_image(path), PICTURE, atol=2)


def test_tiff_pages_are_a_clip_and_no_still(tmp_path):
    path = save_image(tmp_path / "a", PICTURE, "TIFF", save_all=True, append_images=[Image.fromarray(RAMP)])
    assert [frame.pixels.shape for frame in open_scan(path).frames()] == [PICTURE.shape, RAMP.shape]
    with pytest.raises(InputError, match="several frames"):
        read_image(path)


@pytest.mark.parametrize("image_format", ["PNG", "JPEG", "BMP", "TIFF"])
def test_truncated_image(tmp_path, image_format):
    whole = pillow_bytes(np.tile(PICTURE, (9, 9)), image_format)
    (tmp_path / "cut").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match="cut: truncated"):
        read_image(tmp_path / "cut")


@pytest.mark.parametrize("side", [9000, 60000])
def test_oversized_image_is_refused_by_its_header(tmp_path, side):
    png = pillow_bytes(PICTURE, "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    (tmp_path / "big").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    with pytest.raises(InputError, match="big: too large; the limit is 64 megapixels"):
        read_image(tmp_path / "big")


def test_reading_a_png_loads_no_heavy_library(tmp_path):
    path = save_image(tmp_path / "a.png", PICTURE)
    script = f"import sys, tfsono.data.readers as r; r.read_image({str(path)!r}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"tensorflow", "pydicom", "av", "nibabel"} & set(loaded.split())


def test_deep_pages_and_arrays_share_one_grey_scale(tmp_path):
    pages = np.full((2, 5, 5), 500, np.uint16)
    pages[:, 0, 0] = 1023, 1024
    path = save_image(
        tmp_path / "a", pages[0], "TIFF", save_all=True, append_images=[Image.fromarray(pages[1])]
    )
    for source in (path, pages):
        assert [frame.pixels[3, 3] for frame in open_scan(source).frames()] == [31, 31]


def test_12_bit_data_in_16_bit_colour(tmp_path):
    deep = np.dstack([np.rint(RAMP * (4095 / 255)).astype(np.uint16)] * 3)
    (tmp_path / "a").write_bytes(imagecodecs.png_encode(deep))
    tifffile.imwrite(tmp_path / "b", deep[::-1], extratags=[(274, "H", 1, 4)])
    tifffile.imwrite(tmp_path / "c", np.moveaxis(deep, 2, 0), photometric="rgb", planarconfig="separate")
    for name in "abc":
        assert np.array_equal(read_image(tmp_path / name), RAMP)


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [("f4", 0, 1.02), ("f4", -1, 1), ("f4", 0, 1e-3), ("u4", 0, 4e9), ("i2", -900, 900)],
)
def test_float_signed_and_32_bit_tiffs(tmp_path, dtype, black, white):
    tifffile.imwrite(tmp_path / "a", (black + RAMP * ((white - black) / 255)).astype(dtype))
    np.testing.assert_allclose(read_image(tmp_path / "a"), RAMP.astype(int), atol=1)


def test_a_sound_tiff_that_cannot_be_read_is_not_called_damaged(tmp_path):
    tifffile.imwrite(tmp_path / "a", np.dstack([RAMP] * 3).astype(np.float32), photometric="rgb")
    with pytest.raises(InputError, match="cannot read this kind of 32-bit TIFF"):
        read_image(tmp_path / "a")
