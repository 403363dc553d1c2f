"""From the text of a plane label to its place in `anatomy.PLANES`."""

import difflib
import re
from functools import lru_cache

from tfsono.anatomy import PLANES
from tfsono.data.labels.fields import is_blank, squeeze
from tfsono.errors import InputError

_SPELLINGS = {
    "transthalamic": r"(trans)?thalam(ic|us|i)|ttp?",
    "transventricular": r"(trans)?ventricular|tvp?",
    "transcerebellar": r"(trans)?cerebell(ar|um)|tcp?",
}
_FILLER = r"(?:fo?etal|brain|head|axial|standard|plane|view)*"
_MISSPELLING_SIMILARITY = 0.85


@lru_cache(maxsize=256)
def plane_index(text: str | None) -> int:
    """The index into `anatomy.PLANES`. Text that names none of the three brain planes is "other".

    It is -1 where the text leaves the plane open: blank, "unknown", or just "brain".
    """
    letters = squeeze(text or "")
    if is_blank(letters) or re.fullmatch(_FILLER, letters):
        return -1
    named = (
        plane
        for plane, spelling in _SPELLINGS.items()
        if re.fullmatch(f"{_FILLER}({spelling}){_FILLER}", letters)
    )
    return PLANES.index(next(named, "other"))


def is_brain_plane(text: str) -> bool:
    """Whether the text names one of the three brain planes."""
    return plane_index(text) not in (-1, PLANES.index("other"))


@lru_cache(maxsize=256)
def parse_plane(text: str) -> str:
    """The text in lower case. Refuses what would be taught as "other" by mistake: codes and misspellings."""
    letters = squeeze(text)
    if letters.isdigit():
        raise InputError(f"the plane is a number; give its name, such as {', '.join(PLANES)}")
    if not is_brain_plane(text):
        for plane in difflib.get_close_matches(letters, _SPELLINGS, 1, _MISSPELLING_SIMILARITY):
            raise InputError(f"the plane is nearly, but not, {plane}; write that, or other")
    return text.lower()
