"""Speckled frames of three plainly different shapes."""

import cv2
import numpy as np
from PIL import Image

SHAPES = ("bar", "cross", "ring")
SMALL = {
    "region_size": (64, 64),
    "cell_size": 16,
    "descriptor_bin_size": 8,
    "words": 16,
    "components": 12,
    "max_support": 128,
}


def drawing(shape, seed, size=(90, 120)):
    rng = np.random.default_rng(seed)
    echo = np.full((90, 120), 50, np.uint8)
    x, y = (int(value) for value in rng.integers(-5, 6, 2) + np.array([60, 45]))
    if shape == "ring":
        cv2.circle(echo, (x, y), 26, 190, 6)
    else:
        cv2.line(echo, (x - 32, y), (x + 32, y), 190, 6)
    if shape == "cross":
        cv2.line(echo, (x, y - 28), (x, y + 28), 190, 6)
    return cv2.resize(np.clip(echo * rng.uniform(0.7, 1.3, echo.shape), 0, 255).astype(np.uint8), size[::-1])


def drawings(count, seed=0, size=(90, 120)):
    names = [SHAPES[index % 3] for index in range(count)]
    return np.stack([drawing(name, [seed, index], size) for index, name in enumerate(names)]), names


def write_labelled(folder, count):
    """A CSV of `count` frames, three to a patient."""
    rows = ["image,label,patient"]
    for index, (frame, name) in enumerate(zip(*drawings(count), strict=True)):
        Image.fromarray(frame).save(folder / f"{index}.png")
        rows.append(f"{index}.png,{name},secret{index // 3}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder / "labels.csv"
