"""Copies of audited scans that show the scan alone, with the region blacked out."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np
from PIL import Image

from tfsono.assess.audit_record import ScanLog
from tfsono.assess.view import View
from tfsono.data.lettering import find_lettering
from tfsono.data.readers import Frame
from tfsono.errors import InputError
from tfsono.files import atomic_path
from tfsono.report.covers import covers_of

_LETTERING_SAMPLES, _LASTING_SHARE = 20, 0.25
_TICK_S = Fraction(1, 90_000)
_DEFAULT_RATE = 25  # for a clip that gives no times


def redacted_name(file: str, kind: str) -> str:
    return f"{Path(file).name}.redacted{'.png' if kind == 'still' else '.mp4'}"


def write_redacted(log: ScanLog, path: Path, overwrite: bool = False) -> None:
    """The copy is grey, with no sound and no metadata."""
    frames = redacted_frames(log)
    with atomic_path(path, overwrite) as draft:
        if log.scan.kind == "still":
            Image.fromarray(next(frames).pixels).save(draft)
        else:
            _write_clip(frames, draft)


def redacted_frames(log: ScanLog) -> Iterator[Frame]:
    """Each frame, black but for its scans; and black over their lettering and over every sighting."""
    covers = covers_of(_audited_frames(log), log.sightings) if log.sightings else {}
    lettering = _lasting_lettering(log)
    for frame in _audited_frames(log):
        pixels = np.maximum.reduce([view.isolated() for view in View.all_in(log.scan, frame)])
        if lettering.shape == pixels.shape:
            pixels[lettering] = 0
        for box in covers.get(frame.index, ()):
            x0, y0, x1, y1 = np.rint(box).clip(0).astype(int)
            pixels[y0:y1, x0:x1] = 0
        yield Frame(pixels, frame.file, frame.index, frame.time_s)


def _lasting_lettering(log: ScanLog) -> np.ndarray:
    """Where a clip often has lettering. Faint text that one frame hides poorly is hidden by the others."""
    step = max(1, len(log.times_s) // _LETTERING_SAMPLES)
    masks = [find_lettering(frame.pixels) for frame in islice(_audited_frames(log), 0, None, step)]
    return np.mean([mask for mask in masks if mask.shape == masks[0].shape], axis=0) >= _LASTING_SHARE


def _audited_frames(log: ScanLog) -> Iterator[Frame]:
    for frame in log.scan.frames():
        if frame.index >= len(log.times_s):
            raise InputError(f"{frame.file}: was not audited to its end, so no redacted copy is written")
        yield frame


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
