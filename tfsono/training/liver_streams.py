"""The endless, augmented batches that the liver models learn from."""

from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
import tensorflow as tf

from tfsono.anatomy import SLICE_LABELS
from tfsono.data.augment import Augmentation, warp_image
from tfsono.data.labels.slices import LabelledSlice, neighbours
from tfsono.data.stream import batch_stream
from tfsono.data.synthetic.motion import IN_PLANE_KINDS, JUMP_KINDS, simulate_motion
from tfsono.data.synthetic.mr_appearance import (
    DEGRADATIONS,
    OUTSIDE_ARTEFACTS,
    change_appearance,
    degrade,
    spoil_outside,
)
from tfsono.errors import InputError
from tfsono.zoo.liver.liver_quality import PIXEL_MM

Stream = Callable[[int], tf.data.Dataset]

# No mirror: the liver is on one side.
_BODY_WARP = Augmentation(mirror=False, rotation_degrees=15, zoom=(0.9, 1.15), stretch=0.2, shift=0.04)
_CROP_WARP = Augmentation(rotation_degrees=15, zoom=(0.8, 1.25), stretch=0.1, shift=0)
_FRAME_PX = 240
_CROP_PX = 64  # 81 patches
_CROP_DEPTH_MM = 19.0  # a crop's centre lies this far inside the liver
_DIAGNOSTIC_UP_TO_MM = 0.6
_NON_DIAGNOSTIC_MM = (2.0, 9.0)
_FAINTER_KINDS_MM = {
    "pulsing": (5.0, 9.0),
    "through-plane": (3.0, 9.0),
    **dict.fromkeys(JUMP_KINDS, (8.0, 30.0)),
}
# Of diagnostic and non-diagnostic slices. Were they equal, one too poor to judge would be a toss-up.
_DEGRADED_SHARES = (0.36, 0.16)
# The faintest marks take the most learning. Most ghosts leave none in a patch, and are left to `GhostScore`.
_KIND_SHARES = dict.fromkeys(IN_PLANE_KINDS, 0.06) | {
    "pulsing": 0.14,
    "through-plane": 0.12,
    "jump": 0.15,
    "gasp": 0.35,
}


def slice_stream(slices: Sequence[LabelledSlice], batch_size: int, seed: int) -> Stream:
    """Whole slices and their masks. Some have motion, or artefacts outside the liver."""
    squares = [_on_square(one) for one in slices]

    def make_example(index: int, rng: np.random.Generator) -> Any:
        pixels, liver, spacing_mm = squares[index]
        warp = _BODY_WARP.draw_warp(pixels.shape, rng)
        pixels, liver = warp_image(pixels, warp), warp_image(liver, warp)
        if rng.random() < 0.3:  # fat and iron change the liver's brightness
            pixels *= 1 + np.float32(rng.uniform(-0.45, 0.3)) * cv2.blur(liver, (3, 3))
        if (draw := rng.random()) < 0.3:
            strength_mm = _log_uniform(_NON_DIAGNOSTIC_MM, rng)
            pixels = simulate_motion(pixels, spacing_mm, str(rng.choice(IN_PLANE_KINDS)), strength_mm, rng)
        elif draw < 0.42:
            pixels = spoil_outside(pixels, liver > 0.1, spacing_mm, str(rng.choice(OUTSIDE_ARTEFACTS)), rng)
        level = float(pixels[pixels >= pixels.mean()].mean()) or 1.0
        return change_appearance(pixels, 0.7 * level, rng)[..., None], (liver > 0.5).view(np.uint8)

    return _stream(make_example, len(slices), batch_size, seed)


def crop_stream(slices: Sequence[LabelledSlice], pairs: int, seed: int) -> Stream:
    """Pieces of liver and their class. A batch has `pairs` slices of each class, and two pieces of each.

    Slices with labels keep their own motion. One without is moved by the simulator, once hardly at all and
    once much, so that the motion is all that sets the classes apart. Both classes get noise, blur and
    coarse matrices, which so count as no motion.
    """
    usable = [(one, centres) for one in slices if len(centres := _crop_centres(one))]
    by_class = [[pair for pair in usable if pair[0].label in (label, None)] for label in SLICE_LABELS]
    for label, members in zip(SLICE_LABELS, by_class, strict=True):
        if not members:
            raise InputError(f"no {label} training slice has enough liver for a patch")
    sizes = [np.sqrt([len(centres) for _, centres in members]) for members in by_class]
    beside = neighbours(slices)

    def make_example(_: int, rng: np.random.Generator) -> Any:
        crops, pair_seed = [], rng.integers(2**32)
        for grade, (members, size) in enumerate(zip(by_class, sizes, strict=True)):
            shared_rng = np.random.default_rng(pair_seed)
            one, centres = members[shared_rng.choice(len(members), p=size / size.sum())]
            assert one.mask is not None
            pixels, spacing_mm = one.pixels - one.pixels.min(), one.likely_spacing_mm
            if one.label is None:
                pixels = _moved(pixels, beside[one], spacing_mm, bool(grade), rng)
            # A radiologist's grade would not hold for a degraded slice.
            if is_degraded := one.label is None and shared_rng.random() < _DEGRADED_SHARES[grade]:
                pixels = degrade(pixels, pixels[one.mask].mean(), str(rng.choice(DEGRADATIONS)), rng)
            if rng.random() < 0.1:
                pixels = spoil_outside(pixels, one.mask, spacing_mm, str(rng.choice(OUTSIDE_ARTEFACTS)), rng)
            crops += [
                _crop(pixels, one.mask, spacing_mm, xy, is_degraded, shared_rng)
                for xy in shared_rng.choice(centres, 2)
            ]
        return np.array(crops), np.array([0, 0, 1, 1], np.int32)

    def flattened(crops: tf.Tensor, grades: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return tf.reshape(crops, [4 * pairs, _CROP_PX, _CROP_PX, 1]), tf.reshape(grades, [4 * pairs])

    nested = _stream(make_example, len(usable), pairs, seed)
    return lambda step: nested(step).map(flattened)


def _crop(
    pixels: np.ndarray,
    liver: np.ndarray,
    spacing_mm: tuple[float, float],
    centre_xy: np.ndarray,
    is_degraded: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    """A piece at about the patches' pixel size, blank beyond the liver."""
    linear = _CROP_WARP.draw_warp((1, 1), rng)[:, :2] * spacing_mm[::-1] / PIXEL_MM
    linear = linear[::-1] if rng.random() < 0.25 else linear
    shift = _CROP_PX / 2 - linear @ (centre_xy + rng.random(2))
    # Linear interpolation smooths, and a slice at the right pixel size goes through none.
    crop = _cropped(pixels, linear, shift, cv2.INTER_CUBIC if rng.random() < 0.4 else cv2.INTER_LINEAR)
    # The U-Net's outline is a little off, and its rim is blanked.
    region = _cropped(liver.view(np.uint8), linear, shift + rng.normal(0, 1.2, 2), cv2.INTER_NEAREST)
    core = cv2.erode(region, np.ones((rng.choice((1, 3, 5, 5, 7)),) * 2, np.uint8))
    level = float(crop[region > 0].mean()) or 1.0
    if is_degraded:
        return np.maximum(crop, 0) / np.float32(level) * core
    return change_appearance(crop, level, rng) * core


def _stream(make_example: Callable[..., Any], count: int, batch_size: int, seed: int) -> Stream:
    return lambda step: batch_stream(
        make_example, count, batch_size=batch_size, shuffle=True, seed=seed, repeat=True, start_batch=step
    )


def _log_uniform(bounds: tuple[float, float], rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(*np.log(bounds))))


def _moved(
    pixels: np.ndarray,
    beside: tuple[np.ndarray, np.ndarray],
    spacing_mm: tuple[float, float],
    non_diagnostic: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    kind = str(rng.choice(list(_KIND_SHARES), p=list(_KIND_SHARES.values())))
    if non_diagnostic:
        strength_mm = _log_uniform(_FAINTER_KINDS_MM.get(kind, _NON_DIAGNOSTIC_MM), rng)
    elif (strength_mm := rng.uniform(-_DIAGNOSTIC_UP_TO_MM, _DIAGNOSTIC_UP_TO_MM)) <= 0:
        return pixels
    return simulate_motion(pixels, spacing_mm, kind, strength_mm, rng, neighbours=beside)


def _cropped(pixels: np.ndarray, linear: np.ndarray, shift: np.ndarray, interpolation: int) -> np.ndarray:
    return cv2.warpAffine(pixels, np.column_stack([linear, shift]), (_CROP_PX, _CROP_PX), flags=interpolation)


def _crop_centres(one: LabelledSlice) -> np.ndarray:
    assert one.mask is not None
    depth_px = cv2.distanceTransform(one.mask.view(np.uint8), cv2.DIST_L2, 3)
    return np.argwhere(depth_px * min(one.likely_spacing_mm) >= _CROP_DEPTH_MM)[::7, ::-1]


def _on_square(one: LabelledSlice) -> tuple[np.ndarray, np.ndarray, tuple[float, float]]:
    """The slice and its soft mask in the middle of one frame size with square pixels, and their spacing."""
    assert one.mask is not None
    extent_mm = np.multiply(one.size, one.likely_spacing_mm)
    pixel_mm = float(extent_mm.max()) / _FRAME_PX
    size = np.rint(extent_mm / pixel_mm).astype(int)
    margins = [(room // 2, room - room // 2) for room in _FRAME_PX - size]
    pixels, liver = (
        np.pad(cv2.resize(plane, size[::-1].tolist(), interpolation=cv2.INTER_AREA), margins)
        for plane in (one.pixels - one.pixels.min(), one.mask.astype(np.float32))
    )
    return pixels, liver, (pixel_mm, pixel_mm)
