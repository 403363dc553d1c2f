"""Augmented frames a second from `detection_dataset`, and its peak memory at two set sizes.

    python benchmarks/pipeline.py [--labels LABELS] [--sizes 2000 8000]

Without labels, it generates 640x440 JPEG frames. Each size runs in a process of its own, and reaches its
size through links to the same images, which the pipeline takes for different files.
"""

import argparse
import dataclasses
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from timing import peak_memory_mb

import tfsono
from tfsono.data.labels import LabelledFrame, read_boxes

SIZE = (440, 640)


def generated_frames(folder: Path, count: int = 32) -> list[LabelledFrame]:
    rng = np.random.default_rng(0)
    frames = []
    for index in range(count):
        path = folder / f"generated_{index}.jpg"
        cv2.imwrite(str(path), cv2.GaussianBlur(rng.integers(256, size=SIZE, dtype=np.uint8), (0, 0), 1.2))
        frames.append(LabelledFrame(path, SIZE, np.array([[200, 150, 280, 190]] * 5), tuple("ABCDE")))
    return frames


def linked_frames(frames: list[LabelledFrame], count: int, folder: Path) -> list[LabelledFrame]:
    linked = []
    for index in range(count):
        frame = frames[index % len(frames)]
        link = folder / f"{count}_{index}{frame.image.suffix}"
        link.symlink_to(frame.image)
        linked.append(dataclasses.replace(frame, image=link))
    return linked


def measure(frames: list[LabelledFrame], batch_size: int, cache_mb: int) -> str:
    """One epoch, which mixes cached frames with those decoded afresh as every later epoch does."""
    make_dataset = tfsono.data.detection_dataset  # Imports TensorFlow, which is not timed.
    started = time.perf_counter()
    dataset = make_dataset(frames, batch_size=batch_size, augment=True, cache_bytes=cache_mb * 2**20)
    ready, cpu_ready = time.perf_counter(), time.process_time()
    count = sum(len(images) for images, _ in dataset)
    seconds, cpu_ms = time.perf_counter() - ready, 1000 * (time.process_time() - cpu_ready)
    peak_mb = peak_memory_mb()
    return (
        f"| {count} | {ready - started:.1f} | {count / seconds:.0f} | {cpu_ms / count:.2f} | {peak_mb:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--labels", type=Path, help="box labels whose frames to use")
    parser.add_argument("--sizes", type=int, nargs="+", default=[2000, 8000], help="frames in each set")
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--cache-mb", type=int, default=512, help="0 decodes every frame each time")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        frames = read_boxes(arguments.labels) if arguments.labels else generated_frames(Path(scratch))
        print("| frames | set-up, s | frames a second | CPU ms a frame | peak memory, MB |")
        print("|---|---|---|---|---|")
        for count in arguments.sizes:
            linked = linked_frames(frames, count, Path(scratch))
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                print(pool.submit(measure, linked, arguments.batch_size, arguments.cache_mb).result())


if __name__ == "__main__":
    main()
