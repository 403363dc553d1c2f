"""Matching the classes that a model has with the names that labels use. Letter case never tells two apart."""

import logging
from collections.abc import Iterable, Sequence

from tfsono.data.labels.records import ClassifiedFrame, LabelledFrame
from tfsono.errors import InputError

logger = logging.getLogger(__name__)
_MAX_NAMES_SHOWN = 30


def spellings(used: Iterable[str], declared: Iterable[str] = ()) -> dict[str, str]:
    """Each class's first spelling by lower-case name: the declared ones in order, then the rest sorted."""
    first: dict[str, str] = {}
    for name in [*declared, *sorted(used, key=str.casefold)]:
        first.setdefault(name.casefold(), name)
    return first


def box_classes(frames: Iterable[LabelledFrame]) -> tuple[str, ...]:
    """The frames' classes: those that their label file has, in its order, then the rest by name."""
    frames = list(frames)
    return _classes_of(frames, (name for frame in frames for name in frame.names))


def frame_classes(frames: Iterable[ClassifiedFrame]) -> tuple[str, ...]:
    """As `box_classes`, for frames that have one class each."""
    frames = list(frames)
    return _classes_of(frames, (frame.label for frame in frames))


def class_indices(classes: Sequence[str], found: Iterable[str], absent_ok: bool = False) -> dict[str, int]:
    """Map each name in `found` that is one of `classes` to its index there.

    Other names are left out, with a warning. A class that is not found is an error, since a misspelt class
    would train on nothing, unless `absent_ok` is set and some other class is found.
    """
    if isinstance(classes, str) or len(classes) == 0 or not all(isinstance(name, str) for name in classes):
        raise InputError('classes must be a list of names, such as ["CSP", "LV"]')
    wanted = {name.casefold(): index for index, name in enumerate(classes)}
    if len(wanted) < len(classes):
        raise InputError(f"classes has a name twice: {_listed(classes)}")
    found = list(dict.fromkeys(found))
    indices = {name: wanted[name.casefold()] for name in found if name.casefold() in wanted}
    absent = [name for index, name in enumerate(classes) if index not in indices.values()]
    if absent and not (absent_ok and indices):
        raise InputError(
            f"the labels have no class {_listed(absent)}; they have {_listed(found) or 'none'}. "
            "Mend the names, or pass absent_ok=True if these frames really have no example of it"
        )
    if left_out := [name for name in found if name not in indices]:
        logger.warning("Labels of %s are left out: the classes are %s", _listed(left_out), _listed(classes))
    return indices


def _classes_of(frames: Sequence[LabelledFrame | ClassifiedFrame], used: Iterable[str]) -> tuple[str, ...]:
    lists = dict.fromkeys(frame.declared_classes for frame in frames)
    return tuple(spellings(dict.fromkeys(used), (name for names in lists for name in names)).values())


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_MAX_NAMES_SHOWN]) + (", ..." if len(names) > _MAX_NAMES_SHOWN else "")
