"""One mask that is saved as a picture."""

import os

import numpy as np

from tfsono.data.labels.mask_values import MaskValue, parse_mask_value, select_structure
from tfsono.data.readers import read_image
from tfsono.data.readers.formats import format_of, leading_bytes
from tfsono.data.readers.images import mask_levels
from tfsono.files import PathLike


def read_mask(path: PathLike, mask_value: MaskValue = None) -> np.ndarray:
    """A mask file as bool (height, width). One with several structures needs `mask_value` to choose."""
    return read_mask_and_values(path, mask_value)[0]


def read_mask_and_values(path: PathLike, mask_value: MaskValue) -> tuple[np.ndarray, set[int]]:
    """As `read_mask`, with the value of each structure in the file."""
    start = leading_bytes(os.fspath(path))
    levels = mask_levels(os.fspath(path)) if format_of(start) == "image" else read_image(path)
    return select_structure(levels, parse_mask_value(mask_value), is_lossy=start.startswith(b"\xff\xd8"))
