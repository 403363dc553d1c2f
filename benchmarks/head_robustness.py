"""Does a head detector carry over to other screens, what do the priors gain, and does `quality` fall?

python benchmarks/head_robustness.py LABELS [--model NAME_OR_FILE] [--litert]
"""

import argparse
import dataclasses
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from timing import print_table

import tfsono
from tfsono.data.readers import read_image
from tfsono.evaluation import detection

Change = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
SCREENS: dict[str, Change] = {
    "as they are": lambda image, boxes: (image, boxes),
    "mirrored": lambda image, boxes: (
        image[:, ::-1],
        boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [image.shape[1], 0] * 2,
    ),
    "enlarged to 960x720": lambda image, boxes: (
        cv2.resize(image, (960, 720)),
        boxes * ([960 / image.shape[1], 720 / image.shape[0]] * 2),
    ),
    "in a black border": lambda image, boxes: (
        np.pad(image, ((90, 150), (200, 120))),
        np.add(boxes, [200, 90] * 2),
    ),
}


def shadowed(image: np.ndarray, width_share: float) -> np.ndarray:
    """A band down the middle, as a bone above would cast."""
    across = np.abs(np.linspace(-1, 1, image.shape[1])) / width_share
    return np.uint8(image * (1 - 0.9 * np.exp(-(across**4))))


FAULTS = {
    "blur, sigma 1, 2, 4 px": [partial(cv2.GaussianBlur, ksize=(0, 0), sigmaX=sigma) for sigma in (1, 2, 4)],
    "gain 0.6, 0.35, 0.15": [partial(cv2.convertScaleAbs, alpha=gain) for gain in (0.6, 0.35, 0.15)],
    "shadow over 10, 25, 50% of the width": [
        partial(shadowed, width_share=share) for share in (0.1, 0.25, 0.5)
    ],
}


def litert_predict(model: Any, images: list[np.ndarray]) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as scratch:
        return tfsono.serving.load(tfsono.serving.export_litert(model, scratch)).predict(images)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--model", default="transthalamic_frcnn")
    parser.add_argument("--litert", action="store_true", help="score the int8 export too")
    args = parser.parse_args()
    model, frames = tfsono.zoo.load(args.model), tfsono.data.read_boxes(args.labels)
    images = [read_image(frame.image) for frame in frames]

    def map50_rows() -> Iterator[tuple[str, float]]:
        for name, change in SCREENS.items():
            shown, boxes = zip(*map(change, images, (frame.boxes for frame in frames)), strict=True)
            moved = [dataclasses.replace(frame, boxes=new) for frame, new in zip(frames, boxes, strict=True)]
            yield name, detection.match(model, moved, model.predict(shown)).mean_ap50()
        yield (
            "without the priors",
            detection.match(model, frames, model.copy(priors=False).predict(images)).mean_ap50(),
        )
        if args.litert:
            yield (
                "int8 LiteRT export",
                detection.match(model, frames, litert_predict(model, images)).mean_ap50(),
            )

    print_table([f"{len(frames)} frames", "mAP50"], map50_rows())
    good = [image for image, frame in zip(images, frames, strict=True) if frame.plane == "transthalamic"]
    clean = model.predict(good)["quality"]
    rows = []
    for name, strengths in FAULTS.items():
        spoilt = [model.predict(map(spoil, good))["quality"] for spoil in strengths]
        rows.append(
            [name, *(float(one.mean()) for one in (clean, *spoilt)), f"{np.mean(spoilt[1] < clean):.0%}"]
        )
    print_table(
        [f"mean quality, {len(good)} frames", "clean", "mild", "medium", "strong", "lower at medium"], rows
    )
    rng = np.random.default_rng(0)
    junk = [np.full((440, 640), level, np.uint8) for level in (0, 1, 128, 255)]
    junk += [
        cv2.resize(rng.integers(256, size=(440 // n, 640 // n), dtype=np.uint8), (640, 440))
        for n in range(1, 27)
    ]
    print(f"Blank and noise frames called standard: {model.predict(junk)['standard'].sum()} of {len(junk)}")


if __name__ == "__main__":
    main()
