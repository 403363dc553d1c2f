"""Finding the scan on a scanner's screen.

Tissue is told from the rest by three things. It is broad, so it survives an opening that wipes out text,
callipers and rulers. It is speckled, which menus, banners and grey bars are not. And it is the largest such
thing, unlike a thumbnail.
"""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

Box = tuple[int, int, int, int]  # xyxy in pixels

WORKING_SIDE_PX = 400  # every size below is in pixels of a copy this long
STROKE_PX = 5  # wider than the strokes of any lettering
TEXT_CONTRAST = 50  # grey levels
PANEL_LEVEL = 14  # above black; dark tissue can be as flat as a panel
PANEL_RUN_PX = 41
PANEL_TOLERANCE = 3  # grey levels
THINNEST_TISSUE_PX = 5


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
        stroke = _square(round(STROKE_PX * max(1, max(pixels.shape) / WORKING_SIDE_PX)))
        ground = cv2.morphologyEx(cropped, cv2.MORPH_OPEN, stroke)
        # Lettering has black right beside it; the brightest echo still fades into its surroundings.
        lettering = (ground <= 2) & (cv2.erode(cropped, _square(3)) <= 8) & (cropped > 100)
        shown[(cv2.dilate(lettering.view(np.uint8), stroke) > 0) & (ground <= 2)] = 0
        return cropped & shown


def find_sector(pixels: np.ndarray) -> Sector:
    """The sector of a uint8 grey frame. A bare image keeps its whole frame, as models are trained on it."""
    height, width = pixels.shape
    small = _working_copy(pixels)
    tissue, panels = _tissue_and_panels(small)
    hull = _main_hull(tissue)
    if hull is None:
        return Sector((0, 0, width, height), np.zeros((0, 2), np.int32))
    # Each working pixel stands for a block of the frame's; the outline encloses whole blocks.
    corners = (hull[:, np.newaxis] + [(0, 0), (0, 1), (1, 0), (1, 1)]).reshape(-1, 2)
    corners = np.rint(corners * (width / small.shape[1], height / small.shape[0])).astype(np.int32)
    outline = cv2.convexHull(corners)[:, 0]
    (x0, y0), (x1, y1) = outline.min(axis=0).tolist(), outline.max(axis=0).tolist()
    is_bare = y0 <= 0.03 * height and (x1 - x0) * (y1 - y0) >= 0.5 * height * width and panels.mean() < 0.04
    return Sector((0, 0, width, height) if is_bare else (x0, y0, x1, y1), outline)


def _working_copy(pixels: np.ndarray) -> np.ndarray:
    scale = min(1.0, WORKING_SIDE_PX / max(pixels.shape))
    height, width = (math.ceil(side * scale) for side in pixels.shape)
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)


def _tissue_and_panels(small: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ground = cv2.morphologyEx(small, cv2.MORPH_OPEN, _square(STROKE_PX))
    black = min(int(ground.min()), 32)
    panels = _panels(small, ground > black + PANEL_LEVEL)
    # The mixed derivative is zero on anything flat, shaded or ruled along the screen's axes.
    grain = cv2.Sobel(small, cv2.CV_16S, 1, 1) != 0
    speckled = cv2.blur(grain.view(np.uint8) * 255, (5, 5)) > 80
    furniture = cv2.dilate(panels | _lettering(small), _square(3)) > 0
    return _open((ground > black + 2) & speckled & ~furniture, THINNEST_TISSUE_PX), panels


def _panels(small: np.ndarray, lit: np.ndarray) -> np.ndarray:
    """Where a long run of pixels, across or down, has one level."""
    panels = np.zeros_like(small)
    for run in (np.ones((1, PANEL_RUN_PX), np.uint8), np.ones((PANEL_RUN_PX, 1), np.uint8)):
        even = lit & (cv2.morphologyEx(small, cv2.MORPH_GRADIENT, run) <= PANEL_TOLERANCE)
        panels |= cv2.dilate(_open(even, 3), run)
    return _close(panels, 15)


def _lettering(small: np.ndarray) -> np.ndarray:
    """Rows of thin upright strokes. Ultrasound is blurred sideways, so tissue has none."""
    across = np.ones((1, STROKE_PX), np.uint8)
    strokes = cv2.min(
        cv2.dilate(cv2.morphologyEx(small, cv2.MORPH_TOPHAT, across), across),
        cv2.dilate(cv2.morphologyEx(small, cv2.MORPH_BLACKHAT, across), across),
    )
    return cv2.dilate(_close(strokes > TEXT_CONTRAST, 9), _square(3))


def _main_hull(tissue: np.ndarray) -> np.ndarray | None:
    """The convex hull of the largest patch, and of the patches that fluid and shadow have cut off from it."""
    contours, _ = cv2.findContours(tissue, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    patches = sorted(contours, key=cv2.contourArea, reverse=True)[:40]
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
    x, y, width, height = cv2.boundingRect(patch)
    main_x, main_y, main_width, main_height = box
    shared_x = min(x + width, main_x + main_width) - max(x, main_x)
    shared_y = min(y + height, main_y + main_height) - max(y, main_y)
    area = cv2.contourArea(patch)
    if area >= 0.25 * largest_area:
        return True
    if area < 60:
        return False
    if shared_x > 0 and shared_y > 0:
        return True
    return shared_x > 0.3 * main_width and y > main_y


def _square(side: int) -> np.ndarray:
    return np.ones((side | 1, side | 1), np.uint8)


def _open(mask: np.ndarray, size: int | tuple[int, int]) -> np.ndarray:
    kernel = _square(size) if isinstance(size, int) else np.ones(size, np.uint8)
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, kernel)


def _close(mask: np.ndarray, side: int) -> np.ndarray:
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, _square(side))
