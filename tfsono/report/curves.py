"""A clip's curve, as coordinates for the page's SVG."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfsono.assess.summary import ScanSummary

WIDTH, HEIGHT = 600, 160


@dataclass(frozen=True)
class Curve:
    raw_path: str
    smoothed_path: str
    best_x: float
    start_label: str
    end_label: str
    marked_xs: list[tuple[float, float]]


def curve_of(scan: ScanSummary, marked_frames: Sequence[tuple[int, int]] = ()) -> Curve | None:
    """None if there is nothing to plot."""
    if scan.best is None or np.isfinite(scan.curve).sum() < 2:
        return None
    times_s = scan.times_s
    if times_s is not None and times_s[-1] > times_s[0]:
        places, labels = times_s, (f"{times_s[0]:.1f} s", f"{times_s[-1]:.1f} s")
    else:
        unit = "slice" if scan.kind == "volume" else "frame"
        places, labels = np.arange(scan.frames), (f"{unit} 0", f"{unit} {scan.frames - 1}")
    xs = WIDTH * (places - places[0]) / (places[-1] - places[0])
    marked_xs = [(round(xs[first], 1), round(xs[last], 1)) for first, last in marked_frames]
    return Curve(
        _path(xs, scan.curve),
        _path(xs, scan.smoothed_curve),
        round(xs[scan.best.frame], 1),
        labels[0],
        labels[1],
        marked_xs,
    )


def _path(xs: np.ndarray, values: np.ndarray) -> str:
    """The line breaks where a frame has no value."""
    known = np.isfinite(values)
    commands = np.where(np.r_[False, known[:-1]], "L", "M")
    points = zip(commands[known], xs[known], HEIGHT * (1 - values[known]), strict=True)
    return "".join(f"{command}{x:.1f} {y:.1f}" for command, x, y in points)
