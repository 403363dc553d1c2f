"""The checklists by which a head frame is a standard plane. One rule serves the graph and NumPy alike."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from tfsono.anatomy import BRAIN_PLANES, DEFAULT_PASS_MARK, PLANES, STRUCTURES
from tfsono.errors import InputError

# Root causes first: a dark or cut-off picture hides anatomy, and a wrong level explains what is missing.
CRITERIA = (
    "exposure",
    "magnification",
    "whole_skull",
    "level",
    "no_cerebellum",
    "plane",
    "thalami",
    "csp",
    "choroid_plexus",
    "symmetry",
)
STRUCTURE_CRITERIA = {"thalami": "T", "csp": "CSP", "choroid_plexus": "CP"}
# The columns of a detector's `measures`, on which the criteria's limits are set.
MEASURES = ("brightness", "sharpness", "head_share", "outside_share", "tilt_degrees", "midline_offset")
FIRST_TRIMESTER_HC_MM = 100.0


@dataclass(frozen=True)
class Protocol:
    """What a department asks of a stored head image.

        ours = Protocol("ours", ["plane", "csp", "whole_skull"], plane="transventricular")
        tfsono.assess.head("scan.dcm", protocol=ours)

    Attributes:
        name: what results call it.
        criteria: those of `CRITERIA` that must all hold.
        plane: the plane that the criterion `plane` asks for.
        pass_mark: how many of the five structures must be found as well.
    """

    name: str
    criteria: Sequence[str]
    plane: str = PLANES[0]
    pass_mark: int = 0

    def __post_init__(self) -> None:
        if not self.criteria or isinstance(self.criteria, str) or not set(self.criteria) <= set(CRITERIA):
            raise InputError(
                f"a protocol's criteria are a list from {', '.join(CRITERIA)}, not {self.criteria!r}"
            )
        planes = [PLANES[index] for index in BRAIN_PLANES]
        if self.plane not in planes:
            raise InputError(f"a protocol's plane is one of {', '.join(planes)}, not {self.plane!r}")
        if self.pass_mark not in range(len(STRUCTURES) + 1):
            raise InputError(
                f"the pass mark is a whole number from 0 to {len(STRUCTURES)}, not {self.pass_mark!r}"
            )
        object.__setattr__(self, "criteria", tuple(name for name in CRITERIA if name in self.criteria))
        object.__setattr__(self, "pass_mark", int(self.pass_mark))

    @property
    def needs_skull(self) -> bool:
        """Whether only a model that finds the skull can judge it."""
        return not set(self.criteria) <= {"plane", "no_cerebellum", *STRUCTURE_CRITERIA}

    def anatomy_criteria(self, plane_index: Any, found: Mapping[str, Any]) -> dict[str, Any]:
        """The criteria that follow from the likeliest plane, and from whether each structure is found."""
        return {
            "plane": plane_index == PLANES.index(self.plane),
            "no_cerebellum": plane_index != PLANES.index("transcerebellar"),
            **{name: found[structure] for name, structure in STRUCTURE_CRITERIA.items()},
        }

    def is_met(self, holds: Mapping[str, Any], score: Any) -> Any:
        """The verdict, from whether each criterion holds and the count of structures."""
        return reduce(operator.and_, (holds[name] for name in self.criteria), score >= self.pass_mark)


_IMAGE = ("exposure", "magnification", "whole_skull", "level", "symmetry")
PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        # After Salomon et al. 2006, and ISUOG's biometry guideline of 2019.
        Protocol("isuog", (*_IMAGE, "no_cerebellum", "plane", "thalami", "csp")),
        # After Loughna et al. 2009.
        Protocol("bmus", (*_IMAGE, "no_cerebellum", "plane", "choroid_plexus", "csp"), "transventricular"),
        Protocol("structures", ("plane", "thalami", "csp"), pass_mark=DEFAULT_PASS_MARK),
    )
}


def choose_protocol(protocol: str | Protocol | None, pass_mark: int | None, finds_skull: bool) -> Protocol:
    """The protocol that a user's options mean for a model. By default, the fullest that it can judge."""
    if protocol is None:
        protocol = "isuog" if finds_skull else "structures"
    if not isinstance(protocol, Protocol):
        if not isinstance(protocol, str) or protocol not in PROTOCOLS:
            raise InputError(f"protocol {protocol!r} is unknown; choose from {', '.join(PROTOCOLS)}")
        protocol = PROTOCOLS[protocol]
    if protocol.needs_skull and not finds_skull:
        raise InputError(
            f"this model does not find the skull, so it cannot judge the protocol {protocol.name}; "
            "use the protocol structures, or a model tuned from a current entry"
        )
    return protocol if pass_mark is None else replace(protocol, pass_mark=pass_mark)
