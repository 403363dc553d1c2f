"""Values from a DICOM header, which may be absent, empty or malformed."""

import math
from typing import Any

import numpy as np
from pydicom import Dataset


def numbers(value: object) -> list[float]:
    """An element's values; none if it is absent, empty or not all finite numbers."""
    try:
        values = np.array(value, dtype=float).ravel().tolist()
    except (ValueError, TypeError):
        return []
    return values if all(map(math.isfinite, values)) else []


def positive_pair(values: list[float]) -> tuple[float, float] | None:
    return (values[0], values[1]) if len(values) == 2 and all(0 < v < math.inf for v in values) else None


def frame_group(header: Dataset, frame: int, group: str) -> Dataset:
    """Where a frame's attributes of one kind are: in an enhanced file's functional group, or the header."""
    per_frame = header.get("PerFrameFunctionalGroupsSequence") or []
    own: list[Any] = [per_frame[frame]] if frame < len(per_frame) else []
    for groups in (*own, *(header.get("SharedFunctionalGroupsSequence") or [])):
        if groups.get(group):
            return groups.get(group)[0]
    return header


def pixel_spacing_mm(header: Dataset, frame: int) -> tuple[float, float] | None:
    return positive_pair(numbers(frame_group(header, frame, "PixelMeasuresSequence").get("PixelSpacing")))


def rescale(header: Dataset, frame: int) -> tuple[float, float]:
    """The slope and intercept from stored values to the modality's own."""
    group = frame_group(header, frame, "PixelValueTransformationSequence")
    return (numbers(group.get("RescaleSlope")) or [1])[0], (numbers(group.get("RescaleIntercept")) or [0])[0]
