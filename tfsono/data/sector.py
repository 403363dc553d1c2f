"""Finding the scan on a scanner's screen: the largest patch of tissue, and the patches that belong to it."""

from dataclasses import dataclass, field
from itertools import compress

import cv2
import numpy as np

from tfsono.data.lettering import without_lettering
from tfsono.data.screen import Screen, read_screen

Box = tuple[int, int, int, int]  # xyxy in pixels

# In pixels of the screen's working copy.
SMALLEST_PATCH_PX2 = 60
SMALLEST_THUMBNAIL_PX2 = 300
THUMBNAIL_EDGE = 20  # grey levels above black
LETTERING_MARGIN_PX = 16


@dataclass(frozen=True, eq=False)
class Sector:
    """Where the scan lies in a frame."""

    box: Box  # what a model should see
    outline: np.ndarray = field(repr=False)  # (corners, 2) xy, convex; empty if there is no tissue

    def crop(self, pixels: np.ndarray) -> np.ndarray:
        x0, y0, x1, y1 = self.box
        return pixels[y0:y1, x0:x1]

    def isolate(self, pixels: np.ndarray) -> np.ndarray:
        """The frame made fit to show: black outside the outline, and over any lettering inside it."""
        shown = np.zeros(pixels.shape, np.uint8)
        if len(self.outline):
            cv2.fillConvexPoly(shown, self.outline, (255,))
            # Letters are sought before the outline cuts them, since a part of one may pass for tissue.
            x0, y0 = (self.outline.min(axis=0) - LETTERING_MARGIN_PX).clip(0)
            x1, y1 = self.outline.max(axis=0) + LETTERING_MARGIN_PX
            shown[y0:y1, x0:x1] &= without_lettering(pixels[y0:y1, x0:x1])
        return shown

    def cut_out(self, pixels: np.ndarray) -> np.ndarray:
        """`crop`, made fit to show."""
        return self.crop(self.isolate(pixels))

    def moved(self, x: int, y: int) -> "Sector":
        x0, y0, x1, y1 = self.box
        return Sector((x0 + x, y0 + y, x1 + x, y1 + y), self.outline + np.array((x, y), np.int32))


def find_sector(pixels: np.ndarray, screen: Screen | None = None) -> Sector:
    """The sector of a uint8 grey frame. A bare image keeps its whole frame, as models are trained on it."""
    height, width = pixels.shape
    screen = screen or read_screen(pixels)
    patches = _patches(screen.tissue)
    if not patches:
        return Sector((0, 0, width, height), np.zeros((0, 2), np.int32))
    # A doubtful patch is kept for the model, which must see all of the scan, and is not shown.
    extent = cv2.boundingRect(_joined(patches))
    main = cv2.convexHull(patches[0])
    hull = cv2.convexHull(_joined([one for one in patches if not _is_thumbnail(one, main, screen)]))
    scale = np.array([width, height]) / screen.tissue.shape[::-1]
    # Each working pixel stands for a block of the frame's; the outline encloses whole blocks.
    corners = (hull + np.array([(0, 0), (0, 1), (1, 0), (1, 1)])).reshape(-1, 2)
    outline = cv2.convexHull(np.rint(corners * scale).astype(np.int32))[:, 0]
    box = _widened(extent, screen.tissue | screen.furniture)
    if _is_bare(box, screen):
        return Sector((0, 0, width, height), outline)
    x0, y0, x1, y1 = np.rint(box * np.tile(scale, 2)).astype(int).tolist()
    return Sector((x0, y0, x1, y1), outline)


def _is_bare(box: Box, screen: Screen) -> bool:
    """A screen has a banner above the scan, or bars beside it."""
    x0, y0, x1, y1 = box
    height, width = screen.tissue.shape
    if y0 > 0.03 * height and (y0 > 0.15 * height or screen.furniture[:y0].mean(axis=1).max() > 0.25):
        return False
    fills_frame = y1 - y0 >= 0.9 * height and x1 - x0 >= 0.6 * width  # smooth tissue can pass for a bar
    return fills_frame or ((x1 - x0) * (y1 - y0) >= 0.5 * height * width and screen.bars.mean() < 0.04)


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


def scan_extent(screen: Screen) -> cv2.typing.Rect | None:
    """The (x, y, width, height) of the scan's tissue in the working copy, if there is any."""
    patches = _patches(screen.tissue)
    return cv2.boundingRect(_joined(patches)) if patches else None


def _patches(tissue: np.ndarray) -> list[np.ndarray]:
    """The tissue's contours, largest first; none if even that one is too small for a scan."""
    contours, _ = cv2.findContours(tissue.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    patches = [patch for patch in contours if cv2.contourArea(patch) >= SMALLEST_PATCH_PX2]
    patches.sort(key=cv2.contourArea, reverse=True)
    return patches if patches and cv2.contourArea(patches[0]) >= 0.005 * tissue.size else []


def _joined(patches: list[np.ndarray]) -> np.ndarray:
    """The points of the first patch, and of the patches that fluid and shadow have cut off from it."""
    points, *patches = patches
    largest_area = cv2.contourArea(points)
    while True:
        box = cv2.boundingRect(points)
        joins = [_belongs(patch, box, largest_area) for patch in patches]
        if not any(joins):
            return points
        points = np.concatenate([points, *compress(patches, joins)])
        patches = [patch for patch, join in zip(patches, joins, strict=True) if not join]


def _belongs(patch: np.ndarray, box: cv2.typing.Rect, largest_area: float) -> bool:
    """A patch belongs if it is large, reaches into the box so far, or lies broadly beneath it."""
    x, y, width, height = cv2.boundingRect(patch)
    main_x, main_y, main_width, main_height = box
    shared_x = min(x + width, main_x + main_width) - max(x, main_x)
    shared_y = min(y + height, main_y + main_height) - max(y, main_y)
    is_beneath = shared_x > 0.3 * main_width and y > main_y and height > width / 8  # a menu bar is flatter
    return cv2.contourArea(patch) >= 0.25 * largest_area or min(shared_x, shared_y) > 0 or is_beneath


def _is_thumbnail(patch: np.ndarray, main: np.ndarray, screen: Screen) -> bool:
    """A small, compact picture outside the `main` hull. It starts abruptly, where tissue fades in."""
    x, y, width, height = cv2.boundingRect(patch)
    area = cv2.contourArea(patch)
    is_small = (np.divide((width, height), cv2.boundingRect(main)[2:]) < 0.65).all()
    if not (is_small and area >= SMALLEST_THUMBNAIL_PX2 and 0.4 < height / width < 2):
        return False
    if cv2.intersectConvexConvex(cv2.convexHull(patch), main)[0] > 0.2 * area:
        return False
    tops = y + screen.tissue[y : y + height - 1, x : x + width].argmax(axis=0)
    return bool(np.median(screen.pixels[tops + 1, np.arange(x, x + width)]) > screen.black + THUMBNAIL_EDGE)
