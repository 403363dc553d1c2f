"""A drawn T2 slice of the upper abdomen, for demonstrations and tests. No figure rests on it."""

from typing import NamedTuple

import cv2
import numpy as np

_DRAWN_PX = 800  # half a millimetre each; the scan is made from these
_FIELD_MM = 400.0
# Centre x and y, half width and half height in mm, turn in degrees, and signal; later ones cover earlier.
_WALLS = ((0, 0, 165, 118, 0, 150), (0, 0, 155, 108, 0, 80), (0, -3, 140, 94, 0, 130))
_LIVER = ((-78, -2, 60, 80, 12, 1), (-25, -52, 72, 36, -8, 1))
_ORGANS = (
    (62, -22, 30, 42, -15, 160),  # stomach
    (62, -14, 24, 28, -15, 1300),
    (95, 45, 24, 48, 40, 800),  # spleen
    (0, 84, 62, 22, 0, 80),  # muscles of the back
    (0, 44, 21, 18, 0, 260),  # vertebra
    (0, 72, 10, 9, 0, 1600),  # spinal fluid
    (0, 72, 4, 4, 0, 450),
    (16, 14, 11, 11, 0, 60),  # aorta
)
_LIVER_SIGNAL, _VESSEL_SIGNAL, _NOISE = 330.0, 950.0, 9.0


class AbdomenPhantom(NamedTuple):
    image: np.ndarray  # float32 (size, size)
    liver: np.ndarray  # bool
    spacing_mm: tuple[float, float]


def abdomen_phantom(seed: int = 0, size: int = 256) -> AbdomenPhantom:
    """An axial slice with the fat suppressed. The seed sets its vessels and its noise."""
    rng = np.random.default_rng(seed)
    signal, liver = _drawn(_WALLS), _drawn(_LIVER)
    liver = cv2.GaussianBlur(liver, (0, 0), 10) > 0.5
    signal *= np.exp(0.35 * _texture(rng, 5))
    signal[liver] = (_LIVER_SIGNAL * np.exp(0.07 * _texture(rng, 3)) + _VESSEL_SIGNAL * _vessels(rng))[liver]
    organs = _drawn(_ORGANS)
    signal = np.where(organs > 0, organs * np.exp(0.08 * _texture(rng, 4)), signal)
    image, share = (
        cv2.resize(plane.astype(np.float32), (size, size), interpolation=cv2.INTER_AREA)
        for plane in (cv2.GaussianBlur(signal, (0, 0), 1.2), liver & (organs == 0))
    )
    noise = rng.normal(0, _NOISE, (2, size, size))
    image = np.hypot(image + noise[0], noise[1]).astype(np.float32)
    return AbdomenPhantom(image, share > 0.5, (_FIELD_MM / size,) * 2)


def _drawn(ellipses: tuple[tuple[int, ...], ...]) -> np.ndarray:
    plane = np.zeros((_DRAWN_PX, _DRAWN_PX), np.float32)
    for x, y, half_width, half_height, turn, signal in ellipses:
        centre = (_DRAWN_PX // 2 + 2 * x, _DRAWN_PX // 2 + 2 * y)
        cv2.ellipse(plane, centre, (2 * half_width, 2 * half_height), turn, 0, 360, (signal,), cv2.FILLED)
    return plane


def _texture(rng: np.random.Generator, grain_px: float) -> np.ndarray:
    noise = cv2.GaussianBlur(rng.standard_normal((_DRAWN_PX, _DRAWN_PX), np.float32), (0, 0), grain_px)
    return noise / noise.std()


def _vessels(rng: np.random.Generator) -> np.ndarray:
    """0 to 1: short pieces that point away from the hilum, as branches do that cross a slice."""
    plane, hilum = np.zeros((_DRAWN_PX, _DRAWN_PX), np.float32), np.array([330.0, 370.0])
    for _ in range(110):
        angle, reach = rng.uniform(0, 2 * np.pi), rng.uniform(15, 210)
        start = hilum + reach * np.array([np.cos(angle), np.sin(angle)])
        angle += rng.normal(0, 0.35)
        end = start + rng.exponential(14) * np.array([np.cos(angle), np.sin(angle)])
        width_px = max(2, round(7 - reach / 25))
        cv2.line(
            plane, start.astype(int).tolist(), end.astype(int).tolist(), (rng.uniform(0.2, 0.8),), width_px
        )
    return plane
