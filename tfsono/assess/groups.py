"""A department's audit: head verdicts added up by operator, station, month or folder."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from tfsono.assess.text import table
from tfsono.data.readers import Scan
from tfsono.errors import InputError

if TYPE_CHECKING:
    from tfsono.assess.head_result import HeadResult
    from tfsono.data.readers.scan import AcquisitionField

LEAST_EXAMINATIONS = 10  # with fewer, the interval can be wider than half of the scale
EXAMPLES = 3  # of the best images, and of the worst
# A criterion's own name misleads as a fault: whoever fails `no_cerebellum` shows one.
FAULT_WORDS = {
    "exposure": "dark or blurred",
    "magnification": "head too small",
    "whole_skull": "skull cut off",
    "level": "midline tilted",
    "no_cerebellum": "cerebellum in view",
    "plane": "wrong plane",
    "thalami": "thalami not seen",
    "csp": "CSP not seen",
    "choroid_plexus": "choroid plexus not seen",
    "symmetry": "asymmetric",
}
_Z_95 = NormalDist().inv_cdf(0.975)


class Image(NamedTuple):
    """What an audit keeps of a still, or of a clip's best frame: a sweep must not outweigh stored images."""

    examination: str
    groups: dict[str, str | None]  # its group's name under each grouping; None where the file does not say
    standard: bool | None  # None if it is out of scope or has no verdict, which leaves it out of the rates
    merit: float
    criteria: dict[str, bool | None]
    fault: str | None
    example: dict[str, Any]  # where to find it

    @property
    def rank(self) -> tuple[bool | None, float]:
        return self.standard, self.merit


@dataclass
class Share:
    passed: int = 0
    total: int = 0

    def add(self, has_passed: bool) -> None:
        self.passed += has_passed
        self.total += 1

    @property
    def value(self) -> float | None:
        return round(self.passed / self.total, 4) if self.total else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Wilson's 95% interval, which stays sound for few cases and for shares near 0 or 1."""
        if not self.total:
            return None
        weight = self.total + _Z_95**2
        centre = (self.passed + _Z_95**2 / 2) / weight
        reach = _Z_95 * math.sqrt(self.passed * (1 - self.passed / self.total) + _Z_95**2 / 4) / weight
        return round(max(0.0, centre - reach), 4), round(centre + reach, 4)

    @property
    def is_too_small(self) -> bool:
        return self.total < LEAST_EXAMINATIONS

    def __str__(self) -> str:
        if self.interval is None:
            return "-"
        return "{:.0%} ({:.0%} to {:.0%})".format(self.passed / self.total, *self.interval)

    def to_dict(self) -> dict[str, Any]:
        return {
            "examinations": self.total,
            "standard_examinations": self.passed,
            "standard_share": self.value,
            "standard_interval": self.interval,
            "too_small": self.is_too_small,
        }


@dataclass(eq=False)
class Group:
    """One operator's, station's, month's or folder's figures. Its size does not grow with its images."""

    by: str
    name: str | None
    examinations: Share = field(default_factory=Share)  # those with a standard plane, of those with a head
    images: Share = field(default_factory=Share)
    left_out_images: int = 0
    criteria: dict[str, Share] = field(default_factory=lambda: defaultdict(Share))
    faults: Counter[str] = field(default_factory=Counter)
    trend: dict[str, Share] = field(default_factory=lambda: defaultdict(Share))  # examinations, by month
    _extremes: list[Image] = field(default_factory=list)  # the worst, then the best

    def add(self, image: Image) -> None:
        if image.standard is None:
            self.left_out_images += 1
            return
        self.images.add(image.standard)
        for name, holds in image.criteria.items():
            share = self.criteria[name]
            if holds is not None:
                share.add(holds)
        if image.fault:
            self.faults[image.fault] += 1
        self._extremes = sorted([*self._extremes, image], key=lambda image: image.rank)
        del self._extremes[EXAMPLES:-EXAMPLES]

    @property
    def label(self) -> str:
        return "not recorded" if self.name is None else self.name

    @property
    def commonest_fault(self) -> str | None:
        return max(sorted(self.faults), key=self.faults.__getitem__, default=None)

    @property
    def fault_in_words(self) -> str:
        return FAULT_WORDS[self.commonest_fault] if self.commonest_fault else "-"

    @property
    def worst(self) -> list[dict[str, Any]]:
        return [image.example for image in self._extremes[: len(self._extremes) // 2]]

    @property
    def best(self) -> list[dict[str, Any]]:
        return [image.example for image in reversed(self._extremes[len(self._extremes) // 2 :])]

    def to_dict(self) -> dict[str, Any]:
        trend = [{"month": month, **self.trend[month].to_dict()} for month in sorted(self.trend)]
        return {
            "by": self.by,
            "name": self.name,
            **self.examinations.to_dict(),
            "images": self.images.total,
            "standard_images": self.images.passed,
            "left_out_images": self.left_out_images,
            "criteria": {name: share.value for name, share in self.criteria.items()},
            "commonest_fault": self.commonest_fault,
            "faults": dict(self.faults.most_common()),
            "best": self.best,
            "worst": self.worst,
            **({"trend": trend} if trend else {}),
        }


class Grouping:
    """The ways to group the scans under `paths`. Only the header fields named in `by` are ever read."""

    def __init__(self, by: Sequence[str], paths: Sequence[str]) -> None:
        self.by = tuple(dict.fromkeys(by))
        folders = [path if path.is_dir() else path.parent for path in map(_absolute, paths)]
        self._root = Path(os.path.commonpath(folders)) if "folder" in by else Path()

    def image(self, result: "HeadResult", examination: str, overlay: str | None) -> Image:
        example = {
            "file": result.file,
            "frame": result.frame,
            "standard": result.standard,
            "quality": result.quality,
            "fault": result.fault,
            "overlay": overlay,
        }
        return Image(
            examination,
            {by: self._name(by, result.view.scan) for by in self.by},
            result.standard if result.in_scope else None,
            result.merit or 0.0,
            dict(result.criteria),
            result.fault,
            example,
        )

    def _name(self, by: str, scan: Scan) -> str | None:
        if by == "folder":  # the topmost that tells scans apart; the folders below it are examinations
            below = _absolute(scan.file).parent.relative_to(self._root).parts
            return below[0] if below else os.curdir
        with suppress(InputError):
            return scan.acquisition(cast("AcquisitionField", by))
        return None

    def groups(self, images: Iterable[Image]) -> list[Group]:
        """Add up images, of which those of one examination must be adjacent."""
        groups: dict[tuple[str, str | None], Group] = {}
        for _, examination in groupby(images, lambda image: image.examination):
            # An examination that two operators share counts for each, with that operator's images.
            obtained: dict[Group, bool] = defaultdict(bool)
            months: dict[Group, str | None] = {}
            for image in examination:
                for by, name in image.groups.items():
                    key = by, name if by == "folder" else name and name.casefold()  # staff type their names
                    group = groups.get(key) or groups.setdefault(key, Group(by, name))
                    group.add(image)
                    if image.standard is not None:
                        obtained[group] |= image.standard
                        months[group] = months.get(group) or image.groups.get("month")
            for group, is_obtained in obtained.items():
                group.examinations.add(is_obtained)
                if group.by != "month" and (month := months[group]):
                    group.trend[month].add(is_obtained)
        return sorted(
            groups.values(), key=lambda one: (self.by.index(one.by), one.name is None, one.label.casefold())
        )


def by_grouping(groups: Iterable[Group]) -> dict[str, list[Group]]:
    return {by: list(members) for by, members in groupby(groups, lambda group: group.by)}


def criterion_names(groups: Iterable[Group]) -> list[str]:
    return list(dict.fromkeys(name for group in groups for name in group.criteria))


def group_tables(groups: Iterable[Group]) -> Iterator[str]:
    """For the terminal."""
    for by, members in by_grouping(groups).items():
        header = [by, "examinations", "with a standard plane (95% interval)", "commonest fault", "note"]
        rows = [
            [one.label, one.examinations.total, one.examinations, one.fault_in_words, _caution(one)]
            for one in members
        ]
        yield table([header, *rows]) + "\n"


def _caution(group: Group) -> str:
    return "too few to judge" if group.examinations.is_too_small else ""


def _absolute(path: str) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` would follow an archive's links out of it)
