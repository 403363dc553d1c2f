"""Generated scans for testing the audit: two thighs with a marked place between them, and look-alikes.

The marked place is one neutral mound. These scans test the code; they say nothing about patients.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from tfsono.data.augment import Augmentation, warp_boxes, warp_image

SIZE = (320, 360)
_CENTRE = np.array([180.0, 165.0])
_MOUND_BOX = np.array([[-20.0, -20.0, 20.0, 20.0]])
_APPEARANCE = Augmentation(
    speckle=0, shadow=0.8, shadow_probability=0.6, blur_probability=0, gain=0.25, gamma=0.25
)
_DRIFT = Augmentation(mirror=False, rotation_degrees=8, zoom=(0.95, 1.05), stretch=0.03, shift=0.04)
_FLUID, _BONE = 10, 235


class ThighScan(NamedTuple):
    image: np.ndarray  # uint8 (320, 360)
    boxes: np.ndarray  # (1, 4) xyxy around the marked place; (0, 4) where there is none


def thigh_scan(seed: int, present: bool) -> ThighScan:
    """One frame. The seed sets the pose, the size, the look-alikes, the shadow and the speckle."""
    return next(_scene(np.random.default_rng([seed, present]), present, 1))


def thigh_clip(seed: int, frames: int, episodes: int, episode_frames: int = 12) -> Iterator[ThighScan]:
    """A sweep through drifting scenes of about a second each, with `episodes` evenly spread among them."""
    rng = np.random.default_rng(seed)
    gaps = np.diff(np.linspace(0, frames - episodes * episode_frames, episodes + 2).astype(int))
    for number, gap in enumerate(gaps):
        while gap:
            length = int(min(gap, rng.integers(8, 50)))
            yield from _scene(rng, False, length)
            gap -= length
        if number < episodes:
            yield from _scene(rng, True, episode_frames)


def _scene(rng: np.random.Generator, present: bool, frames: int) -> Iterator[ThighScan]:
    echo, boxes = _echoes(rng, present)
    echo = _APPEARANCE.change_appearance(cv2.GaussianBlur(echo, (0, 0), sigmaX=2.0, sigmaY=1.2), rng)
    start, end = (_DRIFT.draw_warp(SIZE, rng) for _ in range(2))
    for progress in np.linspace(0, 1, frames):
        warp = start + progress * (end - start)
        top, left = rng.integers(256, size=2)
        speckle = _speckle()[top : top + SIZE[0], left : left + SIZE[1]]
        image = cv2.multiply(warp_image(echo, warp), speckle, dtype=cv2.CV_8U) * _fan()
        yield ThighScan(image, warp_boxes(boxes, warp, SIZE)[0])


def _echoes(rng: np.random.Generator, present: bool) -> tuple[np.ndarray, np.ndarray]:
    womb = cv2.resize(rng.uniform(55, 125, (9, 7)), SIZE[::-1], interpolation=cv2.INTER_CUBIC)
    echo = womb.clip(0, 255).astype(np.uint8)
    pocket = (
        tuple(_CENTRE + rng.uniform(-12, 12, 2)),
        tuple(rng.uniform((200, 150), (280, 210))),
        rng.uniform(-25, 25),
    )
    cv2.ellipse(echo, pocket, _FLUID, -1)
    size, heading = rng.uniform(0.8, 1.2), rng.uniform(0, 2 * np.pi)
    origin = _CENTRE + rng.uniform(-30, 30, 2)
    tissue = int(rng.integers(85, 140))

    def place(ahead: float, aside: float) -> tuple[int, int]:
        turned = complex(ahead, aside) * size * np.exp(1j * heading)
        return round(origin[0] + turned.real), round(origin[1] + turned.imag)

    def blob(at: tuple[float, float], radius: float, level: int) -> None:
        cv2.circle(echo, place(*at), round(radius * size), level, -1)

    def limb(root: tuple[float, float], angle: float, width: float) -> None:
        ends = np.add(root, np.outer([0, 0.2, 0.8, 1], [np.cos(angle), np.sin(angle)]) * rng.uniform(70, 100))
        cv2.line(echo, place(*ends[0]), place(*ends[3]), tissue, round(width * size))
        cv2.line(echo, place(*ends[1]), place(*ends[2]), _BONE, round(5 * size))

    for _ in range(rng.integers(4)):  # loops of cord, and hands
        distance, angle = rng.uniform(55, 110), rng.uniform(0, 2 * np.pi)
        blob(
            (distance * np.cos(angle), distance * np.sin(angle)),
            rng.uniform(5, 12),
            int(rng.integers(90, 190)),
        )
    kind = "thighs" if present else rng.choice(["thighs", "knee", "shins", "trunk"])
    if kind == "thighs":  # without the mound, a plane just beside the one that is looked for
        blob((-48, 0), 42, tissue)
        for side in (-1, 1):
            limb((-25, 28 * side), side * rng.uniform(0.2, 0.6), rng.uniform(28, 36))
    elif kind == "knee":
        for side in (-1, 1):
            limb((-35, 0), side * rng.uniform(0.35, 0.9), rng.uniform(24, 34))
        blob((-35, 0), 9, 180)
    elif kind == "shins":
        for side in (-1, 1):
            limb((-45, 24 * side), rng.uniform(-0.2, 0.2), rng.uniform(20, 30))
    else:
        blob((-25, 0), 55, tissue)
        blob((-35, 12), 13, _FLUID)
        limb((25, 30), rng.uniform(-1, 1), 24)
    if not present:
        return echo, np.zeros((0, 4))
    blob((0, 0), rng.uniform(9, 12), int(rng.integers(150, 200)))
    return echo, _MOUND_BOX * size + np.tile(origin, 2)


@cache
def _speckle() -> np.ndarray:
    """Gains of mean 1, from log-compressed Rayleigh noise whose grain is wider than it is tall."""
    white = np.random.default_rng(0).standard_normal((2, SIZE[0] + 256, SIZE[1] + 256), np.float32)
    amplitude = np.sqrt(np.hypot(*(cv2.GaussianBlur(part, (0, 0), sigmaX=1.6, sigmaY=0.7) for part in white)))
    return amplitude / amplitude.mean()


@cache
def _fan() -> np.ndarray:
    down, across = np.ogrid[140 : 140 + SIZE[0], -SIZE[1] // 2 : SIZE[1] // 2]
    depth_px = np.hypot(across, down)
    return (np.abs(np.arctan2(across, down)) < 0.6) & (depth_px > 150) & (depth_px < 458)
