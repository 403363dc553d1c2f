"""Recipes for a user's own plane classifiers, from a CSV of labels or from a folder for each class."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfsono import zoo
from tfsono.data import Augmentation, ClassifiedFrame, classification_dataset, read_classes
from tfsono.data.labels import frame_classes
from tfsono.data.labels.splits import patients_of
from tfsono.errors import InputError
from tfsono.files import PathLike
from tfsono.training import imagenet
from tfsono.training.loop import fit_resumably
from tfsono.training.plane_frames import PlaneFrames
from tfsono.training.plane_other import DECOY_KINDS, fit_other
from tfsono.training.recipes import Job
from tfsono.zoo.core.frames import MAX_SIDE_PX
from tfsono.zoo.planes.heart_planes import HeartPlanes
from tfsono.zoo.planes.plane_networks import PlaneNetwork, ResNet18, SonoNet

BATCH_SIZE = 24
IMAGENET_RATE = 2.5e-3
_SCRATCH_RATE = 1e-3
_TUNED_TRUNK_RATE = 0.1
_TRAINING_SIDE_PX = 448  # about twice a network's region, and half the cost of augmenting whole frames
# The crop undoes moves and zooming out, and jitters its own box.
_AUGMENTATION = Augmentation(rotation_degrees=20, zoom=(0.85, 1.3), blur_probability=0.25)


def fit_pipeline(model: HeartPlanes, frames: Sequence[ClassifiedFrame]) -> HeartPlanes:
    frames = [frame for frame in frames if frame.label in model.classes]
    figures = model.fit(
        classification_dataset(frames, model.classes, augment=False, batch_size=8, max_side=MAX_SIDE_PX),
        groups=patients_of(frames),
    ).history
    print(f"{len(frames)} frames; held-out accuracy {figures['accuracy'][0]:.3f}", file=sys.stderr)
    return model


def fit_network(
    model: PlaneNetwork,
    frames: Sequence[ClassifiedFrame],
    steps: int,
    checkpoint: Path,
    seed: int = 0,
    is_trained: bool = False,
) -> PlaneNetwork:
    """Train a new network, a ResNet from ImageNet; or with `is_trained`, tune all of a trained one gently."""
    frames = [frame for frame in frames if frame.label in model.classes]
    peak_rate, trunk_rate = _SCRATCH_RATE, 1.0
    if is_trained:
        model.trainable = True
        peak_rate, trunk_rate = model.tuning_rate, _TUNED_TRUNK_RATE
    elif isinstance(model, ResNet18):
        imagenet.load_resnet18(model.trunk, freeze_stem=True)
        peak_rate = IMAGENET_RATE
    fit_resumably(
        model,
        lambda step: classification_dataset(
            frames,
            model.classes,
            absent_ok=True,
            batch_size=BATCH_SIZE,
            augment=_AUGMENTATION,
            max_side=_TRAINING_SIDE_PX,
            seed=seed,
            repeat=True,
            start_batch=step,
        ),
        steps=steps,
        peak_rate=peak_rate,
        trunk_rate=trunk_rate,
        checkpoint=checkpoint,
    )
    # A plane that is rare in the labels is no less likely in use. Half the correction suits F1 best.
    counts = Counter(frame.label for frame in frames)
    log_counts = np.log([max(counts[name], 1) for name in model.classes])
    model.class_scores.bias.assign_sub((log_counts - log_counts.mean()) / 2)
    return model


def trained_network(name: PathLike) -> PlaneNetwork:
    """An entry or a `.keras` file to start from."""
    model = zoo.load(name)
    if not isinstance(model, PlaneNetwork):
        raise InputError(f"{name}: no plane network; give fetal_planes_cnn or a converted SonoNet")
    return model


def heart_planes(job: Job) -> HeartPlanes:
    """The published pipeline, on whatever classes the labels have. With `--val`, it can answer `other`."""
    frames = job.train_records(read_classes)
    model = fit_pipeline(
        HeartPlanes(classes=frame_classes(frames), decoy_kinds=DECOY_KINDS, seed=job.seed), frames
    )
    if job.val:
        train, val = job.train_and_val(read_classes)
        fit_other(model, PlaneFrames(train, job.seed), val, job.seed)
    return model


def resnet18(job: Job) -> PlaneNetwork:
    frames = job.train_records(read_classes)
    model = ResNet18(classes=frame_classes(frames))
    return fit_network(model, frames, job.steps or 1000, job.checkpoint("network"), job.seed)


def sononet32(job: Job) -> PlaneNetwork:
    frames = job.train_records(read_classes)
    model = SonoNet(classes=frame_classes(frames))
    return fit_network(model, frames, job.steps or 3000, job.checkpoint("network"), job.seed)


def tuned_planes(job: Job) -> PlaneNetwork:
    """The network in `--start`, tuned for the labels' classes."""
    if not job.start:
        raise InputError("the tuned_planes recipe needs --start: fetal_planes_cnn, or a converted SonoNet")
    frames = job.train_records(read_classes)
    model = trained_network(job.start).copy(classes=frame_classes(frames))
    return fit_network(model, frames, job.steps or 300, job.checkpoint("network"), job.seed, is_trained=True)
