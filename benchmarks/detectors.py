"""The head detectors beside their peers, in one run on the same cores. It prints Markdown.

    make peers
    python benchmarks/detectors.py [--yolo11n FOLDER] [--labels LABELS] [--earlier CHECKOUT] [--exports DIR]

Times are from one generated 720x960 colour frame to the verdict; for the peers, to the boxes. The
contenders take turns, and each gets the median of its best round, since other work only ever adds time.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from folder import SIZE, run_command, write_still, write_stills
from timing import litert_export, median_ms, print_table, run_peer, run_python

import tfsono
from tfsono.anatomy import STRUCTURES
from tfsono.commands.startup import start_tensorflow_quietly
from tfsono.data.labels import LabelledFrame
from tfsono.data.phantoms import head_phantom
from tfsono.data.readers import read_image
from tfsono.evaluation.average_precision import Detections, Truth, match_detections

FLAGSHIP, REAL_TIME = "transthalamic_frcnn", "transthalamic_yolov2"
STILLS, ROUNDS = 400, 3
_TIME_PREDICT = """
import sys, numpy, tfsono, timing
model, frame = tfsono.zoo.load(sys.argv[1]), numpy.load(sys.argv[2])
print(timing.median_ms(lambda: model.predict(frame[None])))
"""


class Row(NamedTuple):
    name: str
    ms: float
    map50: float | None = None
    changed_verdicts: int | None = None


def map50(frames: Sequence[LabelledFrame], found: Sequence[Detections]) -> float | None:
    truths = [Truth(one.boxes, [STRUCTURES.index(name) for name in one.names], one.crowd) for one in frames]
    return match_detections(truths, found, len(STRUCTURES)).mean_ap50() if frames else None


def our_rows(name: str, export: Path, frame: np.ndarray, frames: Sequence[LabelledFrame]) -> Iterator[Row]:
    verdicts = None
    for label, model in (("`predict`", tfsono.zoo.load(name)), ("LiteRT", tfsono.serving.load(export))):
        row = Row(f"`{name}`, {label}", median_ms(partial(model.predict, frame[None])))
        if frames:
            outputs = model.predict(read_image(one.image) for one in frames)
            found = list(map(Detections, outputs["boxes"], outputs["labels"], outputs["confidence"]))
            changed = None if verdicts is None else int(np.sum(verdicts != outputs["standard"]))
            row, verdicts = Row(row.name, row.ms, map50(frames, found), changed), outputs["standard"]
        yield row


def torchvision_rows(frame_file: Path) -> Iterator[Row]:
    for size, times in json.loads(run_peer("faster_rcnn", frame_file)).items():
        precision = min(times, key=times.get)
        yield Row(f"torchvision VGG16 Faster R-CNN, {size}, {precision}", times[precision])


def yolo11n_rows(folder: Path, frame_file: Path, frames: Sequence[LabelledFrame]) -> list[Row]:
    """The fastest first."""
    results = json.loads(run_peer("yolo11n", folder, frame_file, *(one.image for one in frames)))
    rows = [
        Row(
            f"YOLO11n, OpenVINO, {name}",
            one["ms"],
            map50(frames, [Detections(*d) for d in one["detections"]]),
        )
        for name, one in results.items()
    ]
    return sorted(rows, key=lambda row: row.ms)


def side_by_side(
    one_round: Callable[[Sequence[LabelledFrame]], list[Row]], frames: Sequence[LabelledFrame]
) -> list[Row]:
    """The first round also measures accuracy."""
    first, *later = (one_round(() if index else frames) for index in range(ROUNDS))
    timed = [*first, *chain.from_iterable(later)]
    return [row._replace(ms=min(one.ms for one in timed if one.name == row.name)) for row in first]


def compared(rows: Sequence[Row]) -> Iterator[list[object]]:
    """Each against the first."""
    for row in rows:
        figures = ["" if figure is None else figure for figure in row[2:]]
        yield [row.name, f"{row.ms:.{2 if row.ms < 10 else 1}f}", f"{rows[0].ms / row.ms:.1f}x", *figures]


def command_rows(export: Path, earlier: Path | None, scratch: Path) -> Iterator[list[object]]:
    still, stills, out = scratch / "scan.png", scratch / "stills", scratch / "out"
    write_still(still, head_phantom(0, SIZE).image)
    write_stills(stills, STILLS)
    runs: list[tuple[str, Any, Path | None]] = [
        ("the entry", REAL_TIME, None),
        ("its LiteRT export", export, None),
    ]
    for label, model, checkout in [("the entry, earlier checkout", REAL_TIME, earlier)] * bool(
        earlier
    ) + runs:
        cold_s = min(run_command(model, still, checkout=checkout)[0] for _ in range(2))
        seconds = run_command(model, stills, out / label, checkout)[0]
        yield [label, f"{cold_s:.2f}", f"{STILLS / (seconds - cold_s):.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--yolo11n", type=Path, help="the folder that train_yolo11n.py wrote")
    parser.add_argument("--labels", type=Path, help="boxes of the five structures, to measure mAP50 on")
    parser.add_argument("--earlier", type=Path, help="a checkout of another version of tfsono, to time too")
    parser.add_argument("--exports", type=Path, help="where LiteRT exports are kept from run to run")
    args = parser.parse_args()
    start_tensorflow_quietly()
    frame = head_phantom(7, (720, 960)).image[..., None].repeat(3, axis=2)
    frames = tfsono.data.read_boxes(args.labels) if args.labels else []
    with tempfile.TemporaryDirectory() as scratch:
        np.save(frame_file := Path(scratch, "frame.npy"), frame)
        exports = {name: litert_export(name, args.exports or Path(scratch)) for name in (FLAGSHIP, REAL_TIME)}

        def one_round(name: str, frames: Sequence[LabelledFrame]) -> list[Row]:
            if name == FLAGSHIP:
                rows = list(torchvision_rows(frame_file))
            else:
                rows = yolo11n_rows(args.yolo11n, frame_file, frames) if args.yolo11n else []
            rows += our_rows(name, exports[name], frame, frames)
            if args.earlier:
                ms = run_python(sys.executable, "-c", _TIME_PREDICT, name, frame_file, checkout=args.earlier)
                rows.append(Row(f"`{name}`, `predict`, earlier checkout", float(ms)))
            return rows

        for name in exports:
            rows = side_by_side(partial(one_round, name), frames)
            print_table(["", "ms", "speed-up", "mAP50", "verdicts changed"], compared(rows))
        print_table(
            [
                f"`tfsono assess head` with `{REAL_TIME}`",
                "one still from a cold start, s",
                "stills a second with `--out`",
            ],
            command_rows(exports[REAL_TIME], args.earlier, Path(scratch)),
        )


if __name__ == "__main__":
    main()
