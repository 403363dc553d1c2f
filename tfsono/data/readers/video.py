"""Video clips, decoded in order and never by seeking."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
import numpy as np

from tfsono.data.readers.faults import reading
from tfsono.data.readers.formats import format_of
from tfsono.data.readers.pixels import MAX_PIXELS, GreyScale, check_frame_size, with_square_pixels
from tfsono.data.readers.scan import Frame, Scan
from tfsono.errors import InputError

# Before version 19, PyAV refuses a clip whose title is not UTF-8 unless it is told otherwise.
_LENIENT_METADATA: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)
# What DICOM allows beside MP4, by first bytes: transport and programme streams, and bare MPEG-2.
_MPEG_STARTS = {b"\x47": "mpegts", b"\0\0\1\xba": "mpeg", b"\0\0\1\xe0": "mpeg", b"\0\0\1\xb3": "mpegvideo"}
_HEVC_STARTS = (b"\x40\x01", b"\x46\x01")  # a video parameter set, or an access unit delimiter


class _Picture(NamedTuple):
    """A decoded picture, and how a player would show it."""

    stored: np.ndarray
    time_s: float | None
    pixel_aspect: float
    display_matrix: np.ndarray


def open_video(file: str, container_format: str) -> Scan:
    def open_file() -> BinaryIO:
        return Path(file).open("rb")

    return Scan(file, "clip", partial(_frames, file, open_file, container_format))


def embedded_frames(file: str, video: bytes) -> Iterator[Frame]:
    """The frames of the video that a DICOM file holds."""
    bare_stream = "hevc" if video[:8].lstrip(b"\0")[1:].startswith(_HEVC_STARTS) else "h264"
    named = (name for start, name in _MPEG_STARTS.items() if video.startswith(start))
    container_format = "mov" if format_of(video[:16]) == "mov" else next(named, bare_stream)
    return _frames(file, partial(io.BytesIO, video), container_format)


def _frames(file: str, open_source: Callable[[], BinaryIO], container_format: str) -> Iterator[Frame]:
    pictures = partial(_pictures, file, open_source, container_format)
    to_grey = GreyScale(lambda: (picture.stored for picture in pictures()))
    for index, picture in enumerate(pictures()):
        pixels = with_square_pixels(file, to_grey(picture.stored), picture.pixel_aspect)
        yield Frame(
            np.ascontiguousarray(_upright(pixels, picture.display_matrix)), file, index, picture.time_s
        )


def _pictures(file: str, open_source: Callable[[], BinaryIO], container_format: str) -> Iterator[_Picture]:
    limits = {"max_pixels": str(MAX_PIXELS)}
    # Given options, PyAV 14 crashes on a format that announces no streams in its header.
    probing_limits = limits if container_format in ("mov", "avi") else {}
    # With an open file and a fixed format, FFmpeg takes no name for a URL and no file for a playlist.
    with (
        reading(file, "video", ("av",), (av.FFmpegError,)),
        open_source() as source,
        av.open(source, "r", container_format, options=probing_limits, **_LENIENT_METADATA) as container,
    ):
        if not container.streams.video:
            raise InputError(f"{file}: truncated, or holds no video")
        stream = container.streams.video[0]
        decoder = stream.codec_context
        if decoder is None:
            raise InputError(f"{file}: PyAV has no decoder for its codec; convert it to H.264")
        check_frame_size(file, decoder.height, decoder.width)
        decoder.options = limits
        # Decoding on threads loses errors, and the model has a better use for the cores.
        decoder.thread_count = 1
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
        index = packets = end_ticks = 0
        for packet in container.demux(stream):
            if packet.size and not packet.is_corrupt:
                packets += 1
                end_ticks = max(end_ticks, (packet.pts or packet.dts or 0) + (packet.duration or 0))
            for picture in [] if packet.is_corrupt else packet.decode():
                if picture.is_corrupt:
                    raise InputError(f"{file}: damaged video at frame {index}")
                if index == 0:
                    start_s, display_matrix = picture.time or 0, _display_matrix(picture)
                time_s = None if picture.time is None else picture.time - start_s
                if container_format == "avi" and decoder.has_b_frames and stream.average_rate:
                    time_s = index / float(stream.average_rate)  # AVI stamps frames in decoding order
                # Like a 16-bit PNG, 16-bit grey video often holds fewer bits, and does not say so.
                stored = picture.to_ndarray(format="gray16le" if "gray16" in picture.format.name else "gray")
                yield _Picture(stored, time_s, pixel_aspect, display_matrix)
                index += 1
        # Trimmed clips and dropped frames also leave fewer packets than declared, but do not end early.
        declared_ticks = stream.frames if container_format == "avi" else stream.duration or 0
        if index == 0 or (packets < stream.frames and end_ticks < declared_ticks):
            raise InputError(f"{file}: truncated video; it ends after {index} of {stream.frames} frames")


def _display_matrix(picture: av.VideoFrame) -> np.ndarray:
    """The 2x2 matrix that takes a stored (x, y) to the screen. PyAV's `rotation` cannot show mirroring."""
    matrix = picture.side_data.get("DISPLAYMATRIX")
    return np.eye(2) if matrix is None else np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2]


def _upright(pixels: np.ndarray, display_matrix: np.ndarray) -> np.ndarray:
    """Turn and mirror by the nearest quarter turn."""
    (x_to_x, x_to_y), (y_to_x, y_to_y) = display_matrix.tolist()
    is_transposed = abs(x_to_y) > abs(x_to_x)
    down, across = (x_to_y, y_to_x) if is_transposed else (y_to_y, x_to_x)
    return (pixels.T if is_transposed else pixels)[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]
