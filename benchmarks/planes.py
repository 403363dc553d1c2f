"""A plane classifier on real scans: Barcelona's, other hospitals', changed ones, and foreign pictures.

    python benchmarks/planes.py NAME_OR_FILE [--data ../shared/data]

All frames are of the test splits. A frame of a known plane that is called `other` counts as an error.
"""

import argparse
import csv
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import skimage.data
from sklearn.metrics import f1_score

import tfsono
from tfsono.data.readers import open_scan
from tfsono.evaluation.faults import with_callipers
from tfsono.zoo.planes.view_names import OTHER, usual_name

BRAIN_PLANES = ("transcerebellar", "transthalamic", "transventricular")
PHOTOGRAPHS = (
    *("astronaut.png", "brick.png", "camera.png", "chelsea.png", "clock_motion.png", "coffee.png"),
    *("coins.png", "grass.png", "gravel.png", "hubble_deep_field.jpg", "ihc.png", "moon.png"),
    *("motorcycle_left.png", "page.png", "retina.jpg", "rocket.jpg", "text.png"),
)


def frames_of(folder: Path, split: str = "test") -> tuple[list[np.ndarray], list[dict[str, str]]]:
    """Each frame or slice, and its row of the table."""
    with (folder / "labels.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["split"] == split]
    pairs = [(frame.pixels, row) for row in rows for frame in open_scan(folder / row["image"]).frames()]
    return [frame for frame, _ in pairs], [row for _, row in pairs]


def answers(model: Any, frames: list[np.ndarray]) -> np.ndarray:
    return np.array([usual_name(name) for name in (*model.classes, OTHER)])[model.predict(frames)["label"]]


def print_share(title: str, hits: np.ndarray) -> None:
    print(f"{title}: {hits.sum()} of {len(hits)} ({hits.mean():.3f})")


def without_text(frame: np.ndarray) -> np.ndarray:
    """The scanners' settings at the top right, and their logos at the top left, blacked out."""
    blanked = frame.copy()
    blanked[:130, 540:] = blanked[:50, :110] = 0
    return blanked


def on_a_screen(frame: np.ndarray) -> np.ndarray:
    """Larger, of another shape, off centre in a grey border, under a misleading banner."""
    screen = np.pad(cv2.resize(frame, (800, 600)), [(110, 58), (60, 164)], constant_values=40)
    return cv2.putText(screen, "Cardiac  4CH  26Hz  MI 1.1", (40, 60), cv2.FONT_HERSHEY_SIMPLEX, 1, 255, 2)


def try_barcelona(model: Any, data: Path) -> None:
    frames, rows = frames_of(data / "fetal_planes")
    truth = np.array([usual_name(row["label"]) for row in rows])
    planes = sorted(set(truth) & set(map(usual_name, model.classes)) - {OTHER})
    plain, known = answers(model, frames), np.isin(truth, planes)
    for name in (*planes, OTHER):
        print_share(f"recall of {name}", plain[truth == name] == name)
    frames, truth, plain = [frames[row] for row in np.flatnonzero(known)], truth[known], plain[known]
    print_share("accuracy", plain == truth)
    print_share("known planes called other", plain == OTHER)
    rng = np.random.default_rng(0)
    for title, given in {
        "as they are": plain,
        "text blanked": answers(model, [without_text(frame) for frame in frames]),
        "on a screen": answers(model, [on_a_screen(frame) for frame in frames]),
        "with callipers": answers(model, [with_callipers(frame, None, rng) for frame in frames]),
    }.items():
        f1 = f1_score(truth, given, labels=planes, average="macro")
        print_share(f"{title}: macro F1 {f1:.3f}; labels changed", given != plain)


def try_other_hospitals(model: Any, data: Path) -> None:
    """Their labels do not tell the brain planes apart."""
    frames, rows = frames_of(data / "african_planes")
    given = answers(model, frames)
    truth = np.array([usual_name(row["label"]) for row in rows])
    hits = np.where(truth == "brain", np.isin(given, BRAIN_PLANES), given == truth)
    countries = np.array([row["country"] for row in rows])
    for groups in (countries, truth):
        for name in np.unique(groups):
            print_share(f"african_planes, {name}: right", hits[groups == name])
    print_share("african_planes: called other", given == OTHER)
    heads = answers(model, frames_of(data / "hc18")[0])
    print_share("hc18: called a brain plane", np.isin(heads, BRAIN_PLANES))


def try_foreign_pictures(model: Any, data: Path) -> None:
    photographs = [
        cv2.imread(f"{skimage.data.data_dir}/{name}", cv2.IMREAD_GRAYSCALE) for name in PHOTOGRAPHS
    ]
    for name in ("camus", "chaos_t2"):
        print_share(f"{name}: called other", answers(model, frames_of(data / name)[0]) == OTHER)
    print_share("photographs: called other", answers(model, photographs) == OTHER)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", metavar="NAME_OR_FILE")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    args = parser.parse_args()
    classifier = tfsono.zoo.load(args.model)
    for trial in (try_barcelona, try_other_hospitals, try_foreign_pictures):
        trial(classifier, args.data)
