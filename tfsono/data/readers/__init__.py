"""One reader for every kind of scan file."""

from tfsono.data.readers.scan import Failure, Frame, Region, Scan
from tfsono.data.readers.sources import (
    Input,
    Source,
    image_size,
    is_one_source,
    list_inputs,
    open_inputs,
    open_scan,
    open_scans,
    read_image,
    read_volume,
)
from tfsono.data.readers.volume import Volume

__all__ = [
    "Failure",
    "Frame",
    "Input",
    "Region",
    "Scan",
    "Source",
    "Volume",
    "image_size",
    "is_one_source",
    "list_inputs",
    "open_inputs",
    "open_scan",
    "open_scans",
    "read_image",
    "read_volume",
]
