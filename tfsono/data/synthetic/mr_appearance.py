"""Changes to an MR slice that are no fault of its liver: another scanner's look, and artefacts elsewhere."""

import cv2
import numpy as np

from tfsono.data.synthetic.motion import TRAINING_KINDS, simulate_motion

OUTSIDE_ARTEFACTS = ("band", "noise", "ghosts")


def change_appearance(pixels: np.ndarray, liver_level: float, rng: np.random.Generator) -> np.ndarray:
    """Coil shading, contrast, sharpness and noise, on float32 `(height, width)`. The liver ends near 1."""
    knots = np.exp(rng.normal(0, rng.uniform(0, 0.25), (3, 3))).astype(np.float32)
    shading = cv2.resize(knots, pixels.shape[::-1], interpolation=cv2.INTER_CUBIC)
    pixels = np.maximum(pixels * shading / liver_level, 0) ** np.float32(1.35 ** rng.uniform(-1, 1))
    if rng.random() < 0.5:
        sigma_x, sigma_y = rng.uniform(0.4, 0.9, 2)
        blurred = cv2.GaussianBlur(pixels, (5, 5), sigmaX=sigma_x, sigmaY=sigma_y)
        pixels = (
            blurred if rng.random() < 0.5 else pixels + np.float32(rng.uniform(0, 1.5)) * (pixels - blurred)
        )
    return _with_noise(pixels, rng.uniform(0, 0.1) * (rng.random() < 0.5), rng)


def spoil_outside(
    pixels: np.ndarray,
    liver: np.ndarray,
    spacing_mm: tuple[float, float],
    artefact: str,
    rng: np.random.Generator,
) -> np.ndarray:
    """One of `OUTSIDE_ARTEFACTS` everywhere but in the bool mask `liver`."""
    if artefact == "band":  # saturation, over the front or the back of the body
        rows = np.flatnonzero((pixels >= pixels.mean()).any(axis=1))
        place = np.abs(np.arange(len(pixels)) - rng.choice(rows[[0, -1]])) * spacing_mm[0]
        spoilt = pixels * np.where(place < rng.uniform(20, 60), np.float32(0.05), np.float32(1))[:, None]
    elif artefact == "noise":
        spoilt = _with_noise(pixels, rng.uniform(0.05, 0.3) * pixels[pixels >= pixels.mean()].mean(), rng)
    else:
        spoilt = simulate_motion(pixels, spacing_mm, str(rng.choice(TRAINING_KINDS)), rng.uniform(4, 8), rng)
    return np.where(liver, pixels, spoilt)


def _with_noise(pixels: np.ndarray, deviation: float, rng: np.random.Generator) -> np.ndarray:
    """Rician, as in a magnitude image."""
    if not deviation:
        return np.abs(pixels)
    real, imaginary = np.float32(deviation) * rng.standard_normal((2, *pixels.shape), np.float32)
    return np.sqrt((pixels + real) ** 2 + imaginary**2)
