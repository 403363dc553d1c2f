"""Matching the classes that a model has with the names that labels use."""

from collections.abc import Iterable, Sequence

from tfsono.data.labels.records import LabelledFrame
from tfsono.errors import InputError


def box_classes(frames: Iterable[LabelledFrame]) -> tuple[str, ...]:
    """The classes of a set of frames: those that the label file lists, in its order, then the rest by name."""
    frames = list(frames)
    declared = [name for frame in frames for name in frame.declared_classes]
    used = sorted({name for frame in frames for name in frame.names})
    return tuple(dict.fromkeys(declared + used))


def class_indices(classes: Sequence[str], found: Sequence[str]) -> dict[str, int]:
    """Map each name in `found` that is one of `classes`, whatever its letter case, to its index there."""
    wanted = {name.casefold(): index for index, name in enumerate(classes)}
    indices = {name: wanted[name.casefold()] for name in found if name.casefold() in wanted}
    absent = [name for index, name in enumerate(classes) if index not in indices.values()]
    if absent:
        raise InputError(f"the labels have no class {', '.join(absent)}; they have {', '.join(found)}")
    return indices
