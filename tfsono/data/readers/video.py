"""MP4, MOV and AVI clips, decoded in order and never by seeking."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np

from tfsono.data.readers.faults import reading
from tfsono.data.readers.pixels import MAX_PIXELS, check_frame_size
from tfsono.data.readers.scan import Frame, Scan
from tfsono.errors import InputError

# Before version 19, PyAV refuses a clip whose title is not UTF-8 unless it is told otherwise.
_LENIENT_METADATA: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)


def open_video(file: str, container_format: str) -> Scan:
    return Scan(file, "clip", partial(_frames, file, container_format))


def _frames(file: str, container_format: str) -> Iterator[Frame]:
    limits = {"max_pixels": str(MAX_PIXELS)}
    # With an open file and a fixed format, FFmpeg takes no name for a URL and no file for a playlist.
    with (
        reading(file, "video", ("av",), (av.FFmpegError,)),
        Path(file).open("rb") as source,
        av.open(source, "r", container_format, options=limits, **_LENIENT_METADATA) as container,
    ):
        if not container.streams.video:
            raise InputError(f"{file}: truncated, or holds no video")
        stream = container.streams.video[0]
        if stream.codec_context is None:
            raise InputError(f"{file}: PyAV has no decoder for its codec; convert it to H.264")
        check_frame_size(file, stream.codec_context.height, stream.codec_context.width)
        stream.codec_context.options = limits
        # Decoding on threads loses errors, and the model has a better use for the cores.
        stream.codec_context.thread_count = 1
        index = packets = end_ticks = 0
        start_s = None
        for packet in container.demux(stream):
            if packet.size and not packet.is_corrupt:
                packets += 1
                end_ticks = max(end_ticks, (packet.pts or packet.dts or 0) + (packet.duration or 0))
            for picture in [] if packet.is_corrupt else packet.decode():
                if picture.is_corrupt:
                    raise InputError(f"{file}: damaged video at frame {index}")
                start_s = picture.time if start_s is None else start_s
                time_s = None if picture.time is None else picture.time - start_s
                if container_format == "avi" and stream.codec_context.has_b_frames and stream.average_rate:
                    time_s = float(index / stream.average_rate)  # AVI stamps frames in decoding order
                pixels = np.rot90(picture.to_ndarray(format="gray"), round(picture.rotation / 90))
                yield Frame(np.ascontiguousarray(pixels), file, index, time_s)
                index += 1
        # Trimmed clips and dropped frames also leave fewer packets than declared, but do not end early.
        declared_ticks = stream.frames if container_format == "avi" else stream.duration or 0
        if index == 0 or (packets < stream.frames and end_ticks < declared_ticks):
            raise InputError(f"{file}: truncated video; it ends after {index} of {stream.frames} frames")
