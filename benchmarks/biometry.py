"""What `measure head` measures: fetal heads, other organs, other hospitals' frames, and photographs.

python benchmarks/biometry.py LABELS... [--split test] [--model NAME_OR_FILE]

Each LABELS is a table of classes. The photographs are those that scikit-image ships.
"""

import argparse
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

from timing import print_table

import tfsono
from tfsono.data.labels.planes import shows_head
from tfsono.data.labels.splits import select_if_split


def groups(labels: list[Path], split: str) -> Iterator[tuple[str, list[Any]]]:
    for path in labels:
        frames = select_if_split(tfsono.data.read_classes(path), split)
        for name, is_head in (("heads", True), ("other organs", False)):
            yield (
                f"{path.parent.name}: {name}",
                [one.image for one in frames if shows_head(one.label) == is_head],
            )
    pictures = Path(str(files("skimage") / "data")).iterdir()
    yield "photographs", sorted(path for path in pictures if path.suffix in (".png", ".jpg"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, nargs="*")
    parser.add_argument("--split", default="test")
    parser.add_argument("--model", default="head_unet")
    args = parser.parse_args()
    rows = []
    for name, paths in groups(args.labels, args.split):
        runs = (tfsono.assess.biometry(paths, args.model, **check) for check in ({}, {"plane_model": None}))
        rows.append([name, len(paths), *(len({one.file for one in run if one.ellipse}) for run in runs)])
    print_table(["frames", "count", "measured", "without the plane check"], rows)


if __name__ == "__main__":
    main()
