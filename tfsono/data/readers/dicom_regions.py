"""Where the scans lie on a DICOM frame, and their scales."""

from pydicom import Dataset

from tfsono.data.readers.dicom_values import numbers, pixel_spacing_mm, positive_pair
from tfsono.data.readers.scan import Region

SPATIAL_2D = 1  # Region Spatial Format; the others are traces over time
PICTURE_TYPES = (None, 0, 1, 2)  # Region Data Type: not stated, tissue, or colour flow over tissue
CENTIMETRES = 3  # Physical Units


def regions_of(header: Dataset, frame: int, width: int) -> tuple[tuple[Region, ...], tuple[Region, ...]]:
    """A frame's `regions` and `tissue_regions`, once it has been resampled to `width` columns."""
    stretch = width / header.Columns
    if header.get("SequenceOfUltrasoundRegions"):
        regions = tuple(_stretched(region, stretch) for region in _ultrasound_regions(header))
        return regions, _outermost(regions)
    whole = Region((0, 0, header.Columns, header.Rows), pixel_spacing_mm(header, frame))
    return ((_stretched(whole, stretch),) if whole.spacing_mm else ()), ()


def _ultrasound_regions(header: Dataset) -> list[Region]:
    regions = []
    for item in header.SequenceOfUltrasoundRegions:
        x0, y0, x1, y1 = (item.get(f"RegionLocation{edge}") for edge in ("MinX0", "MinY0", "MaxX1", "MaxY1"))
        if item.get("RegionSpatialFormat") != SPATIAL_2D or item.get("RegionDataType") not in PICTURE_TYPES:
            continue
        if not all(isinstance(edge, int) for edge in (x0, y0, x1, y1)) or x1 <= x0 or y1 <= y0:
            continue
        if x1 > header.Columns or y1 > header.Rows:
            return []  # the picture was shrunk or cropped after the regions were written
        is_in_cm = all(item.get(f"PhysicalUnits{axis}Direction") == CENTIMETRES for axis in "YX")
        deltas_mm = [
            10 * abs(delta) for delta in numbers([item.get(f"PhysicalDelta{axis}") for axis in "YX"])
        ]
        box = (x0, y0, min(x1 + 1, header.Columns), min(y1 + 1, header.Rows))
        regions.append(Region(box, positive_pair(deltas_mm) if is_in_cm else None))
    return regions


def _stretched(region: Region, stretch: float) -> Region:
    (x0, y0, x1, y1), spacing_mm = region
    box = (round(x0 * stretch), y0, round(x1 * stretch), y1)
    return Region(box, (spacing_mm[0], spacing_mm[1] / stretch) if spacing_mm else None)


def _outermost(regions: tuple[Region, ...]) -> tuple[Region, ...]:
    """Leave out each region whose centre lies in a larger one, such as a colour box."""
    kept: list[Region] = []
    for region in sorted(regions, key=lambda one: -(one.box[2] - one.box[0]) * (one.box[3] - one.box[1])):
        x0, y0, x1, y1 = region.box
        if not any(larger.holds((x0 + x1) / 2, (y0 + y1) / 2) for larger in kept):
            kept.append(region)
    return tuple(sorted(kept, key=lambda one: one.box))
