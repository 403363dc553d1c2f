"""What saved pictures leave of burned-in names, what they hide of the anatomy, and how screens are split.

python benchmarks/privacy.py names DATA [SPLIT]     names left legible, by place; needs Tesseract
python benchmarks/privacy.py anatomy DATA [SPLIT]   anatomy hidden in frames with nothing added
python benchmarks/privacy.py panels DATA [SPLIT]    false and missed splits
python benchmarks/privacy.py speed DATA

DATA is ../shared/data, and SPLIT is test unless it is given.
"""

import csv
import os
import re
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import matplotlib
import numpy as np

from tfsono.data.lettering import without_lettering
from tfsono.data.panels import find_sectors
from tfsono.data.readers import open_scan, read_image
from tfsono.data.synthetic.lettering import burn, captured, set_type

NAMES = ("DOE JANE 4471923", "Roe, Mary 1991-03-02", "PLACEHOLDER^ANNA", "Sample Patient ID 80552")
# The network has seen only the first two of these.
_FONT_NAMES = ("DejaVuSans", "DejaVuSansMono-Bold", "cmss10", "cmtt10", "cmb10", "STIXGeneral")
FONTS = [Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf") for name in _FONT_NAMES]
PLACES = ("banner", "top", "tissue")
CASES_A_PLACE = 150


class Case(NamedTuple):
    picture: np.ndarray
    name: str
    ink: np.ndarray  # bool, of the picture's size


def on_screen(scan: np.ndarray, background: int) -> np.ndarray:
    return np.pad(scan, [(80, 200), (160, 160)], constant_values=background)


def lettered(scan: np.ndarray, place: str, rng: np.random.Generator) -> Case:
    """A name in a screen's banner, along a bare frame's top, or over its middle; in any style and capture."""
    picture = on_screen(scan, rng.choice([0, 16, 40, 90, 200])) if place == "banner" else scan.copy()
    name, font = NAMES[rng.integers(len(NAMES))], [*FONTS, None][rng.integers(len(FONTS) + 1)]
    ink = set_type(name, font, round(10 * (min(scan.shape[1], 700) / 140) ** rng.random()))[
        :, : scan.shape[1] - 8
    ]
    lowest, highest = {"banner": (5, 30), "top": (1, 15), "tissue": (len(scan) // 5, 3 * len(scan) // 4)}[
        place
    ]
    x, y = int(rng.integers(picture.shape[1] - ink.shape[1])), int(rng.integers(lowest, highest))
    box = np.s_[y : y + len(ink), x : x + ink.shape[1]]
    # White, yellow, cyan, green, grey, red and black, as the readers turn them grey.
    levels = [level for level in (255, 226, 179, 150, 120, 76, 0) if abs(level - picture[box].mean()) > 40]
    burn(picture, ink, (x, y), rng.choice(levels))
    mask = np.zeros(picture.shape, bool)
    mask[box] = ink > ink.max() / 2
    return Case(captured(picture, rng, rng.choice([0, 2, 4, 8]), rng.choice([0, 0, 90, 70, 40])), name, mask)


def read_text(pictures: Sequence[np.ndarray], layout: str) -> list[str]:
    """What Tesseract reads in each picture. `layout` is its page segmentation mode."""
    with tempfile.TemporaryDirectory() as folder:
        pages = Path(folder, "pages.tif")
        cv2.imwritemulti(str(pages), list(pictures))
        command = ["tesseract", str(pages), "-", "--psm", layout]
        read = subprocess.run(
            command, capture_output=True, check=True, env=os.environ | {"OMP_THREAD_LIMIT": "1"}
        )
    return read.stdout.decode().split("\f")[: len(pictures)]


def tells(text: str, name: str) -> bool:
    """Whether any four letters or digits of the name stand in a row in the text."""
    text, name = (re.sub(r"[\W_]", "", words).upper() for words in (text, name))
    return any(name[at : at + 4] in text for at in range(len(name) - 3))


def legible(cases: Sequence[Case], pictures: Sequence[np.ndarray]) -> list[bool]:
    """Tesseract is given the name's own place, enlarged, and told that it holds one line."""
    lines = []
    for case, picture in zip(cases, pictures, strict=True):
        x, y, width, height = cv2.boundingRect(case.ink.view(np.uint8))
        line = picture[max(y - 5, 0) : y + height + 5, max(x - 5, 0) : x + width + 5]
        lines.append(cv2.resize(line, None, fx=30 / height, fy=30 / height, interpolation=cv2.INTER_CUBIC))
    return [tells(text, case.name) for case, text in zip(cases, read_text(lines, "7"), strict=True)]


def shown(picture: np.ndarray) -> np.ndarray:
    return np.maximum.reduce([sector.isolate(picture) for sector in find_sectors(picture)])


def rows_of(folder: Path, split: str) -> list[dict[str, str]]:
    rows = csv.DictReader((folder / "labels.csv").read_text("utf-8").splitlines())
    return [row for row in rows if row["split"] == split]


def frames_of(data: Path, split: str, *sets: str) -> Iterator[np.ndarray]:
    for name in sets or ("fetal_planes", "hc18", "african_planes"):
        yield from (read_image(data / name / row["image"]) for row in rows_of(data / name, split))


def slices_of(data: Path, split: str) -> Iterator[np.ndarray]:
    for row in rows_of(data / "chaos_t2", split):
        yield from (frame.pixels for frame in open_scan(data / "chaos_t2" / row["image"]).frames())


def names(data: Path, split: str = "test") -> None:
    rng = np.random.default_rng(0)
    frames, slices = list(frames_of(data, split)), list(slices_of(data, split))
    kinds = [(place, place, frames, shown) for place in PLACES] + [
        ("MR", "tissue", slices, without_lettering)
    ]
    for title, place, scans, protect in kinds:
        cases = [lettered(scans[index], place, rng) for index in rng.integers(len(scans), size=CASES_A_PLACE)]
        pictures = [protect(case.picture) for case in cases]
        before, after = (sum(legible(cases, some)) for some in ([case.picture for case in cases], pictures))
        # Closed, or black ink that is left would pass for a cover.
        kept = (
            cv2.morphologyEx(picture, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8)) > 0 for picture in pictures
        )
        left = np.array([part[case.ink].mean() for case, part in zip(cases, kept, strict=True)])
        print(
            f"{title}: of {len(cases)} names Tesseract reads {before} before and {after} after; "
            f"{left.mean():.2%} of the ink is left, and over a tenth of it in {(left > 0.1).sum()}"
        )


def anatomy(data: Path, split: str = "test") -> None:
    def report(title: str, pictures: Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> None:
        hidden = np.array([(after != before)[part].mean() for before, after, part in pictures if part.any()])
        print(f"{title}: {hidden.mean():.2%} hidden; over 2% in {(hidden > 0.02).sum()} of {len(hidden)}")

    def middle(frame: np.ndarray) -> np.ndarray:
        """The tissue away from the corners, where scanners write."""
        height, width = frame.shape
        oval = cv2.ellipse(
            np.zeros_like(frame), ((width / 2, height / 2), (0.8 * width, 0.9 * height), 0), 1, -1
        )
        return (oval > 0) & (frame > 20)

    heads = zip(frames_of(data, split, "hc18"), rows_of(data / "hc18", split), strict=True)
    report(
        "hc18, heads", ((one, shown(one), read_image(data / "hc18" / row["mask"]) > 0) for one, row in heads)
    )
    for name in ("fetal_planes", "african_planes")[: 1 + (split == "test")]:
        report(f"{name}, tissue", ((one, shown(one), middle(one)) for one in frames_of(data, split, name)))
    report("chaos_t2, body", ((one, without_lettering(one), one > 20) for one in slices_of(data, split)))


def panels(data: Path, split: str = "test") -> None:
    rng = np.random.default_rng(0)
    frames = list(frames_of(data, split))
    print(f"single frames split: {sum(len(find_sectors(frame)) > 1 for frame in frames)} of {len(frames)}")
    alike = [frame for frame in frames if frame.shape == frames[0].shape]
    layouts = {
        "side by side": (2, lambda a, b, *_: np.hstack([a, b])),
        "on a noisy screen": (2, lambda a, b, *_: captured(on_screen(np.hstack([a, b]), 16), rng, 3, 80)),
        "narrowed": (2, lambda a, b, *_: np.hstack([a[:, 110:-110], b[:, 110:-110]])),
        "stacked": (2, lambda a, b, *_: np.vstack([a, b])),
        "four": (4, lambda a, b, c, d: np.block([[a, b], [c, d]])),
    }
    for title, (count, lay_out) in layouts.items():
        screens = (lay_out(*(alike[index] for index in rng.choice(len(alike), 4, False))) for _ in range(100))
        print(f"{title}: {sum(len(find_sectors(screen)) == count for screen in screens)} of 100 found")


def speed(data: Path) -> None:
    screen = on_screen(next(frames_of(data, "test")), 16)
    steps = {"find_sectors": find_sectors, "isolate": find_sectors(screen)[0].isolate}
    for title, step in steps.items():
        seconds = np.median(timeit.repeat(partial(step, screen), number=1, repeat=100))
        print(f"{title}, {screen.shape[0]}x{screen.shape[1]}: {1000 * seconds:.1f} ms")


if __name__ == "__main__":
    mode, folder, *more = sys.argv[1:]
    {"names": names, "anatomy": anatomy, "panels": panels, "speed": speed}[mode](Path(folder), *more)
