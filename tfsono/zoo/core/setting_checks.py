"""Refusing settings that no model can have, whether a caller or a saved file gives them."""

import dataclasses
import math
import types
import typing
from collections.abc import Iterator, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from tfsono.errors import InputError
from tfsono.zoo.core.frames import MAX_SIDE_PX

_MAX_COUNT = 1_000_000
_FRACTION_ENDINGS = ("_iou", "_share")
_POSITIVE = (
    *("anchors", "cells", "regions", "region_scale", "training_scales", "standard_odds"),
    *("candidates_per_class", "max_detections", "proposal_candidates", "max_points", "max_support"),
    *("width", "widths", "head_widths", "words", "components", "conductance", "cost"),
)


def check_settings(settings: Any) -> None:
    """Each field must be of its annotated type, and its numbers in the range that its name implies."""
    hints = typing.get_type_hints(type(settings))
    for field in dataclasses.fields(settings):
        name, value = field.name, getattr(settings, field.name)
        if not _is_of_type(value, hints[name]):
            raise InputError(f"{name} is {value!r:.80}; give a value of the kind of {field.default!r:.80}")
        if name.endswith("_size") and _is_list(value) and len(value) not in (2, len(field.default)):  # type: ignore[arg-type]
            raise InputError(f"{name} is {value!r:.80}; give (height, width)")
        least, most = _range_of(name)
        if not all(least <= number <= most for number in _numbers(value)):
            start = "above 0" if 0 < least < 1 else f"from {least}"
            raise InputError(f"{name} is {value!r:.80}; it must be {start} to {most:,}")


def _range_of(name: str) -> tuple[float, int]:
    if name.endswith(_FRACTION_ENDINGS):
        return 0, 1
    if name.endswith("_size"):
        return 1, MAX_SIDE_PX
    if name == "seed":
        return 0, 2**64
    return math.ulp(0) if name in _POSITIVE else 0, _MAX_COUNT


def _is_list(value: Any) -> bool:
    return isinstance(value, Sequence | np.ndarray) and not isinstance(value, str)


def _is_of_type(value: Any, hint: Any) -> bool:
    if isinstance(hint, types.UnionType):
        return any(_is_of_type(value, one) for one in typing.get_args(hint))
    if typing.get_origin(hint) is Sequence:
        return _is_list(value) and all(_is_of_type(item, typing.get_args(hint)[0]) for item in value)
    kinds = {bool: Integral | np.bool_, int: Integral, float: Real}
    return isinstance(value, kinds.get(hint) or typing.get_origin(hint) or hint)


def _numbers(value: Any) -> Iterator[float]:
    if _is_list(value):
        for item in value:
            yield from _numbers(item)
    elif isinstance(value, Real):
        yield float(value)
