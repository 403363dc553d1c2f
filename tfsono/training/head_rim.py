"""The second stage of `head_unet`'s recipe: the network that corrects the outline, from annotated heads."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfsono.data.augment import warp_image
from tfsono.data.stream import batch_stream
from tfsono.ellipses import Ellipse
from tfsono.layers.head.skull import Skull
from tfsono.training.folding import transfer
from tfsono.training.head_augment import APPEARANCE, Example, no_anatomy, spoilt
from tfsono.training.head_stream import found_skulls
from tfsono.training.loop import fit_resumably
from tfsono.training.recipes import Job
from tfsono.zoo.head import rim
from tfsono.zoo.head.skull_unet import SkullUNet

FRAME_SIZE = (416, 608)  # holds HC18's frames unshrunk
_STEPS, _BATCH_SIZE = 7000, 32
# Shares of the stream: annotated heads, other heads, other organs, and generated pictures.
_SHARES = np.array([0.66, 0.12, 0.14, 0.08])
_MIN_PRESENCE = 0.7  # chosen on validation frames
_STRIPS_A_FRAME = 2  # changing a frame costs more than a strip's training does
# Milder than the first stage's: blur and gain move an echo's edge, which is what is being measured.
_CHANGES = dataclasses.replace(
    APPEARANCE, zoom=(0.75, 1.1), stretch=0.2, shift=0.03, gain=0.3, gamma=0.4, markings_probability=0.15
)


class _Outlined(NamedTuple):
    """A frame and an ellipse in it. Only an annotated one teaches offsets; any teaches what a skull is."""

    image: np.ndarray
    ellipse: Ellipse
    is_head: bool
    is_annotated: bool = False


def with_rim(
    job: Job, unet: SkullUNet, annotated: Sequence[Example], classified: Sequence[Example]
) -> SkullUNet:
    """`unet` with a trained rim network. The frames are of `FRAME_SIZE`."""

    def as_found(images: Sequence[np.ndarray], is_head: bool) -> list[_Outlined]:
        return [_Outlined(*pair, is_head) for pair in zip(images, found_skulls(unet, images), strict=True)]

    rng = np.random.default_rng(job.seed)
    others = [one.image for one in (*annotated, *classified) if not one.is_head]
    groups = [
        [_Outlined(one.image, one.skull, True, True) for one in annotated if one.skull],
        as_found([one.image for one in classified if one.is_head], True),
        as_found(others, False),
        as_found([no_anatomy(image, rng) for image in others or [one.image for one in annotated]], False),
    ]
    model = SkullUNet(name=unet.name, refine_rim=True, min_presence=_MIN_PRESENCE)
    transfer(unet, model)
    fit_resumably(
        model.rim,
        partial(_strip_stream, groups, job.seed),
        steps=job.steps or _STEPS,
        peak_rate=2e-3,
        checkpoint=job.checkpoint("rim"),
        loss=_strip_loss,
    )
    return model


def _strip_stream(groups: Sequence[Sequence[_Outlined]], seed: int, start_batch: int) -> tf.data.Dataset:
    """Strips around ellipses that are a little off, and the targets of `_strip_loss`."""
    shares = _SHARES * [*map(bool, groups)]

    def draw(_: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        group = groups[rng.choice(len(groups), p=shares / shares.sum())]
        image, ellipse, is_head, is_annotated = group[int(rng.integers(len(group)))]
        warp = _CHANGES.draw_warp(image.shape, rng)
        ellipse = ellipse.warped(warp)
        image = _CHANGES.change_appearance(spoilt(warp_image(image, warp), ellipse, rng, 0.02), rng, ellipse)
        return image, np.array(ellipse, np.float32), np.array([is_head, is_annotated], np.float32)

    def strips(images: tf.Tensor, rows: tf.Tensor, flags: tf.Tensor) -> list[tf.Tensor]:
        truth, parts = Skull.from_rows(rows), []
        for _ in range(_STRIPS_A_FRAME):
            rough = truth.jittered(rim.TRAINING_JITTER)
            parts.append((rim.strip_of(images, rough), tf.concat([rim.true_offsets(rough, truth), flags], 1)))
        return tf.nest.map_structure(lambda *halves: tf.concat(halves, axis=0), *parts)

    frames = _BATCH_SIZE // _STRIPS_A_FRAME
    return batch_stream(
        draw, frames, batch_size=frames, shuffle=False, seed=seed, repeat=True, start_batch=start_batch
    ).map(strips)


def _strip_loss(targets: tf.Tensor, answers: tf.Tensor) -> tf.Tensor:
    offsets = targets[:, -1] * rim.offset_loss(targets[:, :-2], answers[:, :-1])
    return offsets + 0.3 * keras.losses.binary_crossentropy(targets[:, -2:-1], answers[:, -1:], True)
