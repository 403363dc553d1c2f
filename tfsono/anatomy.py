"""The names that the models, their labels and their reports share."""

from collections.abc import Sequence

STRUCTURE_NAMES = {
    "LS": "lateral sulcus",
    "T": "thalami",
    "CP": "choroid plexus",
    "CSP": "cavum septi pellucidi",
    "TV": "midline echo at the third ventricle",
}
STRUCTURES = tuple(STRUCTURE_NAMES)
REQUIRED_STRUCTURES = ("T", "CSP")
PLANES = ("transthalamic", "transventricular", "transcerebellar", "other")
BRAIN_PLANES = (0, 1, 2)  # indices into PLANES
STANDARD_PLANE = PLANES.index("transthalamic")
MEASURING_PLANE = len(PLANES)  # as a training target: transthalamic or transventricular
# What a detector says of a whole head beside its plane: the cavum shows as an expert would accept it.
FLAGS = ("head", "first_trimester", "clear_csp")
DEFAULT_PASS_MARK = 4
# Other classes that lie within the skull, as users name them.
_OTHER_INTRACRANIAL = (
    "LV", "lateral ventricle", "ventricle", "atrium", "third ventricle", "thalamus", "cavum", "falx",
    "midline", "cerebellum", "CB", "vermis", "cisterna magna", "CM", "sylvian fissure", "insula",
)  # fmt: skip

# Liver MRI
SLICE_LABELS = ("diagnostic", "non-diagnostic")
SLICE_VERDICTS = (*SLICE_LABELS, "not-assessable")


def are_intracranial(classes: Sequence[str]) -> bool:
    """Whether a crop of the skull shows all these classes. One must be ours: LV could be the heart's."""
    ours = {name.casefold() for pair in STRUCTURE_NAMES.items() for name in pair}
    names = {name.casefold().replace("_", " ") for name in classes}
    return bool(names & ours) and names <= ours | {name.casefold() for name in _OTHER_INTRACRANIAL}


def gestational_weeks(hc_mm: float) -> float:
    """Hadlock et al. 1984, from the head circumference."""
    hc_cm = hc_mm / 10
    return 8.96 + 0.540 * hc_cm + 0.0003 * hc_cm**3
