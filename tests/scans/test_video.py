import struct

import numpy as np
import pytest

from tests.scans.fakes import marked
from tests.scans.writers import save_clip
from tfsono import InputError
from tfsono.data.readers import open_scan

LEVELS = list(range(0, 256, 5))
FORMS = [
    ("a.mp4", "libx264"),
    ("a.avi", "mjpeg"),
    ("a.avi", "mpeg4"),
    ("a.avi", "libx264"),
]


@pytest.mark.parametrize(("name", "codec"), FORMS)
def test_frame_i_is_frame_i_at_its_own_grey_level(tmp_path, name, codec):
    path = save_clip(tmp_path / name, [marked(level) for level in LEVELS], codec).rename(tmp_path / "超声 %d")
    frames = list(open_scan(path).frames())
    np.testing.assert_allclose([frame.pixels[40:60, 70:90].mean() for frame in frames], LEVELS, atol=2)
    assert [frame.index for frame in frames] == list(range(len(LEVELS)))
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(len(LEVELS)) / 25)


@pytest.mark.parametrize(("name", "codec"), FORMS)
@pytest.mark.parametrize("share", [0.01, 0.7])
def test_truncated_clip(tmp_path, name, codec, share):
    noise = np.random.default_rng(0).integers(0, 256, (30, 32, 32), np.uint8)
    path = save_clip(tmp_path / name, noise, codec, movflags="faststart")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"{name}: (truncated|damaged)"):
        list(open_scan(path).frames())


def set_display_matrix(path, a, b, c, d):
    """An MP4 shows the stored point (x, y) at (a x + c y, b x + d y)."""
    data = bytearray(path.read_bytes())
    struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, a << 16, b << 16, 0, c << 16, d << 16)
    path.write_bytes(data)
    return path


def test_a_phones_rotation_is_applied(tmp_path):
    upright = marked(255)[:, :110]
    stored = np.rot90(upright, -1)  # needs a quarter turn anticlockwise
    (frame,) = open_scan(set_display_matrix(save_clip(tmp_path / "a.mp4", [stored]), 0, -1, 1, 0)).frames()
    np.testing.assert_allclose(frame.pixels, upright, atol=12)


def test_a_title_need_not_be_utf_8(tmp_path):
    path = save_clip(tmp_path / "a.avi", [marked(255)], "mjpeg")
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"\xe9\xe8\xff\xe0"))
    assert len(list(open_scan(path).frames())) == 1
