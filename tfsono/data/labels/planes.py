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
_OTHER_VIEW = re.compile(
    r"others?|brainother|notabrain|background|coronal|sagittal|abdom(en|inal)|stomach|kidneys?|bladder|cord"
    r"|femur|humerus|limbs?|arm|hand|leg|foot|thorax|chest|heart|cardiac|chambers?|outflow|vessels?|diaphragm"
    r"|spine|face|lips|nose|orbits?|profile|cervix|placenta|ac|fl|hl|crl|nt|4cv?h?|3vv|3vt|[lr]vot"
)
_MISSPELLING_SIMILARITY = 0.7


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


def shows_head(text: str) -> bool:
    """Whether a frame of this class shows a fetal head, in any plane."""
    return is_brain_plane(text) or bool(
        re.fullmatch(f"(fo?etal)?(brain|head){_FILLER}(other)?", squeeze(text))
    )


@lru_cache(maxsize=256)
def parse_plane(text: str) -> str:
    """The text in lower case. Refuses a word that is not known, which would be taught as "other"."""
    letters = squeeze(text)
    if letters.isdigit():
        raise InputError(f"the plane is a number; give its name, such as {', '.join(PLANES)}")
    words = re.findall(r"[^\W_]+", text.casefold())
    words.append(re.sub(f"^{_FILLER}|{_FILLER}$", "", letters))
    if plane_index(text) != PLANES.index("other") or any(map(_OTHER_VIEW.fullmatch, [letters, *words])):
        return text.lower()
    nearest = difflib.get_close_matches(letters, _SPELLINGS, 1, _MISSPELLING_SIMILARITY)
    # In a row that has slipped by a column, the cell could be a patient's name or number.
    is_term = nearest or text.islower() or (text.isupper() and len(text) <= 4)
    cell = f' "{text}"' if is_term and re.fullmatch(r"[^\W\d_]+(-[^\W\d_]+)?", text) else ""
    cause = f"nearly, but not, {nearest[0]}" if nearest else "not a known name"
    raise InputError(
        f"the plane{cell} is {cause}; write {', '.join(_SPELLINGS)}, or other for any other view; "
        "or leave it blank"
    )
