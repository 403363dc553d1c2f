"""Pairing MR slices with their pixel spacing."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tfsono.errors import InputError
from tfsono.zoo.core.frames import batches, dataset_inputs, is_dataset


def with_spacing(x: Any, batch_size: int) -> Iterator[dict[str, np.ndarray]]:
    """Batches of float32 `images` and their `spacing_mm`, which is 0 where `x` gives none."""
    if is_dataset(x):
        for inputs in dataset_inputs(x):
            yield from with_spacing(inputs, batch_size)
        return
    given = x.get("spacing_mm") if isinstance(x, Mapping) else None
    spacing_mm = np.asarray((0, 0) if given is None else given, np.float32)
    is_length = np.isfinite(spacing_mm).all() and (spacing_mm >= 0).all()
    if spacing_mm.ndim not in (1, 2) or spacing_mm.shape[-1] != 2 or not is_length:
        raise InputError("spacing_mm must be (between rows, between columns), or one such pair a slice")
    start = 0
    for images in batches(x, batch_size, "float32"):
        stop = start + len(images)
        rows = spacing_mm[start:stop] if spacing_mm.ndim == 2 else np.tile(spacing_mm, (len(images), 1))
        if len(rows) < len(images):
            raise InputError(f"spacing_mm has {len(spacing_mm)} rows, and there are more slices")
        yield {"images": images, "spacing_mm": rows}
        start = stop
