"""Copies of audited scans with the region blacked out."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from PIL import Image

from tfsono.assess.audit_record import ScanLog
from tfsono.data.readers import Frame
from tfsono.errors import InputError
from tfsono.files import atomic_path

_MARGIN_FRAMES = 6  # a sighting also covers the frames around it, across any gap within an episode
_TICK_S = Fraction(1, 90_000)
_DEFAULT_RATE = 25  # for a clip that gives no times


def redacted_name(file: str, kind: str) -> str:
    return f"{Path(file).name}.redacted{'.png' if kind == 'still' else '.mp4'}"


def write_redacted(log: ScanLog, path: Path, overwrite: bool = False) -> None:
    """Every sighting is covered, in an episode or not. The copy is grey, with no sound and no metadata."""
    frames = _covered(log)
    with atomic_path(path, overwrite) as draft:
        if log.scan.kind == "still":
            Image.fromarray(next(frames).pixels).save(draft)
        else:
            _write_clip(frames, draft)


def _covered(log: ScanLog) -> Iterator[Frame]:
    for frame in log.scan.frames():
        if frame.index >= len(log.times_s):
            raise InputError(f"{frame.file}: was not audited to its end, so no redacted copy is written")
        pixels = frame.pixels.copy()
        for index in range(frame.index - _MARGIN_FRAMES, frame.index + _MARGIN_FRAMES + 1):
            if index in log.covers:
                x0, y0, x1, y1 = np.rint(log.covers[index]).clip(0).astype(int)
                pixels[y0:y1, x0:x1] = 0
        yield Frame(pixels, frame.file, frame.index, frame.time_s)


def _write_clip(frames: Iterator[Frame], path: Path) -> None:
    first = next(frames)
    height, width = first.pixels.shape
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "libx264", _DEFAULT_RATE, {"crf": "16", "preset": "veryfast", "bf": "0"}
        )
        stream.height, stream.width = height, width
        stream.pix_fmt = "yuv444p" if height % 2 or width % 2 else "yuv420p"  # the usual one needs even sides
        stream.time_base = stream.codec_context.time_base = _TICK_S
        tick = -1
        for frame in chain([first], frames):
            picture = av.VideoFrame.from_ndarray(np.dstack([frame.pixels] * 3), "rgb24")
            time_s = frame.index / _DEFAULT_RATE if frame.time_s is None else frame.time_s
            picture.pts = tick = max(tick + 1, round(time_s / _TICK_S))
            picture.time_base = _TICK_S
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
