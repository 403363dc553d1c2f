"""Changes to an MR slice that are no fault of its liver: another scanner's look, and artefacts elsewhere."""

import cv2
import numpy as np
from scipy import fft

from tfsono.data.synthetic.motion import IN_PLANE_KINDS, simulate_motion

OUTSIDE_ARTEFACTS = ("band", "noise", "ghosts")
DEGRADATIONS = ("noise", "blur", "coarse matrix")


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


def degrade(pixels: np.ndarray, liver_level: float, degradation: str, rng: np.random.Generator) -> np.ndarray:
    """One of `DEGRADATIONS`: a poorer acquisition of a patient who lay still."""
    if degradation == "noise":
        return _with_noise(pixels, rng.uniform(0.04, 0.2) * liver_level, rng)
    if degradation == "blur":
        sigma_x, sigma_y = rng.uniform(0.7, 1.7) * rng.uniform(0.85, 1.15, 2)
        return cv2.GaussianBlur(pixels, (0, 0), sigmaX=sigma_x, sigmaY=sigma_y)
    # Cutting k-space off leaves Gibbs ringing. The cosine transform adds none at a crop's edges.
    phase_share = rng.uniform(0.35, 0.8)
    shares = rng.permutation([phase_share, rng.choice((phase_share, rng.uniform(phase_share, 1)))])
    rows, columns = np.rint(shares * pixels.shape).astype(int)
    noisy = _with_noise(pixels, max(0.0, rng.uniform(-0.1, 0.1)) * liver_level, rng)
    return np.abs(fft.idctn(fft.dctn(noisy, norm="ortho")[:rows, :columns], s=pixels.shape, norm="ortho"))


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
        spoilt = simulate_motion(pixels, spacing_mm, str(rng.choice(IN_PLANE_KINDS)), rng.uniform(4, 8), rng)
    return np.where(liver, pixels, spoilt)


def _with_noise(pixels: np.ndarray, deviation: float, rng: np.random.Generator) -> np.ndarray:
    """Rician, as in a magnitude image."""
    if not deviation:
        return np.abs(pixels)
    real, imaginary = np.float32(deviation) * rng.standard_normal((2, *pixels.shape), np.float32)
    return np.sqrt((pixels + real) ** 2 + imaginary**2)
