"""Every entry through every interface, on one generated frame. It prints Markdown.

python benchmarks/interfaces.py [ENTRY ...] [--precision float32] [--exports FOLDER] [--fit]
"""

import argparse
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from timing import litert_export, median_ms, print_table, run_python

import tfsono
from tfsono.commands.startup import start_tensorflow_quietly
from tfsono.data.phantoms import head_phantom
from tfsono.data.synthetic.abdomen import abdomen_phantom

SIZE, LIVER_SIDE_PX = (720, 960), 320
BATCH = 8
TRAINING_BATCH = 4
# By entry or by task: the function of `tfsono.assess`, its options, and the command.
USES = {
    "detection": ("head", {}, ["assess", "head"]),
    "classification": ("plane", {}, ["assess", "plane"]),
    "liver_quality": ("liver", {}, ["assess", "liver"]),
    "head_unet": ("biometry", {"plane_model": None}, ["measure", "head", "--no-plane-check"]),
}
COLUMNS = (
    *("`predict`", f"in a batch of {BATCH}", "`assess`", "SavedModel", "LiteRT", "`assess` with LiteRT"),
    *("load and first `predict`, s", "cold command with LiteRT, s"),
)
time_ms = partial(median_ms, seconds=0.3)


def frame_for(name: str) -> np.ndarray:
    if name.startswith("liver"):
        return np.minimum(abdomen_phantom(size=LIVER_SIDE_PX).image / 5, 255).astype(np.uint8)
    return head_phantom(11, SIZE).image


def saved_model_ms(model: Any, frame: np.ndarray, folder: Path) -> float:
    import tensorflow as tf

    served = tf.saved_model.load(tfsono.serving.export(model, folder, precision=model.precision))
    inputs = {"images": tf.constant(frame[None, ..., None], model.input_dtype_name)}
    inputs |= {"proposals": model.propose(frame[None, ..., None])} if hasattr(model, "propose") else {}
    return time_ms(partial(served.signatures["arrays"], **inputs))


def command_seconds(command: list[str], model: Path, frame: np.ndarray, scratch: Path) -> float:
    cv2.imwrite(str(scratch / "frame.png"), frame)
    started = time.perf_counter()
    run_python(sys.executable, "-m", "tfsono", *command, scratch / "frame.png", "--model", model)
    return time.perf_counter() - started


def fit_step_ms(model: Any, frame: np.ndarray) -> float | None:
    frames = np.stack([frame[..., None]] * TRAINING_BATCH)
    targets: Any = np.uint8(frames > 80) if model.task == "segmentation" else np.arange(len(frames)) % 2
    if model.task == "detection":
        targets = {
            "boxes": np.float32([[[400, 300, 520, 420]]] * len(frames)),
            "labels": np.ones((len(frames), 1)),
        }
    return time_ms(partial(model.train_on_batch, frames, targets)) if model.trainable_weights else None


def measure(name: str, args: argparse.Namespace, scratch: Path) -> list[object]:
    frame = frame_for(name)
    started = time.perf_counter()
    model = tfsono.zoo.load(name, precision=args.precision)
    model.predict(frame)
    first_s = time.perf_counter() - started
    use = USES.get(name) or (None if name.startswith("liver") else USES[model.task])

    def assess_ms(assessed_with: Any) -> float | None:
        return use and time_ms(partial(getattr(tfsono.assess, use[0]), frame, assessed_with, **use[1]))

    times = [
        time_ms(partial(model.predict, frame)),
        time_ms(partial(model.predict, [frame] * BATCH), least=1) / BATCH,
        assess_ms(model),
        saved_model_ms(model, frame, scratch / f"saved_{name}"),
    ]
    try:
        file = litert_export(name, args.exports or scratch)
    except tfsono.InputError:  # LiteRT lacks some of its operations
        times += [None, None, first_s, None]
    else:
        export = tfsono.serving.load(file)
        times += [time_ms(partial(export.predict, frame)), assess_ms(export), first_s]
        times.append(use and command_seconds(use[2], file, frame, scratch))
    times += [fit_step_ms(model, frame)] if args.fit else []
    return [f"`{name}`", *("" if one is None else f"{one:.{int(one < 20)}f}" for one in times)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("entries", nargs="*", default=tfsono.zoo.list())
    parser.add_argument("--precision")
    parser.add_argument("--exports", type=Path, help="where LiteRT exports are kept from run to run")
    parser.add_argument("--fit", action="store_true", help=f"also time a training step of {TRAINING_BATCH}")
    args = parser.parse_args()
    start_tensorflow_quietly()
    _ = tfsono.zoo.load  # imports Keras, which is not ours to time
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            ["ms a frame", *COLUMNS, *[f"training step of {TRAINING_BATCH}"] * args.fit],
            (measure(name, args, Path(scratch)) for name in args.entries),
        )


if __name__ == "__main__":
    main()
