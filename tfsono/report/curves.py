"""A clip's curve and a group's trend, as coordinates for SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tfsono.assess.groups import Share
from tfsono.assess.summary import ScanSummary

WIDTH, HEIGHT = 600, 160


@dataclass(frozen=True)
class Curve:
    raw_path: str
    smoothed_path: str
    best_x: float
    start_label: str
    end_label: str
    marked_xs: list[tuple[int, int]]


def curve_of(scan: ScanSummary, marked_frames: Sequence[tuple[int, int]] = ()) -> Curve | None:
    """None if there is nothing to plot."""
    if scan.best is None or np.isfinite(scan.curve).sum() < 2:
        return None
    times_s = scan.times_s
    if times_s is not None and times_s[-1] > times_s[0]:
        places, labels = times_s, (f"{times_s[0]:.1f} s", f"{times_s[-1]:.1f} s")
    else:
        unit = "slice" if scan.kind == "volume" else "frame"
        places, labels = np.arange(len(scan.curve)), (f"{unit} 0", f"{unit} {len(scan.curve) - 1}")
    xs = WIDTH * (places - places[0]) / (places[-1] - places[0])
    marked_xs = sorted({(round(xs[first]), round(xs[last])) for first, last in marked_frames})
    return Curve(
        _path(xs, scan.curve),
        _path(xs, scan.smoothed_curve),
        round(xs[scan.best.frame], 1),
        labels[0],
        labels[1],
        marked_xs,
    )


def trend_points(shares: Mapping[str, Share], months: Sequence[str]) -> list[tuple[float, str, Share]]:
    """Each month's place, from 0 to 1 across the span of `months` ("2024-03"), its name and its share."""
    numbers = {month: 12 * int(month[:4]) + int(month[5:]) for month in months}
    first, last = min(numbers.values(), default=0), max(numbers.values(), default=0)
    return [
        ((numbers[month] - first + 0.5) / (last - first + 1), month, share)
        for month, share in sorted(shares.items())
        if share.total
    ]


def _path(xs: np.ndarray, values: np.ndarray) -> str:
    """The line breaks where a frame has no value. A long one keeps each stretch's peak and trough."""
    if len(values) > WIDTH:
        starts = np.linspace(0, len(values), WIDTH // 2, endpoint=False, dtype=int)
        extremes = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        xs, values = np.repeat(xs[starts], 2), np.column_stack(extremes).ravel()
    known = np.isfinite(values)
    commands = np.where(np.r_[False, known[:-1]], "L", "M")
    points = zip(commands[known], xs[known], HEIGHT * (1 - values[known]), strict=True)
    return "".join(f"{command}{x:.1f} {y:.1f}" for command, x, y in points)
