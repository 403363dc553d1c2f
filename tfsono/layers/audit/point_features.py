"""The audit's 245 features for each point of interest. Sizes are the source's, times `scale`."""

import cv2
import numpy as np

from tfsono.layers.audit.contours import SMALLEST_OBJECT_PX2, Outline

FEATURE_SETS = {"CURV": slice(0, 31), "TEX": slice(31, 45), "SAM_L": slice(45, 145), "SAM_S": slice(145, 245)}
FEATURE_COUNT = 245
TEX_NAMES = (
    *(f"{part}_{moment}" for part in ("region", "object", "background") for moment in ("mean", "variance")),
    "area_ratio",
    "contour_gradient",
    "strong_run",
    "bone_brightness",
    "bone_area",
    "parallel_length",
    "parallel_count",
    "height",
)
REGION_PX, CONTEXT_PX = 60, 180
_BLOCKS = 10
_CONTOUR_PX = 150
_STRONG_GRADIENT = 80
_SEPARATE_PX = 15
_SHORTEST_LINE_PX = 10
_LINE_ELONGATION = 4.0
_PARALLEL_COSINE = np.cos(np.radians(15))
_PREWITT = np.array([[-1, 0, 1]] * 3, np.float32)


def point_features(
    original: np.ndarray, filtered: np.ndarray, stretched: np.ndarray, outline: Outline, scale: float = 1.0
) -> np.ndarray:
    """float32 `(points, 245)`, from a uint8 frame as it is before and after each of the two filters."""
    points = outline.points
    if not len(points):
        return np.zeros((0, FEATURE_COUNT), np.float32)
    across, down = (cv2.filter2D(filtered, cv2.CV_16S, kernel) for kernel in (_PREWITT, _PREWITT.T))
    sums = cv2.integral(original)
    columns = [
        outline.curvature[outline.samples.around(outline.chosen, np.arange(-15, 16))],
        *region_statistics(filtered, outline.objects, points, REGION_PX * scale),
        *contour_gradients(across, down, outline),
        *nearby_bone(filtered, stretched, points, scale),
        *parallel_lines(across, down, points, REGION_PX * scale),
        points[:, 1] / len(original),
        block_means(sums, points, CONTEXT_PX * scale),
        block_means(sums, points, REGION_PX * scale),
    ]
    return np.column_stack(columns).astype(np.float32)


def _block_sums(
    sums: np.ndarray, points: np.ndarray, side_px: float, blocks: int
) -> tuple[np.ndarray, np.ndarray]:
    """From an integral image: each block's sum and its area within the frame, `(points, blocks ** 2)`."""
    edges = np.rint(np.linspace(-side_px / 2, side_px / 2, blocks + 1)).astype(int)
    xs, ys = ((points[:, axis, None] + edges).clip(0, sums.shape[1 - axis] - 1) for axis in (0, 1))
    corners = sums.ravel().take((ys * sums.shape[1])[:, :, None] + xs[:, None])
    areas = np.diff(ys)[:, :, None] * np.diff(xs)[:, None]
    return np.diff(np.diff(corners, axis=1), axis=2).reshape(len(points), -1), areas.reshape(len(points), -1)


def block_means(sums: np.ndarray, points: np.ndarray, side_px: float) -> np.ndarray:
    """A 10x10 miniature of the square around each point; black beyond the frame."""
    totals, areas = _block_sums(sums, points, side_px, _BLOCKS)
    return totals / np.maximum(areas, 1)


def region_statistics(
    filtered: np.ndarray, objects: np.ndarray, points: np.ndarray, side_px: float
) -> list[np.ndarray]:
    """Mean and variance of the square, of its object and of its background, then their ratio of areas."""
    integrals = (*cv2.integral2(filtered), *cv2.integral2(filtered * objects), cv2.integral(objects))
    parts = [_block_sums(integral, points, side_px, 1) for integral in integrals]
    total, squares, object_total, object_squares, object_area = (sums[:, 0] for sums, _ in parts)
    whole, inside = (
        np.array([total, squares, parts[0][1][:, 0]]),
        np.array([object_total, object_squares, object_area]),
    )
    columns = []
    for first, second, area in (whole, inside, whole - inside):
        mean = first / np.maximum(area, 1)
        columns += [mean, second / np.maximum(area, 1) - mean**2]
    return [*columns, object_area / np.maximum(whole[2] - object_area, 1)]


def contour_gradients(across: np.ndarray, down: np.ndarray, outline: Outline) -> list[np.ndarray]:
    """On the 150 contour pixels around each point: the mean gradient, and the longest run of strong ones."""
    x, y = outline.pixels.xy.T
    centres = outline.sample_pixels[outline.chosen]
    stretch = outline.pixels.around(centres, np.arange(_CONTOUR_PX) - _CONTOUR_PX // 2)
    gradients = np.hypot(across[y, x], down[y, x])[stretch]
    places = np.arange(_CONTOUR_PX, dtype=np.int16)
    last_weak = np.maximum.accumulate(np.where(gradients > _STRONG_GRADIENT, np.int16(-1), places), axis=1)
    # A loop of under 150 pixels is gone round more than once, and must count only once.
    return [
        gradients.mean(axis=1),
        np.minimum((places - last_weak).max(axis=1), outline.pixels.lengths[centres]),
    ]


def _parts(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each set pixel of a boolean mask: its row, its column and its connected part, counted from 0."""
    _, labels = cv2.connectedComponents(mask.view(np.uint8))
    places = np.flatnonzero(mask)
    return *np.divmod(places, mask.shape[1]), labels.ravel()[places] - 1


def _distances(points: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.sqrt((points[:, :1] - x) ** 2 + (points[:, 1:] - y) ** 2)


def nearby_bone(
    filtered: np.ndarray, stretched: np.ndarray, points: np.ndarray, scale: float
) -> list[np.ndarray]:
    """Brightness and area of the brightest saturated object whose centre is 15 to 90 pixels away; else 0."""
    y, x, part = _parts(stretched == 255)
    areas = np.bincount(part)
    large = areas >= SMALLEST_OBJECT_PX2
    centre_x, centre_y, brightness = (
        (np.bincount(part, values) / areas)[large] for values in (x, y, filtered[y, x])
    )
    distances = _distances(points, centre_x, centre_y)
    is_near = (distances > _SEPARATE_PX * scale) & (distances < CONTEXT_PX / 2 * scale)
    best = np.pad(is_near * brightness, [(0, 0), (1, 0)]).argmax(axis=1)
    return [np.append(0, brightness)[best], np.append(0, areas[large])[best]]


def parallel_lines(
    across: np.ndarray, down: np.ndarray, points: np.ndarray, reach_px: float
) -> list[np.ndarray]:
    """Total length and number of the straight edges within reach that run alongside another such edge.

    Edges are tracked along the gradient's ridges, from strong gradients into ones of half the strength.
    """
    y, x, part = _parts(cv2.Canny(across, down, _STRONG_GRADIENT / 2, _STRONG_GRADIENT, L2gradient=True) > 0)
    sizes = np.bincount(part)
    centre_x, centre_y, xx, yy, xy = (
        np.bincount(part, values) / sizes for values in (x, y, x * x, y * y, x * y)
    )
    xx, yy, xy = xx - centre_x**2, yy - centre_y**2, xy - centre_x * centre_y
    gap = np.hypot(xx - yy, 2 * xy)
    along, athwart = (xx + yy + gap) / 2, (xx + yy - gap) / 2
    lengths_px = np.sqrt(12 * along.clip(0))  # of a segment with this variance
    is_line = (lengths_px >= _SHORTEST_LINE_PX) & (along > _LINE_ELONGATION**2 * athwart)
    angles = np.arctan2(2 * xy, xx - yy)[is_line] / 2
    parallel = (np.abs(np.cos(angles[:, None] - angles)) > _PARALLEL_COSINE) & ~np.eye(
        len(angles), dtype=bool
    )
    is_near = _distances(points, centre_x[is_line], centre_y[is_line]) < reach_px
    # Not `@`: BLAS would wake its own threads, which then spin against TensorFlow's.
    paired = is_near & (np.einsum("pl,lm->pm", is_near.astype(np.float32), parallel.astype(np.float32)) > 0)
    return [(paired * lengths_px[is_line]).sum(axis=1), paired.sum(axis=1)]
