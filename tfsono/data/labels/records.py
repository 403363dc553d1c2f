"""What a label file says about one frame, whatever the file's format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from tfsono.data.labels.mask_file import read_mask
from tfsono.data.labels.mask_values import MaskValue
from tfsono.data.labels.planes import parse_plane
from tfsono.errors import InputError


@dataclass(frozen=True, eq=False)
class Record:
    """What every kind of labelled frame has.

    Attributes:
        image: The image file.
        size: Its (height, width) in pixels.
        patient: Whose frame it is, if the labels say. Never printed.
        split: "train", "val" or "test", if the labels say.
        columns: The frame's other columns or fields as text, by lower-case name.
        origin: The label file and entry, for messages.
    """

    image: Path
    size: tuple[int, int]
    patient: str | None = field(default=None, kw_only=True, repr=False)
    split: str | None = field(default=None, kw_only=True)
    columns: Mapping[str, str] = field(default_factory=dict, kw_only=True, repr=False)
    origin: str = field(default="", kw_only=True, repr=False)


@dataclass(frozen=True, eq=False)
class LabelledFrame(Record):
    """A frame and its boxes. With no boxes, it is a negative.

    Attributes:
        boxes: float32 (n, 4), xyxy in the image's pixels.
        names: The class of each box.
        plane: The label's own text in lower case; `plane_index` maps it to `anatomy.PLANES`.
        passed: The user's own pass/fail verdict, if the labels give one.
        crowd: For each box, whether it marks a region to ignore. Left out, none does.
        declared_classes: The classes of the whole label file, in its order, with or without boxes.
    """

    boxes: np.ndarray
    names: tuple[str, ...]
    plane: str | None = field(default=None, kw_only=True)
    passed: bool | None = field(default=None, kw_only=True)
    crowd: tuple[bool, ...] = field(default=(), kw_only=True)
    declared_classes: tuple[str, ...] = field(default=(), kw_only=True, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "boxes", np.asarray(self.boxes, np.float32).reshape(-1, 4))
        if self.plane:
            parse_plane(self.plane)
        if not any(self.crowd):
            object.__setattr__(self, "crowd", (False,) * len(self.names))
        if not len(self.boxes) == len(self.names) == len(self.crowd):
            raise InputError(f"{self.image}: boxes, names and crowd must be equally long")
        if not (np.isfinite(self.boxes).all() and (self.boxes[:, 2:] > self.boxes[:, :2]).all()):
            raise InputError(
                f"{self.image}: each box must be finite (x1, y1, x2, y2), with x1 < x2 and y1 < y2"
            )


@dataclass(frozen=True, eq=False)
class ClassifiedFrame(Record):
    """A frame and the name of its class.

    Attributes:
        csp: Whether the cavum septi pellucidi is visible, if the labels say.
        declared_classes: The classes of the whole label file, over all splits.
    """

    label: str
    csp: bool | None = field(default=None, kw_only=True)
    declared_classes: tuple[str, ...] = field(default=(), kw_only=True, repr=False)


@dataclass(frozen=True, eq=False)
class MaskedFrame(Record):
    """A frame and the image file, of the same size, that holds its mask.

    Attributes:
        mask_value: Which of the file's values to take, where it has several structures.
    """

    mask: Path
    mask_value: MaskValue = field(default=None, kw_only=True)

    def read_mask(self) -> np.ndarray:
        """The mask as bool (height, width)."""
        return read_mask(self.mask, self.mask_value)


AnyRecord = TypeVar("AnyRecord", bound=Record)
