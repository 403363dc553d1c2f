import struct

import av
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


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, -1, 1, 0), np.rot90),
        ((0, 1, -1, 0), lambda stored: np.rot90(stored, -1)),
        ((-1, 0, 0, -1), lambda stored: np.rot90(stored, 2)),
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), np.transpose),
        ((0, -1, -1, 0), lambda stored: np.rot90(stored, 2).T),
    ],
)
def test_turned_and_mirrored_clips_look_as_in_a_player(tmp_path, matrix, shown):
    stored = marked(255)[:80, :110]
    path = set_display_matrix(save_clip(tmp_path / "a.mp4", [stored] * 2), *matrix)
    np.testing.assert_allclose(
        [frame.pixels for frame in open_scan(path).frames()], [shown(stored)] * 2, atol=12
    )


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mpeg4")])
def test_an_anamorphic_clip_gets_square_pixels(tmp_path, name, codec):
    (frame,) = open_scan(save_clip(tmp_path / name, [marked(255)], codec, pixel_aspect="3/2")).frames()
    assert frame.pixels.shape == (100, 240)
    assert np.flatnonzero(frame.pixels[50] > 150)[[0, -1]].tolist() == [90, 149]


def test_16_bit_video_that_holds_10_bits_is_not_black(tmp_path):
    with av.open(str(tmp_path / "a.avi"), "w") as container:
        stream = container.add_stream("ffv1", rate=25)
        stream.height, stream.width, stream.pix_fmt = 16, 16, "gray16le"
        for level in (200, 1023):
            picture = av.VideoFrame.from_ndarray(np.full((16, 16), level, np.uint16), "gray16le")
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    assert [frame.pixels[0, 0] for frame in open_scan(tmp_path / "a.avi").frames()] == [50, 255]


def test_a_title_need_not_be_utf_8(tmp_path):
    path = save_clip(tmp_path / "a.avi", [marked(255)], "mjpeg")
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"\xe9\xe8\xff\xe0"))
    assert len(list(open_scan(path).frames())) == 1
