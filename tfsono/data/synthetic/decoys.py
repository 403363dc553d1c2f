"""Pictures that look like ultrasound and show no standard plane, to teach a classifier what to turn away."""

import cv2
import numpy as np

_SIDE_PX = 320


def decoy(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A part of a uint8 `(height, width)` frame, blown up, tilted, shaded at random and cut to a fan.

    Its speckle is real, so that a model cannot tell it by that alone.
    """
    height, width = frame.shape
    centre = rng.uniform(0.35, 0.65, 2) * (width, height)
    zoom = _SIDE_PX / (min(height, width) * rng.uniform(0.45, 1.0))
    warp = cv2.getRotationMatrix2D(tuple(centre), rng.uniform(-25, 25), zoom)
    warp[:, 2] = warp[:, 2] + _SIDE_PX / 2 - centre
    part = cv2.warpAffine(frame, warp, (_SIDE_PX, _SIDE_PX), borderMode=cv2.BORDER_REFLECT).astype(np.float32)
    # Keep the grain, and put random walls and pockets in place of the anatomy.
    grain = (part + 8) / (cv2.GaussianBlur(part, (0, 0), rng.uniform(1.5, 4)) + 8)
    shading = sum(_blotches(rng.integers(3, 9, 2) * fineness, rng) / fineness**1.5 for fineness in (1, 2, 4))
    echo = grain * np.exp(rng.uniform(0.3, 0.8) * shading)
    picture = np.clip(echo * (rng.uniform(35, 110) / echo.mean()), 0, 255) * _fan(rng)
    side_px = int(rng.integers(160, _SIDE_PX + 1))
    coarse = cv2.resize(picture.astype(np.uint8), (side_px, side_px), interpolation=cv2.INTER_AREA)
    return cv2.resize(coarse, (_SIDE_PX, _SIDE_PX))


def _blotches(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    coarse = rng.standard_normal(tuple(counts), np.float32)
    return cv2.resize(coarse, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_CUBIC)


def _fan(rng: np.random.Generator) -> np.ndarray:
    """The field of a probe, from a phased array's pointed one to a convex array's blunt one."""
    down, across = np.ogrid[0 : 1 : _SIDE_PX * 1j, -0.5 : 0.5 : _SIDE_PX * 1j]
    probe_radius = max(0.0, rng.uniform(-0.3, 0.4))
    across, down = across * rng.uniform(0.9, 1.4), down + 0.9 * probe_radius
    depth = np.hypot(across, down) - probe_radius
    return (np.abs(np.arctan2(across, down)) < rng.uniform(0.5, 0.8)) & (depth > 0) & (depth < 1)
