"""Dividing frames by patient, so that no one is both trained on and tested on."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from tfsono.data.labels.fields import parse_split, patient_key
from tfsono.data.labels.folders import split_in_file_name
from tfsono.data.labels.problems import Problems
from tfsono.data.labels.records import AnyRecord, Record
from tfsono.errors import InputError


def split_by_patient(
    records: Sequence[AnyRecord],
    shares: Sequence[float] = (0.8, 0.2),
    *,
    seed: int = 0,
    unknown_ok: bool = False,
) -> list[list[AnyRecord]]:
    """Divide frames at random into parts that share no patient.

        train, val = split_by_patient(read_boxes("labels.json"))

    Args:
        records: From any of the readers. Their order does not change who goes where.
        shares: Each part's share of the frames, met as nearly as whole patients allow. No part is empty.
        seed: The same seed gives the same parts.
        unknown_ok: Treat each frame that has no patient as a patient of its own, instead of refusing it.
    """
    if np.ndim(shares) != 1 or len(shares) < 2 or not np.isclose(sum(shares), 1) or min(shares) <= 0:
        raise InputError(f"shares is {shares}; give two or more that add up to 1, such as (0.8, 0.2)")
    unknown = [record for record in records if record.patient is None]
    if unknown and not unknown_ok:
        raise InputError(
            f"{_origin(unknown[0])}: names no patient ({len(unknown)} of {len(records)} frames do not). "
            "Add a patient field, read with details= or patient_pattern=, or pass unknown_ok=True if no two "
            "of those frames are of one patient"
        )
    owners = [_identities(record)[0] for record in records]
    frame_counts = Counter(owners)
    if len(frame_counts) < len(shares):
        raise InputError(
            f"{len(shares)} parts need {len(shares)} patients; the labels have {len(frame_counts)}"
        )
    patients = sorted(frame_counts)
    wanted = np.multiply(shares, len(records))
    filled = np.zeros(len(shares))
    parts = {}
    for index in np.random.default_rng(seed).permutation(len(patients)):
        # The part that is least full, for its size, takes the next patient; so the empty ones come first.
        parts[patients[index]] = part = int(np.argmin(filled / wanted))
        filled[part] += frame_counts[patients[index]]
    return [
        [record for record, owner in zip(records, owners, strict=True) if parts[owner] == part]
        for part in range(len(shares))
    ]


def check_disjoint(*parts: Iterable[Record]) -> None:
    """Raise InputError if a patient, or an image, is in two of the parts. It names entries only."""
    problems = Problems()
    _find_shared(((index, record) for index, part in enumerate(parts) for record in part), problems)
    problems.raise_if_any()


def check_splits(records: Iterable[Record], problems: Problems) -> None:
    """Note each patient whom the records' own `split` puts on two sides."""
    _find_shared(((record.split, record) for record in records if record.split), problems)


def select_split(
    records: Sequence[AnyRecord], split: str | None, path: Path | None = None
) -> list[AnyRecord]:
    """The records of one split; all of them for None or "all". `path` is the file they were read from."""
    if split is None or split == "all":
        return list(records)
    split, source = parse_split(split), path or "the labels"
    present = sorted({record.split for record in records if record.split})
    if not present:
        if path and split_in_file_name(path) == split:
            return list(records)
        raise InputError(
            f"{source}: no frame is marked train, val or test. Add a split column, or use split_by_patient. "
            "To use every frame, ask for no split (and give a validation dataset augment=False)"
        )
    problems = Problems()
    for record in records:
        if not record.split:
            problems.add(_origin(record), "has no split, though other frames have")
    problems.raise_if_any()
    if split not in present:
        raise InputError(f"{source}: no frame is marked {split}, only {', '.join(present)}")
    return [record for record in records if record.split == split]


class RequiredSplit(str):
    """A split that the user asked for by name, unlike one that a command prefers by default."""


def required_split(split: str, labels: Path) -> str:
    """For `select_if_split`: labels without this split are refused, unless their file is named after it."""
    return split if split_in_file_name(labels) == split else RequiredSplit(split)


def select_if_split(records: Sequence[AnyRecord], split: str) -> list[AnyRecord]:
    """The records of one split where the labels hold several, or it is required; else all of them."""
    has_several = len({record.split for record in records}) > 1
    return select_split(records, split if has_several or isinstance(split, RequiredSplit) else None)


def _identities(record: Record) -> list[tuple[str, str]]:
    image = ("image", os.path.realpath(record.image))
    return [image] if record.patient is None else [("patient", patient_key(str(record.patient))), image]


def _origin(record: Record) -> str:
    return record.origin or str(record.image)


def _find_shared(sided_records: Iterable[tuple[object, Record]], problems: Problems) -> None:
    first_seen: dict[tuple[str, str], tuple[object, Record]] = {}
    reported = set()
    for side, record in sided_records:
        for identity in _identities(record):
            first_side, first = first_seen.setdefault(identity, (side, record))
            if first_side != side:
                if identity not in reported:
                    cause = f"its {identity[0]} is on both sides of the split (also {_origin(first)})"
                    problems.add(_origin(record), cause)
                reported.add(identity)
                break


def patients_of(records: Sequence[Record]) -> list[str]:
    """Groups for folds and intervals. A frame that names no patient is one of its own."""
    return [patient_key(record.patient) if record.patient else str(record.image) for record in records]
