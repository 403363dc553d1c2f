"""The head detectors beside torchvision's, on one generated 720x960 colour frame, with every core.

make peers && .venv/bin/python benchmarks/detectors.py
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
from timing import PEERS, median_ms, peak_memory_mb, peer_times, print_table

import tfsono
from tfsono.data.phantoms import head_phantom

TRAINING_BATCH = 4


def our_times(frame: np.ndarray, scratch: Path) -> Iterator[tuple[str, str, str, float]]:
    """What ran, its precision, its peer, and milliseconds."""
    for name, peer in PEERS.items():
        model = tfsono.zoo.load(name)
        yield f"{name}: predict", model.precision, peer, median_ms(partial(model.predict, frame[None]))
        print(f"Peak memory after {name}: {peak_memory_mb():.0f} MB")
        model = tfsono.zoo.load(name, precision="float32")
        yield f"{name}: predict", "float32", peer, median_ms(partial(model.predict, frame[None]))
        served = tf.saved_model.load(tfsono.serving.export(model, scratch / name))
        yield (
            f"{name}: export",
            "float32",
            peer,
            median_ms(partial(served.signatures["arrays"], images=frame[None])),
        )
    batch = (
        np.stack([frame] * TRAINING_BATCH),
        {
            "boxes": np.float32([[[400, 300, 520, 420]]] * TRAINING_BATCH),
            "labels": np.ones((TRAINING_BATCH, 1), "int32"),
        },
    )
    for label, train_trunk in (("default", None), ("train_trunk=True", True)):
        model = tfsono.zoo.load("transthalamic_frcnn", train_trunk=train_trunk)
        milliseconds = median_ms(partial(model.train_on_batch, *batch))
        yield (
            f"transthalamic_frcnn: step of {TRAINING_BATCH}, {label}",
            model.precision,
            "vgg16 step",
            milliseconds,
        )
    model = tfsono.zoo.build("faster_rcnn")
    yield (
        "published configuration: predict",
        model.precision,
        "vgg16",
        median_ms(partial(model.predict, frame[None])),
    )


def main() -> None:
    frame = head_phantom(7, (720, 960)).image[..., None].repeat(3, axis=2)
    with tempfile.TemporaryDirectory() as scratch:
        peers = peer_times(frame, "--train")
        ours = list(our_times(frame, Path(scratch)))
    rows = []
    for what, precision, peer, milliseconds in ours:
        # Against float32 alone where we use it, for CPUs without bfloat16; else against the peer's faster.
        theirs = (
            peers["float32"][peer] if precision == "float32" else min(times[peer] for times in peers.values())
        )
        rows.append(
            [what, precision, f"{milliseconds:.1f}", f"{theirs:.0f}", f"{theirs / milliseconds:.1f}x"]
        )
    print_table(["", "precision", "ms", "peer, ms", "speed-up"], rows)


if __name__ == "__main__":
    main()
