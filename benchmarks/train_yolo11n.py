"""Trains the peer YOLO11n on the frames and boxes that the head detectors learnt from.

    make peers && python benchmarks/train_yolo11n.py FETAL_PLANES_FOLDER OUT [--epochs N] [--start yolo11n.pt]

Ultralytics' code and weights are AGPL. They run in the peers' environment, and OUT belongs in no repository.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import yaml
from timing import run_peer

from tfsono.anatomy import STRUCTURES
from tfsono.data.labels import read_boxes
from tfsono.data.readers import read_image

EPOCHS = 15


def write_split(labels: Path, out: Path, split: str) -> None:
    """In YOLO's own layout."""
    for kind in ("images", "labels"):
        (out / kind / split).mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(read_boxes(labels)):
        cv2.imwrite(str(out / "images" / split / f"{number}.png"), read_image(frame.image))
        corners = frame.boxes / np.tile(frame.size[::-1], 2)
        boxes = np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])
        rows = np.column_stack([[STRUCTURES.index(name) for name in frame.names], boxes])
        np.savetxt(out / "labels" / split / f"{number}.txt", rows, "%g")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    parser.add_argument("--start", default="yolo11n.yaml", help="pretrained weights (default: none)")
    args = parser.parse_args()
    splits = {split: f"images/{split}" for split in ("train", "val")}
    for split in splits:
        write_split(args.folder / f"structures_{split}.json", args.out, split)
    description = {"path": str(args.out.resolve()), **splits, "names": list(STRUCTURES)}
    (args.out / "data.yaml").write_text(yaml.safe_dump(description), encoding="utf-8")
    print(run_peer("yolo11n_training", args.out, args.epochs, args.start))


if __name__ == "__main__":
    main()
