"""Finding the scan on a scanner's screen.

Tissue is told from the rest by three things. It is broad, so it survives an opening that wipes out text,
callipers and rulers. It is speckled, which menus, banners and grey bars are not. And it is the largest such
thing, unlike a thumbnail.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import cv2
import numpy as np

Box = tuple[int, int, int, int]  # xyxy in pixels

WORKING_SIDE_PX = 400  # every size below is in pixels of a copy this long
STROKE_PX = 5  # wider than the strokes of any lettering
TALLEST_LETTER_PX = 25
WORD_GAP_PX = 21
PANEL_RUN_PX = 41
SMALLEST_PATCH_PX2 = 60
# In grey levels.
TEXT_CONTRAST = 50
BLACK_TOLERANCE = 2
PALEST_BLACK = 32  # video puts black at 16, and some screens higher
PANEL_TOLERANCE = 3
DARKEST_PANEL = 14  # above black; darker tissue can be as even as a panel


@dataclass(frozen=True, eq=False)
class Sector:
    """Where the scan lies in a frame."""

    box: Box  # what a model should see
    outline: np.ndarray = field(repr=False)  # (corners, 2) xy, convex; empty if there is no tissue

    def crop(self, pixels: np.ndarray) -> np.ndarray:
        x0, y0, x1, y1 = self.box
        return pixels[y0:y1, x0:x1]

    def cut_out(self, pixels: np.ndarray) -> np.ndarray:
        """`crop`, made fit to show: black outside the outline, and without lettering on black inside it."""
        cropped = self.crop(pixels)
        shown = np.zeros(cropped.shape, np.uint8)
        if len(self.outline):
            cv2.fillConvexPoly(shown, self.outline - np.array(self.box[:2], np.int32), 255)
        stroke_px = round(STROKE_PX * max(1, max(pixels.shape) / WORKING_SIDE_PX))
        black = (cropped <= 4 * BLACK_TOLERANCE).view(np.uint8)
        on_black = cv2.blur(black * 255, (2 * stroke_px + 1,) * 2) > 255 // 3
        on_black &= _opened(cropped, stroke_px) <= 4 * BLACK_TOLERANCE  # spares the fan's own edge
        # Lettering has black right beside it; the brightest echo still fades into its surroundings.
        lettering = on_black & (_dilated(black, 3) > 0) & (cropped > 2 * TEXT_CONTRAST)
        shown[on_black & (_dilated(lettering, stroke_px) > 0)] = 0
        return cropped & shown


def find_sectors(pixels: np.ndarray, regions: Sequence[Box] = ()) -> list[Sector]:
    """A sector for each panel of a split screen, from the left; `regions` are those that the file states."""
    boxes = sorted(set(regions))
    if len(boxes) < 2 or any(left[2] > right[0] + 1 for left, right in pairwise(boxes)):
        return [find_sector(pixels)]
    sectors = []
    for x0, y0, x1, y1 in boxes:
        sectors.append(
            Sector((x0, y0, x1, y1), find_sector(pixels[y0:y1, x0:x1]).outline + np.int32((x0, y0)))
        )
    return sectors


def find_sector(pixels: np.ndarray) -> Sector:
    """The sector of a uint8 grey frame. A bare image keeps its whole frame, as models are trained on it."""
    height, width = pixels.shape
    small = _working_copy(pixels)
    tissue, furniture, panels = _classify(small)
    hull = _main_hull(tissue)
    if hull is None:
        return Sector((0, 0, width, height), np.zeros((0, 2), np.int32))
    scale = np.array([width, height]) / small.shape[::-1]
    # Each working pixel stands for a block of the frame's; the outline encloses whole blocks.
    corners = (hull[:, np.newaxis] + [(0, 0), (0, 1), (1, 0), (1, 1)]).reshape(-1, 2)
    outline = cv2.convexHull(np.rint(corners * scale).astype(np.int32))[:, 0]

    box = _widened(cv2.boundingRect(hull), tissue | furniture)
    x0, y0, x1, y1 = np.rint(box * np.tile(scale, 2)).astype(int).tolist()
    # A screen has a banner above the scan, or panels beside it.
    is_bare = y0 <= 0.03 * height and (x1 - x0) * (y1 - y0) >= 0.5 * height * width and panels.mean() < 0.04
    return Sector((0, 0, width, height) if is_bare else (x0, y0, x1, y1), outline)


def _widened(box: cv2.typing.Rect, occupied: np.ndarray) -> Box:
    """Take in the empty space beside and beneath the tissue, where a shadowed part of the head may lie."""
    x, y, width, height = box

    def free_run(shares: np.ndarray, limit: int) -> int:
        return int(np.argmax(np.append(shares[:limit] > 0.1, True)))

    columns, rows = occupied[y : y + height].mean(axis=0), occupied[:, x : x + width].mean(axis=1)
    left = free_run(columns[:x][::-1], width // 5)
    right = free_run(columns[x + width :], width // 5)
    below = free_run(rows[y + height :], height // 10)
    return x - left, y, x + width + right, y + height + below


def _working_copy(pixels: np.ndarray) -> np.ndarray:
    scale = min(1.0, WORKING_SIDE_PX / max(pixels.shape))
    height, width = (math.ceil(side * scale) for side in pixels.shape)
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)


def _classify(small: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Masks of the tissue, of the screen's furniture (lettering and panels), and of the panels alone."""
    ground = _opened(small, STROKE_PX)
    black = min(int(ground.min()), PALEST_BLACK)
    panels = _panels(small, ground > black + DARKEST_PANEL)
    furniture = _dilated(_closed(panels | _lettering(small), 7, WORD_GAP_PX), 3) > 0
    # The mixed derivative is zero on anything flat, shaded or ruled along the screen's axes.
    grain = cv2.Sobel(small, cv2.CV_16S, 1, 1) != 0
    speckled = cv2.blur(grain.view(np.uint8) * 255, (5, 5)) > 255 // 3
    return _opened((ground > black + BLACK_TOLERANCE) & speckled & ~furniture, STROKE_PX), furniture, panels


def _panels(small: np.ndarray, lit: np.ndarray) -> np.ndarray:
    """Where a long run of pixels, across or down, has one level."""
    panels = np.zeros_like(small)
    for run in ((1, PANEL_RUN_PX), (PANEL_RUN_PX, 1)):
        even = lit & (cv2.morphologyEx(small, cv2.MORPH_GRADIENT, _kernel(*run)) <= PANEL_TOLERANCE)
        panels |= _dilated(_opened(even, 3), *run)
    return _closed(panels, 15)


def _lettering(small: np.ndarray) -> np.ndarray:
    """Rows of thin upright strokes, light beside dark. Ultrasound is blurred sideways, so tissue has few."""
    light = _dilated(small - _opened(small, 1, STROKE_PX), 1, STROKE_PX)
    dark = _dilated(_closed(small, 1, STROKE_PX) - small, 1, STROKE_PX)
    words = _closed(np.minimum(light, dark) > TEXT_CONTRAST, 1, WORD_GAP_PX)
    fine_speckle = _dilated(_opened(_closed(words, 3), TALLEST_LETTER_PX), 3)  # has no gaps between lines
    return _dilated(words & ~fine_speckle, STROKE_PX)


def _main_hull(tissue: np.ndarray) -> np.ndarray | None:
    """The convex hull of the largest patch, and of the patches that fluid and shadow have cut off from it."""
    contours, _ = cv2.findContours(tissue, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    patches = [patch for patch in contours if cv2.contourArea(patch) >= SMALLEST_PATCH_PX2]
    patches.sort(key=cv2.contourArea, reverse=True)
    if not patches or cv2.contourArea(patches[0]) < 0.005 * tissue.size:
        return None
    points = patches.pop(0)
    largest_area = cv2.contourArea(points)
    while True:
        box = cv2.boundingRect(points)
        joins = [_belongs(patch, box, largest_area) for patch in patches]
        if not any(joins):
            return cv2.convexHull(points)[:, 0]
        points = np.concatenate(
            [points, *(patch for patch, join in zip(patches, joins, strict=True) if join)]
        )
        patches = [patch for patch, join in zip(patches, joins, strict=True) if not join]


def _belongs(patch: np.ndarray, box: cv2.typing.Rect, largest_area: float) -> bool:
    """A patch belongs if it is large, reaches into the box so far, or lies broadly beneath it."""
    x, y, width, height = cv2.boundingRect(patch)
    main_x, main_y, main_width, main_height = box
    shared_x = min(x + width, main_x + main_width) - max(x, main_x)
    shared_y = min(y + height, main_y + main_height) - max(y, main_y)
    is_beneath = shared_x > 0.3 * main_width and y > main_y and height > width / 8  # a menu bar is flatter
    return cv2.contourArea(patch) >= 0.25 * largest_area or min(shared_x, shared_y) > 0 or is_beneath


def _kernel(height: int, width: int | None = None) -> np.ndarray:
    return np.ones((height | 1, (width or height) | 1), np.uint8)


def _opened(pixels: np.ndarray, height: int, width: int | None = None) -> np.ndarray:
    return cv2.morphologyEx(pixels.view(np.uint8), cv2.MORPH_OPEN, _kernel(height, width))


def _closed(pixels: np.ndarray, height: int, width: int | None = None) -> np.ndarray:
    return cv2.morphologyEx(pixels.view(np.uint8), cv2.MORPH_CLOSE, _kernel(height, width))


def _dilated(pixels: np.ndarray, height: int, width: int | None = None) -> np.ndarray:
    return cv2.dilate(pixels.view(np.uint8), _kernel(height, width))
