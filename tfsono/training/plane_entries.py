"""Recipes for the two shipped plane classifiers, which must hold up on other hospitals' scanners."""

from collections.abc import Sequence

import numpy as np

from tfsono.data import ClassifiedFrame, read_classes
from tfsono.data.labels import frame_classes
from tfsono.data.labels.splits import patients_of
from tfsono.data.readers import read_image
from tfsono.training import imagenet
from tfsono.training.folding import transfer
from tfsono.training.loop import fit_resumably
from tfsono.training.plane_frames import PlaneFrames
from tfsono.training.plane_other import DECOY_KINDS, fit_other
from tfsono.training.planes import BATCH_SIZE, IMAGENET_RATE
from tfsono.training.recipes import Job
from tfsono.zoo.planes.heart_planes import HeartPlanes
from tfsono.zoo.planes.plane_networks import ResNet18
from tfsono.zoo.planes.view_names import OTHER

_MAX_CHANGED_COPIES = 4
_COMMONEST_PLANE_LOGIT = 0.6  # chosen on val


def _standard_planes(frames: Sequence[ClassifiedFrame]) -> list[str]:
    """`brain_other` is left out too: an oblique head is neither one of the planes nor foreign to them."""
    return [name for name in frame_classes(frames) if not name.casefold().endswith(OTHER)]


def _prior_logits(frames: PlaneFrames, planes: Sequence[str]) -> np.ndarray:
    """Training weighs the commonest plane below its share, so its neighbours take its doubtful frames."""
    commonest = np.argmax([np.count_nonzero(frames.labels == name) for name in planes])
    return _COMMONEST_PLANE_LOGIT * np.eye(len(planes), dtype=np.float32)[commonest]


def fetal_planes_cnn(job: Job) -> ResNet18:
    """`other` is a class in training, so that the features tell it apart, and becomes `novelty` after."""
    train, val = job.train_and_val(read_classes)
    planes, frames = _standard_planes(train), PlaneFrames(train, job.seed)
    decoys = frames.decoys(1 + len(train) * 4 // 3, np.random.default_rng(job.seed))
    model = ResNet18(
        classes=[*planes, OTHER],
        depths=(2, 2, 2),
        region_size=(176, 240),
        mirror_average=True,
        erase_markings=True,
        decoy_kinds=DECOY_KINDS,
    )
    imagenet.load_resnet18(model.trunk, freeze_stem=True)
    fit_resumably(
        model,
        lambda step: frames.batches(model.classes, decoys, BATCH_SIZE, job.seed, step),
        steps=job.steps or 5000,
        peak_rate=IMAGENET_RATE,
        checkpoint=job.checkpoint("network"),
    )
    folded = ResNet18.from_config({**model.get_config(), "batch_norm": False})
    transfer(model, folded)
    entry = folded.copy(classes=planes)
    entry.class_scores.bias.assign_add(_prior_logits(frames, planes))
    fit_other(entry, frames, val, job.seed)
    return entry


def fetal_planes_svm(job: Job) -> HeartPlanes:
    """It is fitted on each frame, its mirror image, and changed copies: more of those for rarer planes."""
    train, val = job.train_and_val(read_classes)
    planes, frames = _standard_planes(train), PlaneFrames(train, job.seed)
    rng, views, rows = np.random.default_rng(job.seed), [], []
    members = [np.flatnonzero(frames.labels == name) for name in planes]
    mean_count = np.mean([len(class_rows) for class_rows in members])
    for class_rows in members:
        copies = int(np.clip(round(2 * mean_count / len(class_rows)), 1, _MAX_CHANGED_COPIES))
        for row in class_rows:
            views += [read_image(train[row].image), frames.pixels[row][:, ::-1]]
            views += [frames.elsewhere(frames.pixels[row], rng) for _ in range(copies)]
            rows += [row] * (2 + copies)
    model = HeartPlanes(
        classes=planes,
        descriptor_bin_size=16,
        words=1000,
        components=256,
        views=1,
        decoy_kinds=DECOY_KINDS,
        seed=job.seed,
    )
    model.fit(views, frames.labels[rows], groups=np.array(patients_of(train))[rows])
    model.svm.sigmoids.assign_add(np.outer([0, 1], _prior_logits(frames, planes)))  # Platt's offsets
    fit_other(model, frames, val, job.seed)
    return model.copy(views=6)  # for those who fit it again on plain frames
