"""Every entry through every interface, on generated frames. Each entry runs in a process of its own.

python benchmarks/interfaces.py [ENTRY ...] [--precision float32]

With `make peers` done, the torchvision detectors are timed on the same frames in the same run.
"""

import argparse
import multiprocessing
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from timing import PEER_PYTHON, PEERS, median_ms, peak_memory_mb, peer_times, print_table

import tfsono
from tfsono.commands.startup import start_tensorflow_quietly
from tfsono.data.phantoms import head_phantom
from tfsono.data.synthetic.abdomen import abdomen_phantom

SIZES = {"small": (300, 400), "large": (1080, 1440)}
LIVER_SIDES = {"small": 192, "large": 512}
BATCH = 32
TRAINING_BATCH = 4
# By entry or by task: the function of `tfsono.assess`, the command, and the options of each.
USES = {
    "detection": ("head", {}, ["assess", "head"]),
    "classification": ("plane", {}, ["assess", "plane"]),
    "liver_quality": ("liver", {}, ["assess", "liver"]),
    "head_unet": ("biometry", {"plane_model": None}, ["measure", "head", "--no-plane-check"]),
}
time_ms = partial(median_ms, seconds=0.7)


def frame_for(name: str, size: str) -> np.ndarray:
    if name.startswith("liver"):
        liver = np.minimum(abdomen_phantom(size=LIVER_SIDES[size]).image / 5, 255).astype(np.uint8)
        return liver[..., None]
    return head_phantom(11, SIZES[size]).image[..., None]


def targets_for(model: Any, frames: np.ndarray) -> Any:
    if model.task == "detection":
        return {
            "boxes": np.float32([[[150, 120, 200, 170]]] * len(frames)),
            "labels": np.ones((len(frames), 1)),
        }
    return np.uint8(frames > 80) if model.task == "segmentation" else np.arange(len(frames)) % 2


def command_seconds(command: list[str], name: str, frame: np.ndarray, scratch: Path) -> float:
    cv2.imwrite(str(scratch / "frame.png"), frame)
    started = time.perf_counter()
    whole = [sys.executable, "-m", "tfsono", *command, str(scratch / "frame.png"), "--model", name]
    subprocess.run(whole, check=True, capture_output=True)
    return time.perf_counter() - started


def measure(name: str, precision: str | None, scratch: Path) -> tuple[list[object], list[list[object]]]:
    """A row of one-off costs, and a row of milliseconds a frame for each size."""
    start_tensorflow_quietly()
    import tensorflow as tf

    frames = {size: frame_for(name, size) for size in SIZES}
    _ = tf.keras.Model  # TensorFlow imports Keras lazily, and that is not ours to time
    started = time.perf_counter()
    model = tfsono.zoo.load(name, precision=precision)
    model.predict(frames["small"])
    first_s = time.perf_counter() - started
    use = USES.get(name) or (None if name.startswith("liver") else USES[model.task])
    rows: list[list[object]] = []
    for size, frame in frames.items():
        count = 4 if hasattr(model, "propose") else BATCH  # selective search is slow, and not batched
        many = median_ms(partial(model.predict, np.stack([frame] * count)), 0, least=1) / count
        assess = use and partial(getattr(tfsono.assess, use[0]), frame[..., 0], model, **use[1])
        rows.append([name, size, time_ms(partial(model.predict, frame)), many, assess and time_ms(assess)])
    peak_mb = peak_memory_mb()
    served = tf.saved_model.load(tfsono.serving.export(model, scratch / name, precision=model.precision))
    for row, frame in zip(rows, frames.values(), strict=True):
        inputs = {"images": tf.constant(frame[None], model.input_dtype_name)}
        inputs |= {"proposals": model.propose(frame[None])} if hasattr(model, "propose") else {}
        row.append(time_ms(partial(served.signatures["arrays"], **inputs)))
    batch = np.stack([frames["small"]] * TRAINING_BATCH)
    step = partial(model.train_on_batch, batch, targets_for(model, batch))
    step_ms = time_ms(step) if model.trainable_weights else None
    cold_s = use and command_seconds(use[2], name, frames["small"], scratch)
    return [name, first_s, cold_s, step_ms, peak_mb], rows


def cells(row: list[Any]) -> list[object]:
    return [
        "" if cell is None else f"{cell:.{int(cell < 20)}f}" if isinstance(cell, float) else cell
        for cell in row
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("entries", nargs="*", default=tfsono.zoo.list())
    parser.add_argument("--precision")
    args = parser.parse_args()
    once, each = [], []
    with tempfile.TemporaryDirectory() as scratch:
        wanted = PEER_PYTHON.exists() and set(args.entries) & set(PEERS)
        peers = {size: peer_times(frame_for("", size).repeat(3, axis=2)) if wanted else {} for size in SIZES}
        for name in args.entries:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                costs, rows = pool.submit(measure, name, args.precision, Path(scratch)).result()
            once.append(costs)
            for row, times in zip(rows, peers.values(), strict=True):
                theirs = [own[PEERS[name]] for own in times.values() if name in PEERS]
                each.append([*row, min(theirs, default=None)])
    header = ["ms a frame", "frame", "predict", f"in a batch of {BATCH}", "assess", "export", "torchvision"]
    print_table(header, map(cells, each))
    header = ["load and first predict, s", "cold command, s", f"fit step of {TRAINING_BATCH}, ms", "peak MB"]
    print_table(["", *header], map(cells, once))


if __name__ == "__main__":
    main()
