"""A hash of training data, so that a checkpoint is resumed only on the data that it was made from."""

import dataclasses
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfsono.data.labels.folders import IMAGE_SUFFIXES, files_under

_DATA_SUFFIXES = (*IMAGE_SUFFIXES, ".csv", ".json", ".txt", ".xml", ".yaml", ".yml")


def fingerprint(value: Any) -> str:
    """Of paths, labelled records, arrays and plain values, nested in any way."""
    digest = hashlib.sha256()
    for part in _parts(value):
        digest.update(part + b"\0")
    return digest.hexdigest()


def _parts(value: Any) -> Iterator[bytes]:
    if dataclasses.is_dataclass(value):
        value = list(vars(value).values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _parts(item)
    elif isinstance(value, np.ndarray):
        yield value.tobytes()
    elif isinstance(value, Path):
        # Sizes and times stand for contents: reading every scan would take longer than some recipes do.
        for file in files_under(value, _DATA_SUFFIXES) if value.is_dir() else [value]:
            stamp = (file.stat().st_size, file.stat().st_mtime_ns) if file.exists() else None
            yield repr((file.resolve(), stamp)).encode()
    else:
        yield repr(value).encode()
