"""The names that the models, their labels and their reports share."""

STRUCTURE_NAMES = {
    "LS": "lateral sulcus",
    "T": "thalami",
    "CP": "choroid plexus",
    "CSP": "cavum septi pellucidi",
    "TV": "third ventricle",
}
STRUCTURES = tuple(STRUCTURE_NAMES)
REQUIRED_STRUCTURES = ("T", "CSP")
PLANES = ("transthalamic", "transventricular", "transcerebellar", "other")
BRAIN_PLANES = (0, 1, 2)  # indices into PLANES
STANDARD_PLANE = PLANES.index("transthalamic")
DEFAULT_PASS_MARK = 4

# Liver MRI
SLICE_LABELS = ("diagnostic", "non-diagnostic")
SLICE_VERDICTS = (*SLICE_LABELS, "not-assessable")


def is_standard(plane: str, found: set[str], pass_mark: int = DEFAULT_PASS_MARK) -> bool:
    """The verdict for one frame, from its plane and the names of the structures found in it."""
    score = len(found.intersection(STRUCTURES))
    return plane == PLANES[STANDARD_PLANE] and found.issuperset(REQUIRED_STRUCTURES) and score >= pass_mark
