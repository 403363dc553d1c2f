"""The recipe for `head_unet`."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfsono import zoo
from tfsono.data.augment import warp_image
from tfsono.data.labels import ClassifiedFrame, MaskedFrame, read_classes, read_masks
from tfsono.data.labels.planes import shows_head
from tfsono.data.readers import read_image
from tfsono.data.stream import batch_stream
from tfsono.ellipses import fit_ellipse
from tfsono.errors import InputError
from tfsono.training import imagenet
from tfsono.training.head_augment import APPEARANCE, Example, no_anatomy, spoilt
from tfsono.training.head_rim import FRAME_SIZE, with_rim
from tfsono.training.loop import fit_resumably
from tfsono.training.recipes import Job
from tfsono.zoo.head.skull_unet import SkullUNet

_STEPS, _BATCH_SIZE = 3200, 16
_SIZE = (320, 448)  # of a training frame; a typical head is still larger there than in the U-Net's crop
# Shares of the stream: annotated heads, model-labelled heads, other organs, and generated pictures.
_SHARES = np.array([0.47, 0.27, 0.18, 0.08])
_USUAL = dataclasses.replace(APPEARANCE, rotation_degrees=22, zoom=(0.75, 1.25), stretch=0.15, shift=0.1)
_POSES = (
    *[_USUAL] * 6,
    *[dataclasses.replace(_USUAL, rotation_degrees=90)] * 2,
    *[dataclasses.replace(_USUAL, rotation_degrees=45, zoom=(0.25, 0.75), shift=0.2)] * 2,
)


def head_unet(job: Job) -> SkullUNet:
    """Learns from frames with filled skull masks, and from `--class-labels` what else there is.

    Of those, the three brain planes, `brain_other`, `brain` and `head` are heads, which the shipped
    `head_unet` outlines. Every other class is no head.
    """
    masked = job.train_and_val(read_masks)[0]
    classified = job.train_records(read_classes, job.class_labels) if job.class_labels else []
    heads = [one for one in classified if shows_head(one.label)]
    if classified and len(heads) == len(classified):
        raise InputError(f"{job.class_labels}: every frame shows a head; some must show something else")
    others = _classified([one for one in classified if not shows_head(one.label)], _SIZE)
    unet = _fit_unet(job, [_annotated(masked, _SIZE), _model_labelled(heads), others])
    return with_rim(job, unet, _annotated(masked, FRAME_SIZE), _classified(classified, FRAME_SIZE))


def _fit_unet(job: Job, groups: Sequence[Sequence[Example]]) -> SkullUNet:
    model = SkullUNet(name="head_unet")
    for network in (model.network, model.skull_finder.network):
        imagenet.load_resnet18(network)
        network.get_layer("trunk_conv1").trainable = False
    fit_resumably(
        model,
        lambda step: _stream(groups, job.seed, step),
        steps=job.steps or _STEPS,
        peak_rate=1.2e-3,
        trunk_rate=0.3,
        checkpoint=job.checkpoint("skull"),
    )
    return model


def _annotated(frames: Sequence[MaskedFrame], size: tuple[int, int]) -> list[Example]:
    masks = ((frame, frame.read_mask()) for frame in frames)
    return [
        Example(read_image(one.image), fit_ellipse(mask), bool(mask.any())).fitted(size)
        for one, mask in masks
    ]


def _classified(frames: Sequence[ClassifiedFrame], size: tuple[int, int]) -> list[Example]:
    return [Example(read_image(one.image), None, shows_head(one.label)).fitted(size) for one in frames]


def _model_labelled(heads: Sequence[ClassifiedFrame]) -> list[Example]:
    if not heads:
        return []
    teacher = zoo.load("head_unet")
    images = (read_image(frame.image) for frame in heads)
    return [Example(one, fit_ellipse(teacher.predict(one)["mask"][0]), True).fitted(_SIZE) for one in images]


def _stream(groups: Sequence[Sequence[Example]], seed: int, start_batch: int) -> tf.data.Dataset:
    shares = _SHARES * [*map(bool, groups), True]
    backgrounds = groups[2]

    def draw(_: int, rng: np.random.Generator) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        kind = rng.choice(len(shares), p=shares / shares.sum())
        group = groups[kind % len(groups)]
        image, skull, is_head = group[int(rng.integers(len(group)))]
        if kind == len(groups):
            image, skull, is_head = no_anatomy(image, rng), None, False
        pose = _POSES[rng.integers(len(_POSES))]
        warp = pose.draw_warp(_SIZE, rng)
        moved, skull = warp_image(image, warp), skull and skull.warped(warp)
        if pose.zoom[1] < 1:  # the model trims black borders, which would make a small head large again
            moved[0, 0] = moved[-1, -1] = 255
            if backgrounds and rng.random() < 0.6:
                around = warp_image(np.full(_SIZE, 255, np.uint8), warp) < 255
                moved[around] = backgrounds[int(rng.integers(len(backgrounds)))].image[around]
        moved = APPEARANCE.change_appearance(spoilt(moved, skull, rng, 0.05), rng, skull)
        return moved[..., None], {
            "skull": np.array(skull or (0,) * 5, np.float32),
            "head": np.array(is_head, np.float32),
        }

    return batch_stream(
        draw,
        _BATCH_SIZE,
        batch_size=_BATCH_SIZE,
        shuffle=False,
        seed=seed,
        repeat=True,
        start_batch=start_batch,
    )
