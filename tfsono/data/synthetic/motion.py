"""Simulated motion: what an MR slice would look like had the patient moved while k-space was filled.

Each line of k-space is taken from the anatomy as it lay at that line's moment.

    blurred = simulate_motion(pixels, (1.5, 1.5), "periodic", 4.0, np.random.default_rng(0))
"""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from scipy import fft

from tfsono.errors import InputError

IN_PLANE_KINDS = ("periodic", "drift", "sudden", "non-rigid")
TRAINING_KINDS = (*IN_PLANE_KINDS, "pulsing", "through-plane", "jump", "gasp")
JUMP_KINDS = ("jump", "gasp")
HELD_OUT_KIND = "rolling"  # no recipe uses it, so that it can test what the recipes learnt
KINDS = (*TRAINING_KINDS, HELD_OUT_KIND)
# Lines within about this frequency of the centre shape the image. Strength is measured over them.
_CENTRAL_CYCLES_PER_MM = 0.05
_MIN_CENTRAL_SHARE = 0.15  # of a course's whole range
_POSES = 7  # a deforming body is drawn in this many
_SIGNAL_CHANGE_PER_MM = 0.1  # moving 1 mm through a 10 mm slice replaces a tenth of the excited tissue
_SLICE_GAP_MM = 8.0  # from a slice to its neighbours
_JUMP_CYCLES_PER_MM = 0.08  # the standard deviation of a jump's distance from the centre of k-space
_GASP_CYCLES_PER_MM = (0.03, 0.17)  # the lines that a gasp spares, to each side of the centre
_TURN_RADIUS_MM = 100.0  # a turn is measured by how far it moves tissue at this distance

Course = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def _breathing(time: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    breaths = np.exp(rng.uniform(np.log(4), np.log(60)))
    irregularity = rng.uniform(0, 1) ** 2 * _wander(time, rng)
    # Higher powers rest longer at the end of each breath.
    return np.cos(np.pi * (breaths * time + rng.random() + irregularity)) ** (2 * rng.integers(1, 4))


def _pulsing(time: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Regular breathing or pulsation, whose ghosts are sharp copies."""
    cycles = np.exp(rng.uniform(np.log(6), np.log(len(time) / 2 + 6)))
    wave = np.cos(np.pi * (cycles * time + rng.random())) ** (2 * rng.choice((1, 1, 1, 2, 4)))
    return wave * rng.choice((-1, 1))


def _drifting(time: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A breath-hold that slips, with shallow breathing on top."""
    return time ** rng.uniform(0.7, 2.5) + rng.uniform(0, 0.25) * _breathing(time, rng)


def _jumping(time: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    moments = np.sort(rng.uniform(0.05, 0.95, rng.integers(1, 7)))
    return rng.normal(size=len(moments) + 1)[np.searchsorted(moments, time)]


def _wander(time: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    knots = rng.integers(8, 40)
    return np.interp(time, np.linspace(0, 1, knots), rng.normal(size=knots))


_COURSES: dict[str, Course] = {
    "periodic": _breathing,
    "drift": _drifting,
    "sudden": _jumping,
    "non-rigid": _breathing,
    "pulsing": _pulsing,
    "through-plane": _breathing,
    "rolling": _wander,
}


def simulate_motion(
    pixels: np.ndarray,
    spacing_mm: tuple[float, float],
    kind: str,
    strength_mm: float,
    rng: np.random.Generator,
    phase_axis: int | None = None,
    neighbours: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """The float32 magnitude image of a `(height, width)` slice that moved.

    Args:
        kind: `periodic` breathing, a `drift`, or `sudden` shifts move the body as one. `non-rigid` breathing
            deforms it. `pulsing` makes the signal swell and fade, by 10% for each millimetre, which lays
            discrete ghosts. `through-plane` breathing brings in the neighbouring slices. A `jump` shifts
            and turns the body once or twice, near the centre of k-space. A `gasp` does so while the outer
            lines are read, and through the slice too. `rolling` turns it to and fro about the back, at an
            irregular pace.
        strength_mm: the root mean square displacement while the centre of k-space is read; for a `jump`
            or a `gasp`, its length. Regular breathing spans about three times this. At 0 the slice only goes
            through k-space and back.
        phase_axis: 0 lays ghosts down the image, and 1 across it; by default either.
        neighbours: the slices 8 mm below and above, which `through-plane` motion and a `gasp` need.
    """
    if kind not in KINDS:
        raise InputError(f"motion {kind!r} is unknown; choose from {', '.join(KINDS)}")
    if np.ndim(pixels) != 2 or min(np.shape(pixels)) < 8:
        raise InputError(f"motion needs one slice of at least 8x8 pixels, not shape {np.shape(pixels)}")
    if not (0 <= strength_mm < np.inf and min(spacing_mm) > 0 and phase_axis in (None, 0, 1)):
        raise InputError("motion needs a strength of 0 or more, a spacing above 0 and a phase axis of 0 or 1")
    has_neighbours = [np.shape(one) for one in neighbours or ()] == [np.shape(pixels)] * 2
    if kind in ("through-plane", "gasp") and not has_neighbours:
        raise InputError(f"{kind} motion needs neighbours=(below, above), two slices of the same size")
    pixels = np.asarray(pixels, np.float32)
    axis = int(rng.integers(2)) if phase_axis is None else phase_axis
    if kind == "jump":
        return _jumped(pixels, spacing_mm, strength_mm, axis, rng)
    if kind == "gasp" and neighbours:
        return _gasped(pixels, neighbours, spacing_mm, strength_mm, axis, rng)
    course_mm = strength_mm * _course(_COURSES[kind], pixels.shape[axis], spacing_mm[axis], rng)
    if kind == "pulsing":
        return mixed_lines([pixels], [np.maximum(1 + _SIGNAL_CHANGE_PER_MM * course_mm, 0)], axis)
    if kind == "through-plane" and neighbours:
        below, above = (np.clip(side * course_mm / _SLICE_GAP_MM, 0, 1) for side in (-1, 1))
        return mixed_lines([pixels, *neighbours], [1 - below - above, below, above], axis)
    if kind == "non-rigid":
        return _deformed(pixels, spacing_mm, _breathing_field(pixels.shape, rng), course_mm, axis)
    if kind == "rolling":
        return _deformed(pixels, spacing_mm, _rolling_field(pixels, spacing_mm), course_mm, axis)
    return shifted_lines(pixels, np.outer(course_mm, _direction(rng)) / spacing_mm, axis)


def shifted_lines(pixels: np.ndarray, shifts_px: np.ndarray, phase_axis: int) -> np.ndarray:
    """The image when each line, in FFT order, saw the slice moved by its (down, right) in `shifts_px`."""
    down, right = np.expand_dims(np.asarray(shifts_px, np.float32).T, 2 - phase_axis)
    rows, columns = (fft.fftfreq(length).astype(np.float32) for length in pixels.shape)
    phase = -2 * np.pi * (rows[:, None] * down + columns * right)
    return np.abs(fft.ifft2(fft.fft2(pixels) * (np.cos(phase) + 1j * np.sin(phase))))


def mixed_lines(poses: Sequence[np.ndarray], weights: Sequence[np.ndarray], phase_axis: int) -> np.ndarray:
    """The image when each line, in FFT order, is a weighted sum of that line of each pose."""
    # A line is read in an instant, so the transform along it would only be undone again.
    lines = sum(
        fft.fft(np.asarray(pose, np.float32), axis=phase_axis)
        * np.expand_dims(np.asarray(weight, np.float32), 1 - phase_axis)
        for pose, weight in zip(poses, weights, strict=True)
    )
    return np.abs(fft.ifft(lines, axis=phase_axis))


def _jumped(
    pixels: np.ndarray, spacing_mm: tuple[float, float], length_mm: float, axis: int, rng: np.random.Generator
) -> np.ndarray:
    """Lines are read in one sweep. Those beyond a jump, seen from the centre, show the body elsewhere."""
    frequencies = fft.fftfreq(pixels.shape[axis], spacing_mm[axis])
    poses, weights = [pixels], []
    for side in rng.permutation((-1, 1))[: 1 + (rng.random() < 0.35)]:
        start = _JUMP_CYCLES_PER_MM * min(abs(rng.normal()), 2) * rng.choice((0.15, 1, 1))
        poses.append(_displaced(pixels, spacing_mm, length_mm, rng))
        weights.append(side * frequencies > start)
    return mixed_lines(poses, [1 - np.sum(weights, axis=0), *weights], axis)


def _gasped(
    pixels: np.ndarray,
    neighbours: tuple[np.ndarray, np.ndarray],
    spacing_mm: tuple[float, float],
    length_mm: float,
    axis: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """The contrast is right, and the fine detail is that of other anatomy."""
    frequencies = fft.fftfreq(pixels.shape[axis], spacing_mm[axis])
    poses, weights = [pixels], []
    for side in (-1, 1):
        through = np.float32(min(rng.random() * length_mm / _SLICE_GAP_MM, 1))
        tissue = pixels + through * (np.asarray(neighbours[rng.integers(2)], np.float32) - pixels)
        poses.append(_displaced(tissue, spacing_mm, length_mm, rng))
        weights.append(side * frequencies > rng.uniform(*_GASP_CYCLES_PER_MM))
    return mixed_lines(poses, [1 - np.sum(weights, axis=0), *weights], axis)


def _displaced(
    pixels: np.ndarray, spacing_mm: tuple[float, float], length_mm: float, rng: np.random.Generator
) -> np.ndarray:
    heading, turned_share = rng.uniform(0, 2 * np.pi), rng.uniform(-0.9, 0.9) * (rng.random() < 0.5)
    turn = turned_share * length_mm / _TURN_RADIUS_MM
    shift_mm = length_mm * np.sqrt(1 - turned_share**2) * np.array([np.cos(heading), np.sin(heading)])
    pixel_mm, centre = np.array(spacing_mm[::-1]), np.array(pixels.shape[::-1]) / 2
    linear = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    linear = linear * pixel_mm / pixel_mm[:, None]
    warp = np.column_stack([linear, centre - linear @ centre + shift_mm / pixel_mm])
    return cv2.warpAffine(pixels, warp, pixels.shape[::-1], flags=cv2.INTER_CUBIC)


def _course(draw: Course, lines: int, spacing_mm: float, rng: np.random.Generator) -> np.ndarray:
    """Each line's displacement, in FFT order: 0 on average over the central lines, and 1 in size there."""
    weights = np.exp(-0.5 * (fft.fftfreq(lines, spacing_mm) / _CENTRAL_CYCLES_PER_MM) ** 2) + 1e-3
    best_share, best = -1.0, np.zeros(lines)
    # Motion that misses the centre of k-space leaves no mark, and scaling it up would tear the image apart.
    for _ in range(20):
        course = draw(_line_times(lines, rng), rng)
        course -= np.average(course, weights=weights)
        size = np.sqrt(np.average(course**2, weights=weights))
        if np.ptp(course) > 0 and (share := size / np.ptp(course)) > best_share:
            best_share, best = share, course / size
        if best_share >= _MIN_CENTRAL_SHARE:
            break
    return best


def _line_times(lines: int, rng: np.random.Generator) -> np.ndarray:
    """When each line is read, from 0 to 1: in one sweep, or in the interleaved shots of a turbo spin echo."""
    place = fft.ifftshift(np.arange(lines))
    if rng.random() < 0.6:
        return place / lines
    shots = rng.integers(4, 25)
    return (place % shots + 0.1 * place / lines) / shots


def _direction(rng: np.random.Generator) -> np.ndarray:
    """(down, right), mostly from front to back."""
    angle = rng.normal(0, 0.8)
    return np.array([np.cos(angle), np.sin(angle)])


def _breathing_field(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """`(height, width, 2)`: one direction, with smooth local departures from it."""
    knots = _direction(rng) + rng.normal(0, 0.45, (6, 6, 2))
    return cv2.resize(knots.astype(np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC)


def _rolling_field(pixels: np.ndarray, spacing_mm: tuple[float, float]) -> np.ndarray:
    rows, columns = np.mgrid[: pixels.shape[0], : pixels.shape[1]]
    body = pixels >= pixels.mean()
    down_mm = (rows - np.quantile(rows[body], 0.9)) * spacing_mm[0]
    right_mm = (columns - columns[body].mean()) * spacing_mm[1]
    return np.dstack([right_mm, -down_mm]).astype(np.float32)


def _deformed(
    pixels: np.ndarray, spacing_mm: tuple[float, float], field: np.ndarray, course_mm: np.ndarray, axis: int
) -> np.ndarray:
    """The image when each line saw the slice warped by `field` times its entry in `course_mm`."""
    coarse = pixels[::4, ::4]
    size = np.sqrt(2 * np.mean(field[::4, ::4][coarse >= min(coarse.mean(), coarse.max())] ** 2))
    down, right = (field[..., index] / np.float32(size * spacing_mm[index]) for index in (0, 1))
    rows, columns = np.indices(pixels.shape, np.float32)
    step_mm = np.ptp(course_mm) / (_POSES - 1) or 1.0
    poses_mm = (np.rint(course_mm / step_mm) * step_mm).astype(np.float32)
    taken_mm = np.unique(poses_mm)
    poses = [cv2.remap(pixels, columns - mm * right, rows - mm * down, cv2.INTER_CUBIC) for mm in taken_mm]
    return mixed_lines(poses, [poses_mm == mm for mm in taken_mm], axis)
