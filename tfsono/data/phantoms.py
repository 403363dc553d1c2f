"""Generated fetal head scans with their true boxes, for demonstrations and tests. No figure rests on them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from tfsono.anatomy import STRUCTURES
from tfsono.errors import InputError

HEIGHT, WIDTH = 440, 640  # scans are made at this size, and then resized
APEX_XY = (320.0, -260.0)
FAN_DEPTHS_PX = (272.0, 694.0)
FAN_HALF_ANGLE = 0.55
# Centre and half size in head units: x runs from the forehead (-1) to the occiput (1), y away from the probe.
PLACES = {
    "LS": (-0.22, 0.66, 0.17, 0.12),
    "T": (0.06, 0.0, 0.21, 0.27),
    "CP": (0.38, 0.47, 0.12, 0.12),
    "CSP": (-0.29, 0.0, 0.13, 0.10),
    "TV": (0.04, 0.0, 0.13, 0.05),
}


@dataclass(frozen=True, eq=False)
class Phantom:
    image: np.ndarray = field(repr=False)  # uint8 (height, width)
    boxes: np.ndarray  # float32 (structures, 4), xyxy in pixels
    names: tuple[str, ...]  # one for each box
    head_mask: np.ndarray = field(repr=False)  # bool (height, width): inside the skull's middle line


def head_phantom(
    seed: int = 0, size: tuple[int, int] = (HEIGHT, WIDTH), structures: Collection[str] = STRUCTURES
) -> Phantom:
    """A transthalamic plane of `size` (height, width). The seed sets the pose, the gain and the speckle.

    Only the `structures` named are drawn and boxed.
    """
    if unknown := set(structures) - set(STRUCTURES):
        raise InputError(f"cannot draw {', '.join(sorted(unknown))}; choose from {', '.join(STRUCTURES)}")
    random = np.random.default_rng(seed)
    head = _Head(random)
    echo = _surroundings(head, random)
    _draw_brain(echo, head, random, structures)
    image = _imaged(echo, head, random)

    names = tuple(name for name in STRUCTURES if name in structures)
    scale = np.tile([size[1] / WIDTH, size[0] / HEIGHT], 2)
    boxes = np.array([head.box(*PLACES[name]) for name in names]).reshape(-1, 4) * scale
    mask = cv2.resize(head.radius, size[::-1]) <= 1
    return Phantom(cv2.resize(image, size[::-1]), boxes.astype(np.float32), names, mask)


class _Head:
    """The head's pose, and shapes given in head units as soft masks of the frame."""

    def __init__(self, random: np.random.Generator) -> None:
        tilt = random.uniform(-0.15, 0.15)
        length_px = random.uniform(195, 225)
        turn = np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]])
        self._axes = turn * (random.choice([-1, 1]) * length_px, length_px * random.uniform(0.72, 0.77))
        self._centre = np.array([WIDTH / 2, HEIGHT / 2]) + random.uniform(-12, 12, 2)
        pixels = np.stack(np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT)), axis=-1) - self._centre
        self.x, self.y = np.moveaxis(pixels @ np.linalg.inv(self._axes).T, -1, 0).astype(np.float32)
        self.radius = np.hypot(self.x, self.y / (1 + 0.07 * self.x))  # a little wider at the back

    def box(self, x: float, y: float, half_width: float, half_height: float) -> np.ndarray:
        centre = self._centre + self._axes @ (x, y)
        half = np.hypot(*(self._axes * (half_width, half_height)).T)
        return np.concatenate([centre - half, centre + half])

    def oval(
        self, x: float, y: float, half_width: float, half_height: float, edge: float = 0.25
    ) -> np.ndarray:
        distance = np.hypot((self.x - x) / half_width, (self.y - y) / half_height)
        return np.clip((1 - distance) / edge + 0.5, 0, 1)

    def line(self, points: Sequence[tuple[float, float]], width_px: int) -> np.ndarray:
        mask = np.zeros((HEIGHT, WIDTH), np.float32)
        corners = np.rint(np.array(points) @ self._axes.T + self._centre).astype(np.int32)
        cv2.polylines(mask, [corners], False, 1, width_px)
        return cv2.GaussianBlur(mask, (0, 0), sigmaX=3, sigmaY=1.2)


def _paint(echo: np.ndarray, mask: np.ndarray, level: float | np.ndarray) -> None:
    echo += mask * (level - echo)


def _noise(random: np.random.Generator, sigma_x: float, sigma_y: float) -> np.ndarray:
    """Smooth noise of unit variance."""
    noise = cv2.GaussianBlur(
        random.standard_normal((HEIGHT, WIDTH), np.float32), (0, 0), sigmaX=sigma_x, sigmaY=sigma_y
    )
    return noise / noise.std()


def _surroundings(head: _Head, random: np.random.Generator) -> np.ndarray:
    """The womb's wall, fluid, scalp and skull, as echo strengths from 0 to 1."""
    echo = 0.27 * np.exp(0.3 * _noise(random, 22, 5))
    _paint(echo, head.oval(1.1, -0.1, 0.3, 0.6) + head.oval(-1.15, 0.0, 0.25, 0.5), 0.04)
    _paint(echo, head.oval(0, 0, 1.09, 1.12, edge=0.05), 0.22)
    _paint(echo, np.clip((1 - head.radius) * 30, 0, 1), 0.16 * np.exp(0.2 * _noise(random, 10, 4)))
    # Bone is brightest where the beam meets it squarely, and has gaps at the sutures.
    facing = np.abs(head.y) / np.maximum(head.radius, 0.1)
    sutures = (
        1 - 0.6 * np.exp(-(((head.x + 0.55) / 0.04) ** 2)) - 0.6 * np.exp(-(((head.x - 0.8) / 0.03) ** 2))
    )
    _paint(echo, np.exp(-(((head.radius - 1) / 0.038) ** 2)) * sutures, 0.3 + 0.75 * facing)
    return echo


def _draw_brain(
    echo: np.ndarray, head: _Head, random: np.random.Generator, structures: Collection[str]
) -> None:
    _paint(echo, head.oval(0.0, 0.8, 0.55, 0.1, edge=1), 0.07)  # fluid under the far skull
    _paint(echo, head.oval(0.42, 0, 0.2, 0.3, edge=0.8), 0.3 * np.exp(0.25 * _noise(random, 5, 3)))
    _paint(echo, head.line([(-0.93, 0), (-0.44, 0)], 3), 0.7)  # the falx, before and behind
    _paint(echo, head.line([(0.3, 0), (0.93, 0)], 3), 0.55)
    for side in (-1, 1):
        _paint(echo, head.oval(-0.5, 0.17 * side, 0.13, 0.05), 0.05)  # anterior horns
        _paint(echo, head.line([(-0.6, 0.24 * side), (-0.48, 0.22 * side), (-0.38, 0.16 * side)], 2), 0.4)
        if "T" in structures:
            _paint(echo, head.oval(0.07, 0.12 * side, 0.23, 0.18) * (head.y * side > 0), 0.27)
            _paint(echo, head.oval(0.05, 0.12 * side, 0.2, 0.135) * (head.y * side > 0), 0.12)
            _paint(echo, head.line([(0.14, 0.28 * side), (0.27, 0.22 * side), (0.38, 0.1 * side)], 4), 0.48)
    if "CSP" in structures:
        x, y, half_width, half_height = PLACES["CSP"]
        _paint(echo, head.oval(x, y, half_width, half_height), 0.33)
        _paint(echo, head.oval(x, y, 0.8 * half_width, 0.7 * half_height), 0.02)
        for side in (-1, 1):
            _paint(echo, head.line([(x - 0.09, 0.075 * side), (x + 0.1, 0.06 * side)], 3), 0.68)
        _paint(echo, head.oval(x + half_width, y, 0.03, 0.05), 0.4)
    if "TV" in structures:
        x, y, half_width, _ = PLACES["TV"]
        for side in (-1, 1):
            _paint(
                echo,
                head.line(
                    [(x - half_width, 0.008 * side), (x, 0.022 * side), (x + half_width, 0.01 * side)], 2
                ),
                0.72,
            )
    if "CP" in structures:
        x, y, half_width, half_height = PLACES["CP"]
        _paint(echo, head.oval(x + 0.13, y - 0.01, 0.23, 0.13), 0.03)  # the ventricle around it
        _paint(echo, head.line([(x, y + 0.14), (x + 0.2, y + 0.11), (x + 0.33, y + 0.03)], 2), 0.36)
        _paint(echo, head.oval(x, y, half_width, 0.85 * half_height, edge=0.5), 0.55)
    if "LS" in structures:
        x, y, half_width, half_height = PLACES["LS"]
        _paint(echo, head.oval(x, y + 0.05, 0.14, 0.08), 0.22)
        ends = [
            (x - half_width, y + 0.07),
            (x - 0.11, y - 0.06),
            (x + 0.11, y - 0.04),
            (x + half_width, y + 0.1),
        ]
        _paint(echo, head.line(ends, 4), 0.58)


def _imaged(echo: np.ndarray, head: _Head, random: np.random.Generator) -> np.ndarray:
    """What a scanner makes of the echoes: shadows, speckle that follows the beam, and a fan."""
    right, down = np.meshgrid(
        np.arange(WIDTH, dtype=np.float32) - APEX_XY[0], np.arange(HEIGHT, dtype=np.float32) - APEX_XY[1]
    )
    depth_px, angle = np.hypot(right, down), np.arctan2(right, down)
    # The skull's ends shade what lies behind them, and its near side veils the near hemisphere.
    shadow = 1 - 0.75 * np.exp(-(((np.abs(angle) - 0.41) / 0.07) ** 2)) * np.clip(head.y * 3 + 0.3, 0, 1)
    _paint(echo, 0.7 * head.oval(0, -0.62, 0.7, 0.28, edge=0.8), 0.19)

    amplitude = np.hypot(_noise(random, 2.8, 1.1), _noise(random, 2.8, 1.1)) / 1.25  # Rayleigh, mean 1
    columns = (angle / FAN_HALF_ANGLE + 1) * (WIDTH / 2)
    speckle = cv2.remap(
        amplitude, columns, depth_px - FAN_DEPTHS_PX[0], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
    )
    levels = cv2.GaussianBlur(echo * shadow, (0, 0), sigmaX=1.8, sigmaY=0.8)
    levels = levels + (speckle - 1) * 0.42 * levels * (1.1 - levels).clip(0.2)
    in_fan = (np.abs(angle) < FAN_HALF_ANGLE) & (depth_px > FAN_DEPTHS_PX[0]) & (depth_px < FAN_DEPTHS_PX[1])
    grey = 255 * cv2.GaussianBlur(levels, (0, 0), 0.7) * random.uniform(0.85, 1.1) * in_fan
    return np.rint(grey.clip(0, 255)).astype(np.uint8)
