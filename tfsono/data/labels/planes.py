"""From the text of a plane label to its place in `anatomy.PLANES`."""

import re

from tfsono.anatomy import PLANES

_NOT_GIVEN = {"", "unknown", "unlabelled", "unlabeled", "undefined", "unsure", "none", "null", "na", "nan"}


def plane_index(text: str | None) -> int:
    """The index into `anatomy.PLANES`, or -1 where the text gives no plane."""
    letters = re.sub(r"[\W_]", "", (text or "").casefold())
    if letters in _NOT_GIVEN:
        return -1
    return next(
        (index for index, plane in enumerate(PLANES) if plane.endswith(letters)), PLANES.index("other")
    )
