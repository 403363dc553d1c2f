"""Recipes for the plane classifiers. They learn from a CSV of labels, or from a folder for each class."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from tfsono.data import Augmentation, ClassifiedFrame, classification_dataset, decoy, read_classes
from tfsono.data.labels import frame_classes
from tfsono.data.labels.splits import patients_of
from tfsono.data.readers import read_image
from tfsono.training import imagenet
from tfsono.training.folding import transfer
from tfsono.training.loop import fit_resumably
from tfsono.training.recipes import Job
from tfsono.zoo.core.frames import MAX_SIDE_PX
from tfsono.zoo.planes.heart_planes import HeartPlanes
from tfsono.zoo.planes.plane_classifier import PlaneClassifier
from tfsono.zoo.planes.plane_networks import PlaneNetwork, ResNet18, SonoNet

_BATCH_SIZE = 24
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
    model: PlaneNetwork, frames: Sequence[ClassifiedFrame], steps: int, checkpoint: Path, seed: int = 0
) -> PlaneNetwork:
    """A ResNet starts from ImageNet."""
    frames = [frame for frame in frames if frame.label in model.classes]
    if isinstance(model, ResNet18):
        imagenet.load_resnet18(model.trunk, freeze_stem=True)
    fit_resumably(
        model,
        lambda step: classification_dataset(
            frames,
            model.classes,
            absent_ok=True,
            batch_size=_BATCH_SIZE,
            augment=_AUGMENTATION,
            max_side=_TRAINING_SIDE_PX,
            seed=seed,
            repeat=True,
            start_batch=step,
        ),
        steps=steps,
        peak_rate=2.5e-3 if isinstance(model, ResNet18) else 1e-3,
        checkpoint=checkpoint,
    )
    # A plane that is rare in the labels is no less likely in use. Half the correction suits F1 best.
    counts = Counter(frame.label for frame in frames)
    log_counts = np.log([max(counts[name], 1) for name in model.classes])
    model.class_scores.bias.assign_sub((log_counts - log_counts.mean()) / 2)
    return model


def _training_frames(job: Job) -> list[ClassifiedFrame]:
    return job.train_records(read_classes)


def heart_planes(job: Job) -> HeartPlanes:
    """The published pipeline, on whatever classes the labels have. With `--val`, it can answer `other`."""
    frames = _training_frames(job)
    model = fit_pipeline(HeartPlanes(classes=frame_classes(frames), seed=job.seed), frames)
    if job.val:
        _fit_novelty(model, job, *job.train_and_val(read_classes))
    return model


def resnet18(job: Job) -> PlaneNetwork:
    frames = _training_frames(job)
    model = ResNet18(classes=frame_classes(frames))
    return fit_network(model, frames, job.steps or 1000, job.checkpoint("network"), job.seed)


def sononet32(job: Job) -> PlaneNetwork:
    frames = _training_frames(job)
    model = SonoNet(classes=frame_classes(frames))
    return fit_network(model, frames, job.steps or 3000, job.checkpoint("network"), job.seed)


def _standard_planes(frames: Sequence[ClassifiedFrame]) -> list[str]:
    """`other` and `brain_other` are leftovers, too few and too mixed to learn."""
    return [name for name in frame_classes(frames) if not name.casefold().endswith("other")]


def fetal_planes_svm(job: Job) -> HeartPlanes:
    train, val = job.train_and_val(read_classes)
    model = HeartPlanes(
        classes=_standard_planes(train),
        descriptor_bin_size=16,
        words=1000,
        components=256,
        views=6,
        seed=job.seed,
    )
    _fit_novelty(fit_pipeline(model, train), job, train[::2], val, false_share=0.035)
    return model


def fetal_planes_cnn(job: Job) -> PlaneNetwork:
    train, val = job.train_and_val(read_classes)
    model = ResNet18(
        classes=_standard_planes(train), depths=(2, 2, 2), region_size=(176, 240), mirror_average=True
    )
    fit_network(model, train, job.steps or 1200, job.checkpoint("network"), job.seed)
    light = ResNet18.from_config({**model.get_config(), "batch_norm": False})
    transfer(model, light)
    _fit_novelty(light, job, train, val)
    return light


def _fit_novelty(
    model: PlaneClassifier,
    job: Job,
    train: Sequence[ClassifiedFrame],
    val: Sequence[ClassifiedFrame],
    false_share: float = 0.025,
) -> None:
    def pixels(frames: Sequence[ClassifiedFrame]) -> Iterator[np.ndarray]:
        return (read_image(frame.image) for frame in frames if frame.label in model.classes)

    def varied(frames: Sequence[ClassifiedFrame]) -> Iterator[np.ndarray]:
        return (shown for frame in pixels(frames) for shown in (frame, _on_another_screen(frame, rng)))

    rng = np.random.default_rng(job.seed)
    model.fit_novelty(varied(train), varied(val), (decoy(frame, rng) for frame in pixels(train)), false_share)


def _on_another_screen(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Resizing changes speckle, and a border the crop's edges; neither makes a frame foreign."""
    scale = rng.uniform(0.7, 1.6)
    resized = cv2.resize(
        frame,
        None,
        fx=scale,
        fy=scale * rng.uniform(0.9, 1.15),
        interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR,
    )
    margins = rng.integers(0, len(resized) // 5 + 1, (2, 2))
    return np.pad(resized, margins, constant_values=rng.integers(50) * (rng.random() < 0.6))
