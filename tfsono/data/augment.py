"""Random changes to a training frame that a real scan could show, with boxes and masks moved to match."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from tfsono.data.synthetic.markings import draw_markings
from tfsono.ellipses import Ellipse
from tfsono.errors import InputError

MIN_VISIBLE_SHARE = 0.5
_UNIT_GAIN = 128  # Gain maps are uint8, which OpenCV multiplies fastest; this level leaves a pixel as it is.
_NOISE_LEVELS_PER_SIGMA = 32
_NOISE_TILE_PX = 256
_LEVELS = np.linspace(0, 1, 256)
_SHADOW_ROWS, _SHADOW_COLUMNS = np.meshgrid(np.linspace(0, 1, 32), np.linspace(-0.5, 0.5, 48), indexing="ij")
_SHADOW_ANGLES = np.arctan2(_SHADOW_COLUMNS, _SHADOW_ROWS + 0.2)  # From a probe a little above the frame.


@dataclass(frozen=True)
class Augmentation:
    """How far training frames are changed. Each amount is drawn afresh for every frame; 0 turns one off.

    Attributes:
        mirror: Whether half of the frames are mirrored left to right.
        rotation_degrees: The largest turn either way.
        zoom: The least and greatest magnification. Above 1 it crops; (1, 1) turns it off.
        stretch: The largest change of width against height, as a share.
        shift: The largest move, as a share of each side.
        gain: The largest change of brightness, as a share.
        gamma: The exponent on grey levels lies between 1 / (1 + gamma) and 1 + gamma.
        speckle: The largest standard deviation of multiplicative noise.
        shadow: The largest share of brightness that an acoustic shadow takes.
        shadow_probability: How often a frame gets a shadow.
        blur_probability: How often a frame is slightly blurred.
        upside_down_probability: How often a frame is flipped, to put the probe at the bottom.
        sharpen_probability: How often a frame gets a scanner's edge enhancement.
        shading: The largest smooth change of brightness across a frame, as a share.
        markings_probability: How often callipers, dotted lines and lettering are drawn on a frame.
    """

    mirror: bool = True
    rotation_degrees: float = 15.0
    zoom: tuple[float, float] = (0.7, 1.25)
    stretch: float = 0.12
    shift: float = 0.08
    gain: float = 0.3
    gamma: float = 0.35
    speckle: float = 0.15
    shadow: float = 0.5
    shadow_probability: float = 0.3
    blur_probability: float = 0.15
    upside_down_probability: float = 0.0
    sharpen_probability: float = 0.0
    shading: float = 0.0
    markings_probability: float = 0.0

    def __post_init__(self) -> None:
        shares = ("stretch", "shift", "gain", "gamma", "speckle", "shadow", "shading")
        limits = dict.fromkeys((*shares, *(name for name in vars(self) if name.endswith("probability"))), 1)
        for name, limit in (limits | {"rotation_degrees": 180}).items():
            if not 0 <= getattr(self, name) <= limit:
                raise InputError(f"Augmentation: {name} is {getattr(self, name)}; give 0 to {limit}")
        if np.shape(self.zoom) != (2,) or not 0 < self.zoom[0] <= self.zoom[1] < math.inf:
            raise InputError(
                f"Augmentation: zoom is {self.zoom}; give (least, greatest), such as (0.7, 1.25)"
            )

    def draw_warp(self, size: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """A random (2, 3) affine map of (x, y) for a frame of this (height, width)."""
        turn, stretch, shift_x, shift_y, side = rng.uniform(-1, 1, 5)
        zoom = math.exp(rng.uniform(math.log(self.zoom[0]), math.log(self.zoom[1])))
        widen = (1 + self.stretch) ** (stretch / 2)
        angle = math.radians(turn * self.rotation_degrees)
        rotation = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        linear = rotation * (zoom * widen * (-1 if self.mirror and side < 0 else 1), zoom / widen)
        if _happens(self.upside_down_probability, rng):
            linear[1] *= -1
        extent = np.array(size[::-1], float)
        centre = extent / 2 + extent * self.shift * (shift_x, shift_y)
        return np.column_stack([linear, centre - linear @ extent / 2])

    def change_appearance(
        self, image: np.ndarray, rng: np.random.Generator, outline: Ellipse | None = None
    ) -> np.ndarray:
        """Another look for a uint8 (height, width) frame. Only markings, on `outline`, light up black."""
        if rng.random() < self.blur_probability:
            blurred = cv2.GaussianBlur(image, (5, 5), rng.uniform(0.6, 1.3))
            image = cv2.copyTo(blurred, image)
        elif _happens(self.sharpen_probability, rng):
            amount = rng.uniform(0.3, 1.5)
            image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (7, 7), 1.5), -amount, 0)
        gain = 1 + rng.uniform(-self.gain, self.gain)
        exponent = (1 + self.gamma) ** rng.uniform(-1, 1)
        image = cv2.LUT(image, np.rint(np.minimum(gain * _LEVELS**exponent, 1) * 255).astype(np.uint8))
        if self.speckle:
            image = _apply_gain(image, _speckle_gain(image.shape, rng.uniform(0, self.speckle), rng))
        if rng.random() < self.shadow_probability:
            image = _apply_gain(image, _shadow_gain(image.shape, self.shadow * rng.uniform(0.3, 1), rng))
        if self.shading:
            corners = _UNIT_GAIN * (1 + rng.uniform(0, self.shading) * rng.uniform(-1, 1, (3, 4)))
            image = _apply_gain(image, cv2.resize(corners.astype(np.uint8), image.shape[::-1]))
        return draw_markings(image, rng, outline) if _happens(self.markings_probability, rng) else image


# What makes a model hold up on other hospitals' scanners, and on frames as clinics store them.
OTHER_SCANNERS = Augmentation(
    zoom=(0.7, 1.4),
    gain=0.45,
    gamma=0.7,
    speckle=0.25,
    blur_probability=0.25,
    upside_down_probability=0.25,
    sharpen_probability=0.3,
    shading=0.45,
    markings_probability=0.4,
)


def _happens(probability: float, rng: np.random.Generator) -> bool:
    """A change that is turned off draws no number, and so leaves a seed's other changes as they are."""
    return probability > 0 and rng.random() < probability


def warp_image(image: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """Move a uint8 (height, width) frame by an affine map, keeping its size and filling with black."""
    # Boxes count from the corner of the first pixel, OpenCV from its centre.
    between_centres = warp.copy()
    between_centres[:, 2] += warp[:, :2].sum(axis=1) / 2 - 0.5
    return cv2.warpAffine(image, between_centres, image.shape[::-1], flags=cv2.INTER_LINEAR)


def warp_boxes(boxes: np.ndarray, warp: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Move xyxy boxes by an affine map. Returns them clipped to the frame, and which are still mostly inside.

    Anatomy is rounded, so a box moves as its inscribed ellipse does. Moving its corners would make it swell.
    """
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 @ warp[:, :2].T + warp[:, 2]
    half_sides = np.sqrt(((boxes[:, 2:] - boxes[:, :2]) / 2) ** 2 @ warp[:, :2].T ** 2)
    clipped = np.clip(np.hstack([centres - half_sides, centres + half_sides]), 0, size[::-1] * 2)
    visible_areas = (clipped[:, 2:] - clipped[:, :2]).prod(axis=1)
    return clipped.astype(np.float32), visible_areas >= MIN_VISIBLE_SHARE * 4 * half_sides.prod(axis=1)


def _apply_gain(image: np.ndarray, gain_map: np.ndarray) -> np.ndarray:
    return cv2.multiply(image, gain_map, scale=1 / _UNIT_GAIN)


@lru_cache(maxsize=16)
def _noise_field(tiles_down: int, tiles_across: int) -> np.ndarray:
    """int8 noise whose grain, like speckle's, is wider than it is tall."""
    shape = (tiles_down * _NOISE_TILE_PX, tiles_across * _NOISE_TILE_PX)
    white = np.random.default_rng(0).standard_normal(shape, np.float32)
    noise = cv2.GaussianBlur(white, (0, 0), sigmaX=1.5, sigmaY=0.7)
    return np.clip(np.rint(noise / noise.std() * _NOISE_LEVELS_PER_SIGMA), -127, 127).astype(np.int8)


def _speckle_gain(shape: tuple[int, ...], sigma: float, rng: np.random.Generator) -> np.ndarray:
    # Fresh noise would cost more than all the other steps together, so cut a window from a stored field.
    height, width = shape
    field = _noise_field(height // _NOISE_TILE_PX + 2, width // _NOISE_TILE_PX + 2)
    top, left = rng.integers(_NOISE_TILE_PX, size=2)
    window = field[top : top + height, left : left + width]
    return cv2.convertScaleAbs(window, alpha=sigma * _UNIT_GAIN / _NOISE_LEVELS_PER_SIGMA, beta=_UNIT_GAIN)


def _shadow_gain(shape: tuple[int, ...], strength: float, rng: np.random.Generator) -> np.ndarray:
    """A soft wedge that starts at some depth and spreads away from the probe."""
    direction, spread, start_depth = rng.uniform((-0.5, 0.04, 0), (0.5, 0.15, 0.6))
    across = np.exp(-(((_SHADOW_ANGLES - direction) / spread) ** 2))
    along = np.clip((_SHADOW_ROWS - start_depth) * 8, 0, 1)
    return cv2.resize(np.rint(_UNIT_GAIN * (1 - strength * across * along)).astype(np.uint8), shape[::-1])
