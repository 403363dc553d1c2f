"""DICOM stills and cine loops, as they would look on a screen."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, chain, count, repeat

import numpy as np
from pydicom import Dataset
from pydicom.pixels import apply_color_lut, apply_modality_lut

from tfsono.data.readers.acquisition import read_acquisition
from tfsono.data.readers.dicom_file import DicomFile, reading_dicom
from tfsono.data.readers.pixels import to_8_bits, to_grey
from tfsono.data.readers.scan import Frame, Region, Scan

SPATIAL_2D = 1  # Region Spatial Format; the others are traces over time
PICTURE_TYPES = (None, 0, 1, 2)  # Region Data Type: not stated, tissue, or colour flow over tissue
CENTIMETRES = 3  # Physical Units


def open_dicom(dicom: DicomFile) -> Scan:
    is_clip = max(dicom.frame_count, dicom.declared_count or 1) > 1
    frames = partial(_frames, dicom)
    return Scan(
        dicom.file,
        "clip" if is_clip else "still",
        frames,
        dicom.modality,
        dicom.digest("StudyInstanceUID"),
        acquisition=partial(read_acquisition, dicom.file),
    )


def _frames(dicom: DicomFile) -> Iterator[Frame]:
    header = dicom.header
    with reading_dicom(dicom.file):
        regions, times_s = _regions(header), _times_s(header)
        tissue_regions = _outermost(regions) if "SequenceOfUltrasoundRegions" in header else ()
        palette = _grey_palette(header) if header.PhotometricInterpretation == "PALETTE COLOR" else None
    for index, (stored, colour_space) in enumerate(dicom.stored_frames()):
        with reading_dicom(dicom.file):
            pixels = _displayed(stored, colour_space, header) if palette is None else palette[stored]
        yield Frame(np.ascontiguousarray(pixels), dicom.file, index, next(times_s), regions, tissue_regions)


def _displayed(stored: np.ndarray, colour_space: str, header: Dataset) -> np.ndarray:
    white = 2**header.BitsStored - 1
    if colour_space.startswith("YBR"):
        return to_8_bits(stored[..., 0], white)  # Y is the luma that we want
    if stored.ndim == 3:
        return to_grey(stored, white)
    widths = numbers(header.get("WindowWidth"))
    centres = numbers(header.get("WindowCenter"))
    # Eight bits are what the scanner displayed; only deeper data needs its window.
    if header.BitsStored > 8 and centres and widths and widths[0] > 1:
        grey = to_8_bits(apply_modality_lut(stored, header) - (centres[0] - widths[0] / 2), widths[0] - 1)
    elif header.PixelRepresentation == 1:
        grey = to_8_bits(
            stored.astype(np.float32) - stored.min(), float(stored.max()) - float(stored.min()) or 1
        )
    else:
        # Sixteen stored bits often means only that the writer did not know.
        grey = to_8_bits(stored, None if header.BitsStored == 16 else white)
    return 255 - grey if colour_space == "MONOCHROME1" else grey


def _grey_palette(header: Dataset) -> np.ndarray:
    """The grey level of every possible index."""
    indices = np.arange(
        2 ** min(header.BitsAllocated, 16), dtype=np.uint8 if header.BitsAllocated == 8 else np.uint16
    )
    colours = apply_color_lut(indices[np.newaxis], header)[..., :3]
    # Some scanners put 8-bit colours in 16-bit entries.
    return to_grey(colours, 255 if colours.max() <= 255 else 65535)[0]


def _regions(header: Dataset) -> tuple[Region, ...]:
    if "SequenceOfUltrasoundRegions" not in header:
        spacing_mm = positive_pair(numbers(header.get("PixelSpacing")))
        return (Region((0, 0, header.Columns, header.Rows), spacing_mm),) if spacing_mm else ()
    regions = []
    for item in header.SequenceOfUltrasoundRegions:
        x0, y0, x1, y1 = (item.get(f"RegionLocation{edge}") for edge in ("MinX0", "MinY0", "MaxX1", "MaxY1"))
        if item.get("RegionSpatialFormat") != SPATIAL_2D or None in (x0, y0, x1, y1):
            continue
        if item.get("RegionDataType") not in PICTURE_TYPES or x1 <= x0 or y1 <= y0:
            continue
        if x1 > header.Columns or y1 > header.Rows:
            return ()  # the picture was shrunk or cropped after the regions were written
        units = {item.get("PhysicalUnitsYDirection"), item.get("PhysicalUnitsXDirection")}
        deltas_mm = [10.0 * abs(item.get(f"PhysicalDelta{axis}") or 0) for axis in "YX"]
        regions.append(
            Region(
                (x0, y0, min(x1 + 1, header.Columns), min(y1 + 1, header.Rows)),
                positive_pair(deltas_mm) if units == {CENTIMETRES} else None,
            )
        )
    return tuple(regions)


def _outermost(regions: tuple[Region, ...]) -> tuple[Region, ...]:
    """Leave out each region whose centre lies in a larger one, such as a colour box."""
    kept: list[Region] = []
    for region in sorted(regions, key=lambda one: (one.box[0] - one.box[2]) * (one.box[3] - one.box[1])):
        x0, y0, x1, y1 = region.box
        if not any(larger.holds((x0 + x1) / 2, (y0 + y1) / 2) for larger in kept):
            kept.append(region)
    return tuple(sorted(kept, key=lambda one: one.box))


def _times_s(header: Dataset) -> Iterator[float | None]:
    if steps_ms := numbers(header.get("FrameTimeVector")):
        return chain(accumulate(step / 1000 for step in steps_ms), repeat(None))
    if (step_ms := numbers(header.get("FrameTime"))) and step_ms[0] > 0:
        return (index * step_ms[0] / 1000 for index in count())
    rate_hz = numbers(header.get("CineRate")) or numbers(header.get("RecommendedDisplayFrameRate"))
    return (index / rate_hz[0] for index in count()) if rate_hz and rate_hz[0] > 0 else repeat(None)


def numbers(value: object) -> list[float]:
    """An element's values; none if it is absent, empty or not all finite numbers."""
    try:
        values = np.array(value, dtype=float, ndmin=1).tolist()
    except ValueError:
        return []
    return values if all(map(math.isfinite, values)) else []


def positive_pair(values: list[float]) -> tuple[float, float] | None:
    return (values[0], values[1]) if len(values) == 2 and all(0 < v < math.inf for v in values) else None
