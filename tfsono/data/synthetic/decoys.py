"""Generated pictures that show no fetal plane, to teach a classifier what to call `other`.

Real adult hearts and MR slices are licensed for non-commercial use only, so no entry may train on them.
"""

import cv2
import numpy as np

from tfsono.data.synthetic.dead_leaves import dead_leaves

_SIDE_PX = 320
_SHAPE = (_SIDE_PX, _SIDE_PX)


def decoy(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A uint8 picture like ultrasound of no organ or of an adult heart, an MR slice, or a photograph.

    The ultrasound takes its speckle from the uint8 `(height, width)` frame, so that a model cannot tell it
    by that alone.
    """
    kind = rng.random()
    if kind < 0.15:
        picture = shapeless_tissue(frame, rng) * probe_field(_SHAPE, max(0.0, rng.uniform(-0.3, 0.4)), rng)
    elif kind < 0.5:
        picture = _adult_heart(frame, rng) * probe_field(_SHAPE, max(0.0, rng.uniform(-0.2, 0.08)), rng)
    else:
        picture = _body_slice(rng) if kind < 0.78 else dead_leaves(_SHAPE, rng)
    side_px = int(rng.integers(160, _SIDE_PX + 1))
    coarse = cv2.resize(picture.clip(0, 255).astype(np.uint8), (side_px,) * 2, interpolation=cv2.INTER_AREA)
    return cv2.resize(coarse, _SHAPE)


def detailed_heart(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A drawn adult heart with the frame's anatomy showing through it, as real ones have more detail."""
    heart = _adult_heart(frame, rng) * probe_field(_SHAPE, 0, rng)
    return _with_detail(heart, frame, rng.uniform(0.3, 0.8))


def no_ultrasound(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A drawn MR slice or photograph, with some of the frame's detail."""
    picture = _body_slice(rng) if rng.random() < 0.7 else dead_leaves(_SHAPE, rng)
    return _with_detail(picture, frame, max(0.0, rng.uniform(-0.3, 0.9)))


def _with_detail(picture: np.ndarray, frame: np.ndarray, strength: float) -> np.ndarray:
    margin = frame.shape[1] // 8
    anatomy = cv2.resize(frame[:, margin : frame.shape[1] - margin], _SHAPE).astype(np.float32) + 10
    return (picture * (anatomy / anatomy.mean()) ** strength).clip(0, 255).astype(np.uint8)


def shapeless_tissue(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Float32 grey levels: the frame's speckle, with random walls and pockets in place of its anatomy."""
    echo = _speckle(frame, rng) * np.exp(rng.uniform(0.3, 0.8) * _clouds(rng))
    return np.clip(echo * (rng.uniform(35, 110) / echo.mean()), 0, 255).astype(np.float32)


def probe_field(size: tuple[int, ...], probe_radius: float, rng: np.random.Generator) -> np.ndarray:
    """A bool fan. `probe_radius` is in depths: 0 for a phased array's pointed fan, 0.4 for a convex array."""
    down, across = np.ogrid[0 : 1 : size[0] * 1j, -0.5 : 0.5 : size[1] * 1j]
    across, down = across * rng.uniform(1.0, 1.5), down + 0.9 * probe_radius
    depth = np.sqrt(across**2 + down**2) - probe_radius
    return (np.abs(across) < down * np.tan(rng.uniform(0.55, 0.8))) & (depth > 0) & (depth < 1)


def _speckle(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The grain of a random part of the frame, as a gain around 1."""
    height, width = frame.shape
    centre = rng.uniform(0.35, 0.65, 2) * (width, height)
    zoom = _SIDE_PX / (min(height, width) * rng.uniform(0.45, 1.0))
    warp = cv2.getRotationMatrix2D(tuple(centre), rng.uniform(-25, 25), zoom)
    warp[:, 2] = warp[:, 2] + _SIDE_PX / 2 - centre
    part = cv2.warpAffine(frame, warp, _SHAPE, borderMode=cv2.BORDER_REFLECT).astype(np.float32)
    return (part + 8) / (_blurred(part, rng.uniform(1.5, 4)) + 8)


def _adult_heart(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An apical view: one or two long dark ventricles under the probe, and the atria below them."""
    echo = np.ones(_SHAPE, np.float32)
    middle, valve, length, turn = rng.uniform((0.44, 0.55, 0.22, -12), (0.6, 0.72, 0.32, 12))
    for offset, scale in ((-0.25, 0.75), (0.0, 1.0))[rng.integers(2) :]:
        half_width = scale * rng.uniform(0.08, 0.15)
        for depth, half_length in ((valve - scale * length, scale * length), (valve + 0.13, 0.12)):
            oval = np.array([middle + offset, depth, half_width, half_length])
            _fill_oval(echo, oval + np.array([0, 0, 0.04, 0.015]), turn, rng.uniform(1.1, 2.0))
            _fill_oval(echo, oval - np.array([0, 0, 0, 0.01]), turn, rng.uniform(0.3, 0.8))
    # Walls along the beam drop out, so the contrast comes and goes.
    contrast = np.clip(rng.uniform(0.4, 1) + 0.45 * _clouds(rng, 1), 0, 1.4)
    echo = _blurred(_bent(echo, 7, rng), rng.uniform(2, 6)) ** contrast
    echo *= np.exp(rng.uniform(0.15, 0.35) * _clouds(rng, 0.9, octaves=4))
    grain = _speckle(frame, rng) ** rng.uniform(0.3, 1) + _noise(rng.uniform(0, 0.15), rng)
    return echo * grain * rng.uniform(45, 130)


def _body_slice(rng: np.random.Generator) -> np.ndarray:
    """An oval body on black, often with a bright rim of fat, and organs with sharp edges."""
    outline = np.array([0.5, 0.5, *rng.uniform(0.28, 0.48, 2)])
    body = np.zeros(_SHAPE, np.float32)
    _fill_oval(body, outline, 0, rng.uniform(0.3, 3))
    _fill_oval(body, outline * (1, 1, *[rng.uniform(0.85, 0.98)] * 2), 0, 1.0)
    organs = np.ones(_SHAPE, np.float32)
    for radius in np.sort(np.exp(rng.uniform(-5, -1.9, rng.integers(15, 90))))[::-1]:
        oval = np.array([*(0.5 + rng.uniform(-0.75, 0.75, 2) * outline[2:]), radius, radius * rng.random()])
        _fill_oval(organs, oval, rng.uniform(0, 180), np.exp(rng.uniform(-1.5, 1.7)))
    signal = _bent(body * _bent(organs, 5, rng, knots=24), 5, rng) * np.exp(0.25 * _clouds(rng, 0.7))
    return np.abs(
        _blurred(signal, rng.uniform(0.6, 1.6)) * rng.uniform(25, 100) + _noise(rng.uniform(0, 6), rng)
    )


def _fill_oval(plane: np.ndarray, oval: np.ndarray, turn_degrees: float, level: float) -> None:
    """`oval` is the centre's x and y and the two semi-axes, as shares of the side."""
    x, y, *semi_axes = np.rint(oval * _SIDE_PX).astype(int).tolist()
    cv2.ellipse(plane, (x, y), semi_axes, turn_degrees, 0, 360, (level,), cv2.FILLED)


def _bent(plane: np.ndarray, reach_px: float, rng: np.random.Generator, knots: int = 8) -> np.ndarray:
    rows, columns = (
        places + np.float32(reach_px) * _blotches((knots, knots), rng)
        for places in np.indices(_SHAPE, np.float32)
    )
    return cv2.remap(plane, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _clouds(rng: np.random.Generator, falloff: float = 1.5, octaves: int = 3) -> np.ndarray:
    """Noise whose amplitude falls with its frequency to the power `falloff`."""
    layers = [_blotches(rng.integers(3, 9, 2) * 2**k, rng) / 2 ** (k * falloff) for k in range(octaves)]
    return np.sum(layers, axis=0)


def _blotches(counts: np.ndarray | tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    return cv2.resize(rng.standard_normal(tuple(counts), np.float32), _SHAPE, interpolation=cv2.INTER_CUBIC)


def _noise(deviation: float, rng: np.random.Generator) -> np.ndarray:
    return deviation * _blotches(rng.integers(150, _SIDE_PX, 2), rng)


def _blurred(plane: np.ndarray, sigma_px: float) -> np.ndarray:
    return cv2.GaussianBlur(plane, (0, 0), sigma_px)
