"""Training frames for the plane entries, as other hospitals' scanners might have shown them."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle

import cv2
import numpy as np
import tensorflow as tf

from tfsono.data import ClassifiedFrame
from tfsono.data.augment import OTHER_SCANNERS, Augmentation, warp_image
from tfsono.data.readers import read_image
from tfsono.data.stream import batch_stream
from tfsono.data.synthetic.decoys import decoy, detailed_heart, no_ultrasound, probe_field, shapeless_tissue

_SIZE = (264, 384)  # one and a half times a network's region; the sector crop sets the aspect ratio anyway
_AUGMENTATION = dataclasses.replace(
    OTHER_SCANNERS,
    rotation_degrees=22,
    zoom=(0.85, 1.45),
    stretch=0.2,
    upside_down_probability=0.1,
    markings_probability=0.45,
)
# Some departments zoom in on the heart and nothing else, so that the zoom alone would give the class away.
_WIDE_VIEW = dataclasses.replace(_AUGMENTATION, zoom=(0.5, 0.85), upside_down_probability=0.0)
_WIDE_VIEW_PROBABILITY = 0.3
# The brain planes differ in fine structures, which the other changes often wash out.
_MILD = Augmentation(zoom=(0.9, 1.45), speckle=0.08, markings_probability=0.35)
_MILD_PROBABILITY = 0.3
_BACKGROUNDS = 200
_DECOY_SHARE = 0.13
_DECOYS = (decoy, decoy, decoy, detailed_heart, no_ultrasound, no_ultrasound)
_POOR_SCAN_SHARE = 0.12
_MIXUP_ALPHA = 0.25  # of the beta distribution; most blends are nearly one frame

Change = Callable[[np.ndarray, np.random.Generator], np.ndarray]


class PlaneFrames:
    """Labelled frames in memory, at one size, and any number of changed copies of them."""

    def __init__(self, frames: Sequence[ClassifiedFrame], seed: int) -> None:
        self.labels = np.array([frame.label for frame in frames])
        self.pixels = [_resized(read_image(frame.image)) for frame in frames]
        rng = np.random.default_rng(seed)
        self._backgrounds = [
            _resized(shapeless_tissue(self.pixels[row], rng).astype(np.uint8))
            for row in rng.permutation(len(frames))[:_BACKGROUNDS]
        ]
        self._fields = [probe_field(_SIZE, rng.uniform(0.2, 0.5), rng) for _ in self._backgrounds]

    def decoys(self, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        rows = rng.integers(len(self.pixels), size=count)
        return [_resized(draw(self.pixels[row], rng)) for draw, row in zip(cycle(_DECOYS), rows)]

    def evenly(
        self, change: Change, count: int, rng: np.random.Generator, classes: Sequence[str]
    ) -> Iterator[np.ndarray]:
        """Changed frames, of each class equally often."""
        rows = [np.flatnonzero(self.labels == name) for name in np.unique(self.labels) if name in classes]
        for index in range(count):
            yield _resized(change(self.pixels[rng.choice(rows[index % len(rows)])], rng))

    def elsewhere(self, frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One of `pixels` or of `decoys`, with another field of view, image quality and markings."""
        background, field = (pool[rng.integers(len(pool))] for pool in (self._backgrounds, self._fields))
        if rng.random() < _MILD_PROBABILITY:
            return _MILD.change_appearance(warp_image(frame, _MILD.draw_warp(_SIZE, rng)), rng)
        if rng.random() < _WIDE_VIEW_PROBABILITY:
            frame = _amid(frame, background, rng) * field
        else:
            frame = warp_image(frame, _AUGMENTATION.draw_warp(_SIZE, rng))
        return _AUGMENTATION.change_appearance(_degraded(frame, background, rng), rng)

    def batches(
        self, classes: Sequence[str], decoys: Sequence[np.ndarray], size: int, seed: int, start_batch: int
    ) -> tf.data.Dataset:
        """Endless changed frames, blended in pairs, and their shares of `classes`. Decoys are of the last.

        A class is drawn in proportion to the root of its count, so that the rare ones are learnt too.
        """
        rows = [np.flatnonzero(self.labels == name) for name in classes]
        shares = np.sqrt([len(members) for members in rows])

        def one(rng: np.random.Generator) -> tuple[np.ndarray, int]:
            if rng.random() < _DECOY_SHARE:
                return self.elsewhere(decoys[int(rng.integers(len(decoys)))], rng), len(classes) - 1
            index = rng.choice(len(classes), p=shares / shares.sum())
            change = poor_scan if rng.random() < _POOR_SCAN_SHARE else self.elsewhere
            return change(self.pixels[rng.choice(rows[index])], rng), index

        def batch(_: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            frames, indices = zip(*(one(rng) for _ in range(size)), strict=True)
            return _mixed_up(frames, np.eye(len(classes), dtype=np.float32)[list(indices)], rng)

        return batch_stream(
            batch, 1, batch_size=1, shuffle=False, seed=seed, repeat=True, start_batch=start_batch
        ).unbatch()


def _mixed_up(
    frames: Sequence[np.ndarray], targets: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Mixup: each frame and its target take on a share of the previous one's."""
    own = 0.5 + np.abs(rng.beta(_MIXUP_ALPHA, _MIXUP_ALPHA, len(frames)) - 0.5)
    blends = [
        cv2.addWeighted(frames[at], share, frames[at - 1], 1 - share, 0) for at, share in enumerate(own)
    ]
    targets = own[:, None] * targets + (1 - own[:, None]) * np.roll(targets, 1, axis=0)
    return np.array(blends)[..., None], targets.astype(np.float32)


def poor_scan(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One of `PlaneFrames.pixels` at its worst: blurred, hazy and noisy, and often small in a whole fan."""
    field = np.ones(_SIZE, bool)
    if rng.random() < 0.6:
        above, below, aside = rng.integers((10, 10, 70), (130, 160, 170)).tolist()
        frame = _resized(
            cv2.copyMakeBorder(frame[12:-12, 66:-66], above, below, aside, aside, cv2.BORDER_REFLECT)
        )
        field = probe_field(_SIZE, rng.uniform(0.15, 0.5), rng)
    echo = cv2.GaussianBlur(
        frame.astype(np.float32), (0, 0), rng.uniform(0.5, 3.6), sigmaY=rng.uniform(0.4, 1.6)
    )
    grain = cv2.resize(rng.standard_normal(tuple(rng.integers(50, 300, 2)), np.float32), _SIZE[::-1])
    echo = (echo + rng.uniform(0, 35)) * (1 + rng.uniform(0, 0.25) * grain) * field
    return _AUGMENTATION.change_appearance(echo.clip(0, 255).astype(np.uint8), rng)


def _resized(frame: np.ndarray) -> np.ndarray:
    return cv2.resize(frame, _SIZE[::-1], interpolation=cv2.INTER_AREA)


def _amid(frame: np.ndarray, background: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The frame, shrunk, fading into tissue of about its own brightness."""
    warp = _WIDE_VIEW.draw_warp(_SIZE, rng)
    down, across = np.ogrid[-1:1:33j, -1:1:48j]
    vignette = cv2.resize(np.clip((1.1 - np.hypot(down, across)) * 4, 0, 1).astype(np.float32), _SIZE[::-1])
    share = warp_image(vignette, warp)
    gain = rng.uniform(0.6, 1.4) * np.vdot(frame, vignette) / vignette.sum() / max(background.mean(), 1)
    return cv2.blendLinear(
        warp_image(frame, warp), cv2.convertScaleAbs(background, alpha=gain), share, 1 - share
    )


def _degraded(frame: np.ndarray, clutter: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What low-cost scanners do: haze in the fluid, automatic gain, speckle reduction, few scan lines."""
    inside = frame
    if rng.random() < 0.35:
        frame = cv2.addWeighted(frame, rng.uniform(0.6, 1), clutter, rng.uniform(0, 0.25), rng.uniform(0, 30))
    if rng.random() < 0.15:
        frame = cv2.createCLAHE(rng.uniform(1, 3), (4, 4)).apply(frame)
    if rng.random() < 0.2:
        frame = cv2.medianBlur(frame, int(rng.choice([3, 5])))
    if rng.random() < 0.3:
        across, down = rng.uniform((0.22, 0.4), (0.7, 0.9))
        frame = cv2.resize(cv2.resize(frame, None, None, across, down, cv2.INTER_AREA), _SIZE[::-1])
    return cv2.copyTo(frame, cv2.dilate(cv2.compare(inside, np.array(1.0), cv2.CMP_GT), np.ones((5, 5))))
