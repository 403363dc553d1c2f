"""What a sonographer can do about each criterion that a frame fails."""

from tfsono.anatomy import PLANES

NO_HEAD = "No fetal head is in view, so the checklist does not apply."
FIRST_TRIMESTER = "This is a first-trimester head (HC under 100 mm), so the checklist does not apply."
LABELS = {
    "exposure": "exposure",
    "magnification": "magnification",
    "whole_skull": "whole skull",
    "level": "level midline",
    "no_cerebellum": "no cerebellum",
    "plane": "plane",
    "thalami": "thalami",
    "csp": "CSP",
    "choroid_plexus": "choroid plexus",
    "symmetry": "symmetry",
}
NO_MIDLINE = "Neither thalami nor cavum are seen, so symmetry cannot be judged: find the midline."
TOO_DARK = "The picture is too dark: raise the gain."
_ADVICE = {
    "exposure": "The picture is blurred: hold the probe still, and set the focus at the midline.",
    "magnification": "The head is small: zoom in.",
    "whole_skull": "Part of the skull is cut off: centre the head, or zoom out.",
    "level": "The midline is tilted: rock the probe until it lies horizontal.",
    "no_cerebellum": "The cerebellum is in view: tilt the back of the plane up, towards the crown.",
    "thalami": "The thalami are not seen: make small slides until they show on both sides of the midline.",
    "csp": "The cavum septi pellucidi is not clear: tilt the front of the plane until it breaks the midline.",
    "choroid_plexus": "The choroid plexus is not seen: adjust the plane until it shows in the far ventricle.",
    "symmetry": "The hemispheres are unequal: tilt the probe until the midline halves the skull.",
}
_LANDMARKS = dict(
    zip(PLANES, ("the thalami show", "the ventricles show", "the cerebellum shows"), strict=False)
)
_FROM_THE_BASE = ("transcerebellar", "transthalamic", "transventricular")


def advice_for(criterion: str, plane: str, wanted_plane: str) -> str:
    """One sentence for a failed criterion, in a frame that shows `plane`."""
    if criterion != "plane":
        return _ADVICE[criterion]
    until = f"until {_LANDMARKS[wanted_plane]}."
    if plane not in _FROM_THE_BASE:
        return f"This is no axial plane of the brain: turn the probe {until}"
    if _FROM_THE_BASE.index(plane) > _FROM_THE_BASE.index(wanted_plane):
        return f"Too high: slide towards the base of the skull {until}"
    return f"Too low: slide towards the crown {until}"
