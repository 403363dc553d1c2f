"""Training frames for the plane entries, as other hospitals' scanners might have shown them."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np
import tensorflow as tf

from tfsono.data import ClassifiedFrame
from tfsono.data.augment import OTHER_SCANNERS, Augmentation, warp_image
from tfsono.data.readers import read_image
from tfsono.data.stream import batch_stream
from tfsono.data.synthetic.decoys import decoy, probe_field, shapeless_tissue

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
_DECOY_SHARE = 0.12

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
        return [_resized(decoy(self.pixels[row], rng)) for row in rng.integers(len(self.pixels), size=count)]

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
        """Endless changed frames and their indices into `classes`. The decoys are of the last class.

        A class is drawn in proportion to the root of its count, so that the rare ones are learnt too.
        """
        rows = [np.flatnonzero(self.labels == name) for name in classes]
        shares = np.sqrt([len(members) for members in rows])

        def example(_: int, rng: np.random.Generator) -> tuple[np.ndarray, np.int32]:
            if rng.random() < _DECOY_SHARE:
                index, frame = len(classes) - 1, decoys[int(rng.integers(len(decoys)))]
            else:
                index = rng.choice(len(classes), p=shares / shares.sum())
                frame = self.pixels[rng.choice(rows[index])]
            return self.elsewhere(frame, rng)[..., None], np.int32(index)

        return batch_stream(
            example, 1, batch_size=size, shuffle=False, seed=seed, repeat=True, start_batch=start_batch
        )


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
    """What low-cost scanners do: haze in the fluid, speckle reduction, and few scan lines."""
    inside = frame
    if rng.random() < 0.35:
        frame = cv2.addWeighted(frame, rng.uniform(0.6, 1), clutter, rng.uniform(0, 0.25), rng.uniform(0, 30))
    if rng.random() < 0.2:
        frame = cv2.medianBlur(frame, int(rng.choice([3, 5])))
    if rng.random() < 0.3:
        across, down = rng.uniform((0.22, 0.4), (0.7, 0.9))
        frame = cv2.resize(cv2.resize(frame, None, None, across, down, cv2.INTER_AREA), _SIZE[::-1])
    return cv2.copyTo(frame, cv2.dilate(cv2.compare(inside, np.array(1.0), cv2.CMP_GT), np.ones((5, 5))))
