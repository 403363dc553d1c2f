"""Data sets, papers and models name the same view differently. Importing this imports no TensorFlow."""

from collections.abc import Sequence

OTHER = "other"
_SYNONYMS = (
    ("4ch", "a4c", "thorax"),
    ("3vv", "3vc"),
    ("transcerebellar", "cerebellar"),
    ("transventricular", "ventricular"),
    (OTHER, "background"),
)
_USUAL_NAMES = {name: names[0] for names in _SYNONYMS for name in names}


def usual_name(view: str) -> str:
    """One lower-case name for all of a view's synonyms."""
    return _USUAL_NAMES.get(view.casefold(), view.casefold())


def matching_class(view: str, classes: Sequence[str]) -> str | None:
    """The class of that name, else the first that means the same view."""
    for spelling in (str.casefold, usual_name):
        for name in classes:
            if spelling(name) == spelling(view):
                return name
    return None
