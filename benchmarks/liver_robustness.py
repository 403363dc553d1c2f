"""`liver_quality` on artefacts from another simulator, TorchIO, and on pictures that are no axial MR.

    make peers && python benchmarks/liver_robustness.py DATA [--model NAME_OR_FILE] [--split test]

DATA is ../shared/data. No recipe uses TorchIO, real ultrasound or photographs.
"""

import argparse
import csv
import tempfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import skimage.data
from timing import print_table, run_peer

import tfsono
from tfsono.commands.startup import start_tensorflow_quietly
from tfsono.data.labels.slices import LabelledSlice
from tfsono.data.readers import read_image
from tfsono.evaluation.liver_trials import read_split
from tfsono.evaluation.roc import auc

SLICE_GAP_MM = 8.0
FRAMES_PER_SET = 60
PHOTOGRAPHS = (
    *("astronaut", "brick", "camera", "cell", "chelsea", "clock", "coffee", "coins", "grass", "gravel"),
    *("hubble_deep_field", "immunohistochemistry", "moon", "page", "retina", "rocket", "shepp_logan_phantom"),
)


def torchio_rows(model: Any, scans: list[list[LabelledSlice]]) -> Iterator[list[object]]:
    """On the slices that are assessable as scanned. One that no longer is counts as missed."""
    volumes = [np.array([one.pixels for one in scan]) for scan in scans]
    spacings_mm = [(SLICE_GAP_MM, *scan[0].likely_spacing_mm) for scan in scans]
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(given := Path(scratch, "given.npz"), *volumes, spacings_mm=spacings_mm)
        run_peer("torchio_artefacts", given, made := Path(scratch, "made.npz"))
        spoilt = dict(np.load(made))

    def shares(index: int, slices: np.ndarray) -> np.ndarray:
        return model.predict({"images": list(slices), "spacing_mm": spacings_mm[index][1:]})["nd_share"]

    before = [shares(index, volume) for index, volume in enumerate(volumes)]
    clean = np.concatenate([one[one >= 0] for one in before])
    for name in ("ghosting", "motion"):
        after = np.concatenate(
            [
                shares(index, draw[one >= 0])
                for index, one in enumerate(before)
                for draw in spoilt[f"{name} {index}"]
            ]
        )
        truth = np.arange(len(clean) + len(after)) >= len(clean)
        rates = np.mean(after > model.cutoff), np.mean(clean <= model.cutoff)
        yield [name, len(clean), len(after), np.sum(after < 0), auc(truth, np.append(clean, after)), *rates]


def other_pictures(data: Path, split: str, scans: list[list[LabelledSlice]]) -> dict[str, list[np.ndarray]]:
    def frames(folder: str, *labels: str) -> list[np.ndarray]:
        with (data / folder / "labels.csv").open(encoding="utf-8") as file:
            rows = [row for row in csv.DictReader(file) if row.get("split", split) == split]
        rows = [row for row in rows if not labels or row["label"] in labels]
        return [
            read_image(data / folder / row["image"]) for row in rows[:: max(1, len(rows) // FRAMES_PER_SET)]
        ]

    def cuts(axis: int) -> Iterator[np.ndarray]:
        for scan in scans:
            for place in np.linspace(0.3, 0.65, 8):
                cut = np.array([one.pixels.take(int(place * one.size[axis]), axis) for one in scan[::-1]])
                yield cv2.resize(cut, None, fx=1, fy=SLICE_GAP_MM / scan[0].likely_spacing_mm[0])

    return {
        "fetal abdomens": frames("fetal_planes", "abdomen"),
        "fetal ultrasound of any plane": frames("fetal_planes"),
        "adult hearts": frames("camus"),
        "photographs": [getattr(skimage.data, name)() for name in PHOTOGRAPHS],
        "coronal reformats": list(cuts(0)),
        "sagittal reformats": list(cuts(1)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="liver_quality")
    parser.add_argument("--split", default="test")
    args = parser.parse_args()
    start_tensorflow_quietly()
    model = tfsono.zoo.load(args.model)
    slices = read_split(args.data / "chaos_t2" / "labels.csv", args.split)
    scans = [list(members) for _, members in groupby(slices, lambda one: one.image)]
    print_table(
        ["TorchIO", "clean slices", "spoilt slices", "not assessable", "AUC", "sensitivity", "specificity"],
        torchio_rows(model, scans),
    )
    print_table(
        ["pictures", "n", "given a verdict"],
        (
            [name, len(pictures), np.sum(model.predict(pictures)["nd_share"] >= 0)]
            for name, pictures in other_pictures(args.data, args.split, scans).items()
        ),
    )


if __name__ == "__main__":
    main()
