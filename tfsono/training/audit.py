"""The recipe for the scan audit."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfsono.assess.text import counted
from tfsono.data.labels import LabelledFrame, box_classes, read_boxes
from tfsono.data.labels.folders import IMAGE_SUFFIXES, files_under
from tfsono.data.labels.splits import patients_of, select_if_split
from tfsono.data.readers import image_size
from tfsono.errors import InputError
from tfsono.evaluation.audit import examples_of
from tfsono.layers.audit.point_expert import KINDS
from tfsono.layers.audit.point_features import FEATURE_SETS
from tfsono.training.recipes import Job
from tfsono.zoo.audit.genital_region import GenitalRegion
from tfsono.zoo.audit.settings import refuse_sexed_names


def genital_region(job: Job) -> GenitalRegion:
    """Learns the boxes of `--class`. Each `--negatives` is a folder of pictures that do not show the region.

    Thresholds come from five folds by patient, so val frames are not needed.
    """
    frames = select_if_split(read_boxes(job.labels), "train")
    wanted = _class_to_learn(box_classes(frames), job)
    model = GenitalRegion(seed=job.seed)
    frames += [frame for folder in job.negatives for frame in _negatives(folder)]
    images_and_boxes = examples_of(frames, wanted)
    gm = model.fit(images_and_boxes, groups=patients_of(frames)).history["gm"][0]
    weights = model.best_point.fusion.numpy()
    for name, expert, weight in zip(FEATURE_SETS, model.experts, weights, strict=True):
        print(f"{name}: {KINDS[int(expert.choice)]}, weight {weight:.0f}", file=sys.stderr)
    print(f"{len(frames)} frames; held-out GM {gm:.3f} at threshold {model.threshold:.3f}", file=sys.stderr)
    return model


def _class_to_learn(found: Sequence[str], job: Job) -> str:
    """The name only picks the boxes. It is not kept, and no message repeats it."""
    refuse_sexed_names(found)
    chosen = [
        name for name in found if job.class_name is None or name.casefold() == job.class_name.casefold()
    ]
    if len(chosen) != 1:
        raise InputError(
            f"{job.labels}: it has {counted(len(found), 'class name')}; give one of them with --class"
        )
    return chosen[0]


def _negatives(folder: Path) -> list[LabelledFrame]:
    images = list(files_under(folder, IMAGE_SUFFIXES)) if folder.is_dir() else []
    if not images:
        raise InputError(f"{folder}: --negatives takes a folder of pictures that do not show the region")
    return [LabelledFrame(image, image_size(image), np.zeros((0, 4)), ()) for image in images]
