"""The recipe for `head_unet`."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np
import tensorflow as tf

from tfsono.anatomy import PLANES
from tfsono.data.augment import Augmentation
from tfsono.data.labels import ClassifiedFrame, MaskedFrame, read_classes, read_masks
from tfsono.data.options import DatasetOptions
from tfsono.data.pipelines import classification_dataset, segmentation_dataset
from tfsono.errors import InputError
from tfsono.training.logistic import fit_logistic
from tfsono.training.recipes import Job
from tfsono.training.segmenters import train_unet
from tfsono.zoo.segmentation.unet import UNet

_STEPS = 2200
_AUGMENTATION = Augmentation(rotation_degrees=25, zoom=(0.8, 1.15), stretch=0.12, shift=0.08)
_HEAD_LABELS = (*PLANES[:3], "brain_other", "brain", "head")
_PRESENCE_MASKED_FRAMES = 300


def head_unet(job: Job) -> UNet:
    """Learns from frames with filled skull masks.

    From `--class-labels` it learns to tell a head from other round things. The three head
    planes, `brain_other`, `brain` and `head` are heads, and every other class is none.
    """
    train = job.train_and_val(read_masks)[0]
    classified = job.train_records(read_classes, job.class_labels) if job.class_labels else []
    if classified and all(_shows_head(frame) for frame in classified):
        raise InputError(f"{job.class_labels}: every frame shows a head; some must show something else")

    def batches_from(step: int) -> tf.data.Dataset:
        return segmentation_dataset(
            train, batch_size=8, augment=_AUGMENTATION, seed=job.seed, repeat=True, start_batch=step
        )

    settings = {"classes": ["head"], "view": "close_up", "mirror": True, "widths": (128, 96, 64, 32)}
    model = train_unet(job, batches_from, _STEPS, name="head_unet", **settings)
    if classified:
        _fit_presence(model, train, classified, job.seed)
    return model


def _shows_head(frame: ClassifiedFrame) -> bool:
    return frame.label.casefold() in _HEAD_LABELS


def _fit_presence(
    model: UNet, masked: Sequence[MaskedFrame], classified: Sequence[ClassifiedFrame], seed: int
) -> None:
    """Fit the layer that says whether the outlined thing is a head, on the finished network's features."""
    unmirrored = model.copy(mirror=False)  # half the work, and nearly the same features
    describe = tf.function(
        lambda images: unmirrored.last_pass(images).features,
        input_signature=[model.input_signature()],
        autograph=False,
    )
    names = ("no head", "head")
    frames = [
        dataclasses.replace(frame, label=names[_shows_head(frame)], declared_classes=names)
        for frame in classified
    ]
    chosen = masked[:: -(-len(masked) // _PRESENCE_MASKED_FRAMES)]
    options: DatasetOptions = {"batch_size": 8, "augment": _AUGMENTATION, "seed": seed, "split": "all"}
    batches = [
        *classification_dataset(frames, names, absent_ok=True, **options),
        *((images, np.any(masks, (1, 2, 3))) for images, masks in segmentation_dataset(chosen, **options)),
        *((images, np.zeros(len(images))) for images in _non_scans(np.random.default_rng(seed))),
    ]
    features = np.concatenate([describe(images) for images, _ in batches])
    is_head = np.concatenate([labels for _, labels in batches]) > 0
    model.presence.set_weights(fit_logistic(features, is_head, cost=0.1, iterations=500))


def _non_scans(rng: np.random.Generator) -> Iterable[np.ndarray]:
    """Flat frames, and noise of every grain."""
    for cells in (1, 2, 4, 8, 16, 32, 64, 256):
        noise = tf.image.resize(rng.uniform(0, 255, (6, cells, cells, 1)), (256, 320), "bicubic").numpy()
        yield np.clip(noise * np.linspace(0, 1, 6)[:, None, None, None], 0, 255).astype(np.uint8)
