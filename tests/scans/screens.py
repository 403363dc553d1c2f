"""Scanner screens around a bare image."""

import cv2
import numpy as np

STYLES = ("black", "grey", "blue", "shaded", "light")


def screen(bare, style, seed=0, jpeg_quality=None):
    """A grey screen with a banner, menus and thumbnails; the bare image's box; where the lettering is."""
    random = np.random.default_rng(seed)
    height, width = bare.shape
    left, top, right, bottom = (int(n) for n in random.integers((110, 56, 130, 50), (220, 130, 260, 170)))
    page = np.zeros((top + height + bottom, left + width + right), np.uint8)
    gap = int(random.choice([0, 0, 12]))
    panel = {"black": 0, "grey": 70, "blue": 38, "shaded": 50, "light": 205}[style]
    page[: top - gap] = np.linspace(30, 90, top - gap)[:, None] if style == "shaded" else panel
    page[top + height + gap :] = page[top - gap :, : left - gap] = panel

    ink = np.zeros_like(page)
    scale = random.uniform(0.6, 1.0)
    write(ink, "DOE, JANE 1990-02-03  ID 4471123  St Elsewhere Hospital", (12, top - gap - 8), scale, 2)
    write(ink, "GA 21w3d  MI 1.1  TIb 0.2", (12, top - gap - 36), 0.5, 1)
    for row in range(12):
        write(ink, f"Gain {row * 7}", (8, top + 30 + 24 * row), 0.55, 1)
    write(ink, "Freeze   Store   Measure   Zoom   Report", (left, top + height + gap + 28), 0.7, 2)
    page = np.rint(page + ink / 255 * ((20.0 if style == "light" else 235.0) - page)).astype(np.uint8)
    for row in range(3):
        y, x = top + 90 * row, left + width + 14
        page[y : y + 76, x : x + 108] = cv2.resize(bare, (108, 76), interpolation=cv2.INTER_AREA)
    page[top : top + height, left : left + width] = bare
    if jpeg_quality:
        page = cv2.imdecode(cv2.imencode(".jpg", page, [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality])[1], 0)
    return page, (left, top, left + width, top + height), ink > 128


def write(ink, text, corner, scale, thickness):
    cv2.putText(ink, text, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, 255, thickness, cv2.LINE_AA)
