"""DICOM stills and cine loops, as they would look on a screen."""

from collections.abc import Iterator
from functools import partial
from itertools import accumulate, chain, count, repeat

import numpy as np
from pydicom import Dataset

from tfsono.data.readers.acquisition import read_acquisition
from tfsono.data.readers.dicom_display import Display
from tfsono.data.readers.dicom_file import DicomFile, reading_dicom
from tfsono.data.readers.dicom_regions import regions_of
from tfsono.data.readers.dicom_values import numbers, positive_pair
from tfsono.data.readers.pixels import with_square_pixels
from tfsono.data.readers.scan import Frame, Scan


def open_dicom(dicom: DicomFile) -> Scan:
    is_clip = dicom.is_video or max(dicom.frame_count, dicom.declared_count or 1) > 1
    return Scan(
        dicom.file,
        "clip" if is_clip else "still",
        partial(_frames, dicom),
        dicom.modality,
        dicom.digest("StudyInstanceUID"),
        acquisition=partial(read_acquisition, dicom.file),
    )


def _frames(dicom: DicomFile) -> Iterator[Frame]:
    header, file = dicom.header, dicom.file
    with reading_dicom(file):
        times_s = _times_s(header)
        pixel_height, pixel_width = positive_pair(numbers(header.get("PixelAspectRatio"))) or (1, 1)
    for index, (pixels, time_s) in enumerate(_video_pictures(dicom) if dicom.is_video else _pictures(dicom)):
        with reading_dicom(file):
            if pixels.shape[1] == header.Columns:  # else a video stream has stated its own pixels' shape
                pixels = with_square_pixels(file, pixels, pixel_width / pixel_height)
            is_as_declared = len(pixels) == header.Rows
            regions = regions_of(header, index, pixels.shape[1]) if is_as_declared else ((), ())
        stated_s = next(times_s)
        yield Frame(
            np.ascontiguousarray(pixels), file, index, time_s if stated_s is None else stated_s, *regions
        )


def _pictures(dicom: DicomFile) -> Iterator[tuple[np.ndarray, float | None]]:
    with reading_dicom(dicom.file):
        display = Display(dicom)
    for index, (stored, colour_space) in enumerate(dicom.stored_frames()):
        with reading_dicom(dicom.file):
            pixels = display.grey(stored, colour_space, index)
        yield pixels, None


def _video_pictures(dicom: DicomFile) -> Iterator[tuple[np.ndarray, float | None]]:
    from tfsono.data.readers.video import embedded_frames

    held = 0
    for frame in embedded_frames(dicom.file, dicom.video_bytes()):
        held += 1
        yield frame.pixels, frame.time_s
    dicom.check_frame_count(held)


def _times_s(header: Dataset) -> Iterator[float | None]:
    if steps_ms := numbers(header.get("FrameTimeVector")):
        return chain(accumulate(step / 1000 for step in steps_ms), repeat(None))
    if (step_ms := numbers(header.get("FrameTime"))) and step_ms[0] > 0:
        return (index * step_ms[0] / 1000 for index in count())
    rate_hz = numbers(header.get("CineRate")) or numbers(header.get("RecommendedDisplayFrameRate"))
    return (index / rate_hz[0] for index in count()) if rate_hz and rate_hz[0] > 0 else repeat(None)
