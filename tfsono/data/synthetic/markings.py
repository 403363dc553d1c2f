"""What a sonographer draws on a frame before storing it: callipers, dotted lines and lettering."""

import cv2
import numpy as np

from tfsono.ellipses import Ellipse

_WORDS = ("HC", "BPD", "OFD", "AC", "FL", "GA", "CEREB", "Vp", "D1", "EFW")
_FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_COMPLEX)
# Half of each stroke of a calliper, in its own radius: a plus, a cross and a star.
_PLUS, _CROSS = ((1, 0), (0, 1)), ((0.8, 0.8), (0.8, -0.8))
_CALLIPERS = (_PLUS, _CROSS, (*_PLUS, *_CROSS))


def draw_markings(image: np.ndarray, rng: np.random.Generator, around: Ellipse | None = None) -> np.ndarray:
    """A copy of a uint8 (height, width) frame with a measurement drawn on it, in a random style.

    Models see grey, so a colour is a grey level here: from red's 76 to white. `around` is the measured
    outline; by default it is a random one near the middle.
    """
    image, height = np.array(image), image.shape[0]
    around = around or random_outline(image.shape, rng)
    level = int(rng.uniform(76, 255) if rng.random() < 0.4 else rng.uniform(215, 256))
    width = max(1, round(height / 440 * rng.uniform(0.7, 3.2)))
    centre, ends = np.array(around[:2]), around.semi_axes_xy
    diameters = [(centre - end, centre + end) for end in ends if rng.random() < 0.7]
    if rng.random() < 0.3:  # a short measurement inside, such as the ventricle's
        start = centre + rng.uniform(-0.6, 0.6, 2) @ ends
        diameters.append((start, start + rng.uniform(-0.4, 0.4, 2) @ ends))
    paths = [np.linspace(*pair, round(float(np.hypot(*(pair[1] - pair[0])))) + 2) for pair in diameters]
    if rng.random() < 0.75:
        paths.append(around.outline(round(around.circumference) + 2))
    period = max(2 * width, round(height / 440 * rng.uniform(4, 18)))
    dash = int(rng.choice([1, 1, period // 2, period]))
    strokes = [path[at : at + dash + 1] for path in paths for at in range(0, len(path), period)]
    shape, radius = _CALLIPERS[rng.integers(len(_CALLIPERS))], height * rng.uniform(0.01, 0.028)
    for point in (point for pair in diameters for point in pair):
        strokes += [point + radius * np.outer((-1, 1), arm) for arm in shape]
    smoothing = cv2.LINE_AA if rng.random() < 0.5 else cv2.LINE_8
    cv2.polylines(image, [np.rint(s).astype(np.int32) for s in strokes], False, (level,), width, smoothing)
    for _ in range(rng.integers(4)):
        words = f"{rng.choice(_WORDS)} {rng.uniform(1, 30):.2f}cm"
        x, y = (rng.uniform(-0.05, 1, 2) * image.shape[::-1]).astype(int).tolist()
        font, size = _FONTS[rng.integers(len(_FONTS))], height / 440 * rng.uniform(0.4, 0.8)
        cv2.putText(image, words, (x, y), font, size, (level,), max(1, width - 1), smoothing)
    return image


def random_outline(size: tuple[int, ...], rng: np.random.Generator) -> Ellipse:
    x, y = rng.uniform(0.4, 0.6, 2) * size[::-1]
    minor = min(size) * rng.uniform(0.2, 0.42)
    return Ellipse(x, y, minor * rng.uniform(1, 1.4), minor, rng.normal(0, 25))
