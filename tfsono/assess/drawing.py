"""Drawing on a scan, in the frame's own coordinates."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tfsono.assess.png import png_bytes
from tfsono.assess.view import View
from tfsono.ellipses import Ellipse

Colour = tuple[int, int, int]
# Okabe and Ito's palette, which people who are colour-blind can tell apart.
COLOURS: tuple[Colour, ...] = (
    (0, 190, 140),
    (86, 180, 233),
    (240, 228, 66),
    (224, 131, 187),
    (240, 120, 20),
    (230, 180, 90),
    (255, 255, 255),
)
VERDICT_COLOURS = {True: (90, 220, 150), False: (255, 170, 80), None: (235, 235, 235)}
SIDE_RANGE_PX = (512, 1600)  # smaller pictures leave no room for words
MARGIN_PX = 8
CAPTION_GREY = 24
CHECKLIST_COLUMNS = 3
# Strokes, in the font's size. Their shapes tell the states apart without colour.
CHECK_MARKS = {
    True: [[(0.1, 0.6), (0.4, 0.9), (0.9, 0.25)]],
    False: [[(0.15, 0.25), (0.85, 0.95)], [(0.85, 0.25), (0.15, 0.95)]],
    None: [[(0.15, 0.6), (0.85, 0.6)]],
}


class Canvas:
    """A view's picture, which never includes the screen around the scan."""

    def __init__(self, view: View) -> None:
        self._origin = np.array(view.origin)
        picture = Image.fromarray(view.picture())
        self._scale = float(np.clip(max(picture.size), *SIDE_RANGE_PX)) / max(picture.size)
        width, height = (max(1, round(side * self._scale)) for side in picture.size)
        self._image = picture.resize((width, height), Image.Resampling.BILINEAR).convert("RGB")
        self._draw = ImageDraw.Draw(self._image)
        self._font = _font(max(14, width // 45))
        self._line_px = max(2, width // 400)
        self._checklist: Mapping[str, bool | None] = {}

    def box(self, box: Sequence[float], label: str, colour: Colour) -> None:
        x0, y0, x1, y1 = self._placed([box[:2], box[2:]])
        self._draw.rectangle((x0, y0, max(x0, x1), max(y0, y1)), outline=colour, width=self._line_px)
        corner = (max(x0, 0), max(y0 - 3, self._font.size))
        self._draw.text(corner, label, colour, self._font, anchor="ls", stroke_width=1, stroke_fill="black")

    def line(self, points: Iterable[Sequence[float]], colour: Colour) -> None:
        """Join (x, y) points."""
        self._draw.line(self._placed(points), colour, self._line_px, joint="curve")

    def outline(self, ellipse: Ellipse, colour: Colour) -> None:
        points = ellipse.outline(72)
        self.line([*points, points[0]], colour)

    def checklist(self, states: Mapping[str, bool | None]) -> None:
        """Put each name in the caption with a tick, a cross, or for None a dash."""
        self._checklist = states

    def tint(self, mask: np.ndarray, colour: Colour, opacity: float = 0.35) -> None:
        """Colour the pixels where `mask`, which has the shape of the view's `pixels`, is true."""
        alpha = Image.fromarray((np.asarray(mask, bool) * opacity * 255).astype(np.uint8))
        self._image.paste(colour, mask=alpha.resize(self._image.size, Image.Resampling.NEAREST))

    def captioned(self, headline: str, text: str, passed: bool | None) -> np.ndarray:
        """The drawing as RGB, with words beneath it."""
        width, size_px = max(self._image.width, SIDE_RANGE_PX[0]), round(self._font.size)
        parts = [_paragraph(headline, VERDICT_COLOURS[passed], width, size_px)]
        parts.append(_paragraph(text, VERDICT_COLOURS[None], width, size_px))
        margin = np.full((MARGIN_PX, width, 3), CAPTION_GREY, np.uint8)
        if self._checklist:
            parts += [margin, _checklist(tuple(self._checklist.items()), width, size_px, self._line_px)]
        scan = np.asarray(self._image)
        if spare_px := width - self._image.width:
            scan = np.pad(scan, ((0, 0), (0, spare_px), (0, 0)), constant_values=CAPTION_GREY)
        return np.vstack([scan, margin, *parts, margin])

    def _placed(self, points: Iterable[Sequence[float]]) -> list[float]:
        return ((np.array(list(points)) - self._origin) * self._scale).ravel().tolist()


# Captions repeat from frame to frame, and setting their type would hold up the model's thread.
@lru_cache(maxsize=128)
def _paragraph(text: str, colour: Colour, width: int, size_px: int) -> np.ndarray:
    font = _font(size_px)
    lines: list[str] = []
    for word in text.split():
        if lines and font.getlength(f"{lines[-1]} {word}") <= width - 2 * MARGIN_PX:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    page, step = _blank_rows(len(lines), width, size_px)
    for row, line in enumerate(lines):
        ImageDraw.Draw(page).text((MARGIN_PX, row * step), line, colour, font)
    return np.asarray(page)


@lru_cache(maxsize=64)
def _checklist(
    states: tuple[tuple[str, bool | None], ...], width: int, size_px: int, line_px: int
) -> np.ndarray:
    rows = -(-len(states) // CHECKLIST_COLUMNS)
    page, step = _blank_rows(rows, width, size_px)
    draw = ImageDraw.Draw(page)
    for index, (name, state) in enumerate(states):
        column, row = divmod(index, rows)
        x, y = MARGIN_PX + column * width // CHECKLIST_COLUMNS, row * step
        for stroke in CHECK_MARKS[state]:
            points = [(x + size_px * across, y + size_px * down) for across, down in stroke]
            draw.line(points, VERDICT_COLOURS[state], line_px)
        draw.text((x + step, y), name, VERDICT_COLOURS[state], _font(size_px))
    return np.asarray(page)


def _blank_rows(rows: int, width: int, size_px: int) -> tuple[Image.Image, int]:
    """Room for so many lines of a caption, and the height of one."""
    step = round(1.3 * size_px)
    return Image.new("RGB", (width, rows * step), (CAPTION_GREY,) * 3), step


@cache
def _font(size_px: int) -> ImageFont.FreeTypeFont:
    font = ImageFont.load_default(size_px)
    assert isinstance(font, ImageFont.FreeTypeFont)
    return font


def encode(picture: np.ndarray, suffix: str) -> bytes:
    """A grey or RGB picture as the bytes of a `.png` or `.jpg` file."""
    if suffix == ".png":
        return png_bytes(picture)
    pixels = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) if picture.ndim == 3 else picture
    return cv2.imencode(suffix, pixels, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()
