"""Split screens, which show two or more scans.

An echo is wider than a few pixels, so within one scan nearby columns rise and fall together, even in a
shadow. Across the seam between two scans they do not, with or without a gap or a rule between them.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from tfsono.data.screen import Screen, read_screen
from tfsono.data.sector import Box, Sector, find_sector, scan_extent

SMALLEST_PANEL_PX = 128
NARROWEST_PANEL_SHARE = 0.38  # of the two together
SEAM_LIKENESS = 0.3  # of the scan's usual likeness between columns
TELLING_LIKENESS = 0.6  # speckle that is finer than this shows no seam, and only the fans' shapes can
NOTCH_DEPTH = 0.22  # of the height, between two fans
# Two scans, one above the other, are this much taller than wide; and this much, if only a gap tells of them.
STACKED_ASPECT, GAPPED_ASPECT = 1.15, 1.6
STEP_RATIO = 1.6  # a seam is a step within one row, and an echo rises over several
GAP_TOLERANCE, DARKEST_ECHOES, CALLIPER_CONTRAST = 10, 35, 60  # grey levels
_DETAIL = np.array([1.0, 1, 1, 0, -1, -1, -1])  # down a column, in the working copy's rows
_STRONGEST_DETAIL = 48  # so that one bright edge does not outweigh the rest


def find_sectors(pixels: np.ndarray, regions: Sequence[Box] = ()) -> list[Sector]:
    """A sector for each scan in a uint8 grey frame, from the left and then downward.

    `regions` are the scans that the file states. Unless it states several, the picture decides.
    """
    if len(regions) > 1:
        return [find_sector(pixels[y0:y1, x0:x1]).moved(x0, y0) for x0, y0, x1, y1 in regions]
    screen = read_screen(pixels)
    if (extent := scan_extent(screen)) and _is_bright(screen):
        if x := _seam(pixels, screen, extent):
            return find_sectors(pixels[:, :x]) + [one.moved(x, 0) for one in find_sectors(pixels[:, x:])]
        if y := _lower_top(pixels, screen, extent):
            return find_sectors(pixels[:y]) + [one.moved(0, y) for one in find_sectors(pixels[y:])]
    return [find_sector(pixels, screen)]


def _is_bright(screen: Screen) -> bool:
    """In a very dark scan the brain is as black as a gap, and would part the skull's two ends."""
    echoes = screen.tissue & (screen.pixels >= screen.black + DARKEST_ECHOES)
    return bool(np.count_nonzero(echoes) >= 0.05 * np.count_nonzero(screen.tissue))


def _lower_top(pixels: np.ndarray, screen: Screen, extent: cv2.typing.Rect) -> int | None:
    """The row at which a second scan starts beneath the first: a straight step, or a gap."""
    x, y, width, height = (round(side * len(pixels) / len(screen.tissue)) for side in extent)
    if height < max(STACKED_ASPECT * width, 2 * SMALLEST_PANEL_PX):
        return None
    first = y + round(NARROWEST_PANEL_SHARE * height)
    # The median wipes out callipers and thin rules, and keeps a step sharp.
    rows = cv2.medianBlur(pixels[first : 2 * y + height - first, x : x + width], 3)
    steps = cv2.absdiff(rows[1:], rows[:-1]).clip(max=_STRONGEST_DETAIL).mean(axis=1)
    nearby = np.max([np.roll(steps, shift) for shift in (-4, -3, -2, 2, 3, 4)], axis=0)
    is_top = steps > STEP_RATIO * nearby + 1
    if not is_top.any() and height >= GAPPED_ASPECT * width:
        is_top = (rows[1:] > screen.black + GAP_TOLERANCE).mean(axis=1) < 0.01
    return first + 1 + int(np.flatnonzero(is_top)[-1]) if is_top.any() else None


def _seam(pixels: np.ndarray, screen: Screen, extent: cv2.typing.Rect) -> int | None:
    """The column of the frame at which a second scan starts."""
    x, y, width, height = extent
    scale = pixels.shape[1] / screen.tissue.shape[1]
    if min(width / 2, height) * scale < SMALLEST_PANEL_PX:
        return None
    start, stop = x + width // 5, x + width - width // 5
    left, top, right, bottom = (round(edge * scale) for edge in (start, y, stop, y + height))
    # Closed, since a cursor's line or a calliper's dots leave a slit in the mask.
    tissue = cv2.morphologyEx(
        screen.tissue[y : y + height, start:stop].astype(np.uint8),
        cv2.MORPH_CLOSE,
        np.ones((1, 15), np.uint8),
    )
    below_top = np.maximum.accumulate(tissue)
    # The fans' own edges are left out, as they mirror each other at a seam.
    interior = below_top & np.maximum.accumulate(tissue[::-1])[::-1]
    likeness = _likeness(pixels[top:bottom, left:right], interior, lag_px=max(3, round(width * scale / 250)))
    places = (left + 0.5 + np.arange(len(likeness))) / scale
    usual = np.quantile(likeness, 0.75)
    if usual >= TELLING_LIKENESS:
        is_seam = likeness < SEAM_LIKENESS * usual
    else:
        depths = np.interp(places - 0.5, np.arange(start, stop), 1 - below_top.mean(axis=0))
        is_seam = depths >= max(NOTCH_DEPTH, depths.max() - 0.02)
        is_seam &= max(side.min() for side in np.array_split(depths, 2)) < depths.max() / 2
    off_centre = np.abs(places - x - width / 2) / width
    seams = np.flatnonzero(is_seam & (off_centre <= 0.5 - NARROWEST_PANEL_SHARE))
    if not len(seams):
        return None
    nearest = seams[off_centre[seams].argmin()]
    gap = (
        next(run for run in np.split(seams, np.flatnonzero(np.diff(seams) > 1) + 1) if nearest in run) + left
    )
    return pixels.shape[1] // 2 if pixels.shape[1] // 2 in gap else int(np.median(gap))


def _likeness(strip: np.ndarray, interior: np.ndarray, lag_px: int) -> np.ndarray:
    """For each column of `strip`, the correlation of the columns on its two sides; 0 where it is empty."""
    size = (strip.shape[1], len(interior))
    # An upright row of dots, such as a BPD's, is unlike the columns beside it too.
    ground = cv2.morphologyEx(strip, cv2.MORPH_OPEN, np.ones((1, 2 * lag_px + 1), np.uint8))
    strip = np.where(strip - ground > CALLIPER_CONTRAST, ground, strip)
    columns = cv2.resize(cv2.blur(strip, (1, max(1, round(len(strip) / len(interior))))), size)
    detail = cv2.sepFilter2D(columns, cv2.CV_32F, np.ones(1), _DETAIL).clip(
        -_STRONGEST_DETAIL, _STRONGEST_DETAIL
    )
    counted = cv2.erode(interior, np.ones((len(_DETAIL) + 2, 1), np.uint8), borderValue=(0,))
    detail *= cv2.resize(counted, size, interpolation=cv2.INTER_NEAREST)
    energy = np.einsum("yx,yx->x", detail, detail)
    likeness = np.einsum("yx,yx->x", detail[:, lag_px:], detail[:, :-lag_px])
    likeness /= (energy[lag_px:] + energy[:-lag_px]) / 2 + 0.01 * energy.mean() + 1
    # A cursor's thin line spoils only the pairs that end on it.
    return np.pad(np.maximum(likeness[1:], likeness[:-1]), (lag_px // 2 + 1, (lag_px + 1) // 2), "edge")
