"""The labelled frames that the fetal head detectors learn from, gathered from several label files."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfsono import boxes as box_ops
from tfsono.anatomy import MEASURING_PLANE, PLANES
from tfsono.data.labels import ClassifiedFrame, LabelledFrame, MaskedFrame, plane_index
from tfsono.data.labels.planes import parse_plane, shows_head
from tfsono.data.readers import Failure, list_inputs, read_image
from tfsono.errors import InputError
from tfsono.evaluation.head_measurements import number_in
from tfsono.protocols import FIRST_TRIMESTER_HC_MM
from tfsono.zoo.head.grading import HeadGrading

_SAME_OBJECT_IOU = 0.3
_SURE_OF_PLANE = 0.7


@dataclasses.dataclass(frozen=True)
class HeadFrame:
    """A frame with its boxes, the index of its plane, and its `FLAGS`. What is not known is -1."""

    boxed: LabelledFrame
    plane: int = -1
    head: int = -1
    first_trimester: int = -1
    clear_csp: int = -1


def gather(
    boxed: Sequence[LabelledFrame], classified: Sequence[ClassifiedFrame], measured: Sequence[MaskedFrame]
) -> list[HeadFrame]:
    """One record for each image whose boxes are known: it is in `boxed`, or it can show no structure.

    `classified` gives planes, experts' CSP flags and other organs. `measured` are heads that sonographers
    measured, so of one of the two measuring planes, unless `hc_mm` puts them in the first trimester.
    """
    frames = {frame.image.resolve(): _described(frame, frame.plane) for frame in boxed}

    def boxes_of(record: ClassifiedFrame | MaskedFrame, has_none: bool) -> LabelledFrame | None:
        if known := frames.get(record.image.resolve()):
            return known.boxed
        return LabelledFrame(record.image, record.size, np.zeros((0, 4)), ()) if has_none else None

    for one in classified:
        try:
            parse_plane(one.label)  # an unknown word, such as BPD, would be taught as "no head"
        except InputError as error:
            raise InputError(f"{one.origin}: {error}") from None
        if boxes := boxes_of(one, not shows_head(one.label)):
            frames[one.image.resolve()] = _described(boxes, one.label, one.csp)
    for head in measured:
        is_early = (number_in(head, "hc_mm") or FIRST_TRIMESTER_HC_MM) < FIRST_TRIMESTER_HC_MM
        if boxes := boxes_of(head, is_early):
            plane = -1 if is_early else MEASURING_PLANE
            frames[head.image.resolve()] = HeadFrame(boxes, plane, 1, int(is_early))
    return list(frames.values())


def _described(boxed: LabelledFrame, label: str | None, csp: bool | None = None) -> HeadFrame:
    plane = plane_index(label)
    if label and not shows_head(label) and not boxed.names:
        return HeadFrame(boxed, PLANES.index("other"), head=0)
    if not (label or boxed.names):
        return HeadFrame(boxed)
    return HeadFrame(boxed, plane, 1, 0, -1 if csp is None else int(csp))


def merge_annotations(
    frames: Sequence[LabelledFrame], others: Sequence[LabelledFrame]
) -> list[LabelledFrame]:
    """`frames`, with another set of boxes on the same images merged in, for the classes that `frames` has.

    Where both sets box the same object the boxes are averaged; where they disagree the other set wins. A set
    that boxes every class also adds its other images.
    """
    classes = {name for frame in frames for name in frame.names}
    other_by_image = {other.image.resolve(): other for other in others}

    def merged(frame: LabelledFrame) -> LabelledFrame:
        other = other_by_image.get(frame.image.resolve())
        if other is None:
            return frame
        rows = [
            (name, box) for name, box in zip(frame.names, frame.boxes, strict=True) if name not in other.names
        ]
        for name, box in zip(other.names, other.boxes, strict=True):
            own = frame.boxes[[own_name == name for own_name in frame.names]]
            twins = own[box_ops.iou(box[None], own).numpy()[0] >= _SAME_OBJECT_IOU]
            rows += [(name, np.vstack([box, twins]).mean(axis=0))] * (name in classes)
        boxes = np.array([box for _, box in rows], np.float32).reshape(-1, 4)
        return dataclasses.replace(
            frame, names=tuple(name for name, _ in rows), boxes=boxes, crowd=(False,) * len(rows)
        )

    known = {frame.image.resolve() for frame in frames}
    is_complete = classes <= {name for other in others for name in other.names}
    added = [other for image, other in other_by_image.items() if is_complete and image not in known]
    return [*map(merged, frames), *added]


def model_labelled(teacher: HeadGrading, folder: Path) -> list[LabelledFrame]:
    """The folder's stills, with what `teacher` finds in them, and the plane where it is sure."""
    frames = []
    for source in list_inputs(folder):
        if isinstance(source, Failure):
            raise InputError(source.error)
        image = read_image(source.name)
        out = {key: value[0] for key, value in teacher.predict(image).items()}
        found = (out["labels"] >= 0) & (out["confidence"] >= teacher.thresholds[out["labels"]])
        names = tuple(teacher.classes[label] for label in out["labels"][found])
        probabilities = out["plane_probabilities"]
        plane = teacher.planes[probabilities.argmax()] if probabilities.max() >= _SURE_OF_PLANE else None
        frames.append(LabelledFrame(Path(source.name), image.shape, out["boxes"][found], names, plane=plane))
    return frames
