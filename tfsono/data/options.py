"""The options that all three kinds of dataset share."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, TypedDict

from tfsono.data.augment import Augmentation
from tfsono.data.labels import select_split
from tfsono.data.labels.fields import SPLIT_WORDS, squeeze
from tfsono.data.labels.records import AnyRecord, Record
from tfsono.errors import InputError

logger = logging.getLogger(__name__)
_HELD_OUT = ("val", "test")


class DatasetOptions(TypedDict, total=False):
    """The keyword arguments that every dataset takes.

    Attributes:
        split: "train", "val", "test" or "all". A file that has several gives "train" by default.
        batch_size: 4 by default. An epoch's last batch may be smaller, unless `repeat` is set.
        augment: True, False or an `Augmentation`. By default on, but off for val and test frames.
        shuffle: By default, the same as `augment`.
        seed: 0 by default. The same seed gives the same stream, in which each epoch differs.
        max_side: Larger frames are scaled down to it; 640 pixels by default.
        repeat: Give an endless stream of full batches.
        start_batch: With `repeat`, the batch at which to resume. Those before it are not computed.
        cache_bytes: The most memory that decoded frames may take; 512 MB by default.
    """

    split: str | None
    batch_size: int
    augment: bool | Augmentation | None
    shuffle: bool | None
    seed: int
    max_side: int
    repeat: bool
    start_batch: int
    cache_bytes: int


@dataclass(frozen=True)
class DatasetSettings:
    """`DatasetOptions`, checked and with their defaults."""

    split: str | None = None
    batch_size: int = 4
    augment: bool | Augmentation | None = None
    shuffle: bool | None = None
    seed: int = 0
    max_side: int = 640
    repeat: bool = False
    start_batch: int = 0
    cache_bytes: int = 512 * 2**20

    def __post_init__(self) -> None:
        for name, least in {
            "batch_size": 1,
            "seed": 0,
            "max_side": 1,
            "start_batch": 0,
            "cache_bytes": 0,
        }.items():
            value = getattr(self, name)
            if not isinstance(value, Integral) or int(value) < least:
                raise InputError(f"{name} is {value!r}; give a whole number, {least} or more")
        if not isinstance(self.augment, bool | Augmentation | None):
            raise InputError(f"augment is {self.augment!r}; give True, False or an Augmentation")
        if self.start_batch and not self.repeat:
            raise InputError("start_batch resumes an endless stream: pass repeat=True with it")

    def augmentation(self, records: Sequence[Record]) -> Augmentation | None:
        """How these frames are changed, if at all."""
        if isinstance(self.augment, Augmentation):
            return self.augment
        splits = {record.split or SPLIT_WORDS.get(squeeze(self.split or "")) for record in records}
        held_out = bool(splits) and splits.issubset(_HELD_OUT)
        return Augmentation() if self.augment or (self.augment is None and not held_out) else None

    def choose(
        self,
        labels: Any,
        read: Callable[[Path], list[AnyRecord]],
        kind: type[AnyRecord],
    ) -> list[AnyRecord]:
        """The records of the wanted split, from a path or from records."""
        if isinstance(labels, str | os.PathLike):
            path = Path(labels)
            records = read(path)
            splits = {record.split for record in records}
            if self.split is None and "train" in splits and len(splits) > 1:
                logger.warning(
                    '%s has several splits; using train. Pass split="val", "test" or "all" for others', path
                )
                return select_split(records, "train", path)
            return select_split(records, self.split, path)
        records = list(labels)
        if not records or not all(isinstance(record, kind) for record in records):
            raise InputError(f"labels must be a path, or a list of one or more {kind.__name__} records")
        return select_split(records, self.split)
