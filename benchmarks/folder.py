"""What reading, sector finding and reporting add to the model's own time and memory.

    python benchmarks/folder.py [--model NAME_OR_FILE] [--files 1000] [--clip-frames 10000]

Scans are generated. The command runs in processes of its own, as a user would run it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
from PIL import Image
from pydicom import Dataset, encaps, uid

from tfsono.assess.defaults import DEFAULT_HEAD_MODEL
from tfsono.assess.drawing import encode
from tfsono.assess.models import model_named
from tfsono.commands.startup import start_quietly_for
from tfsono.data.phantoms import head_phantom

SIZE = (600, 800)
FORMS = ("png", "jpg", "bmp", "tif", "dcm", "jpeg.dcm", "rgb.dcm")
SHORT_CLIP_FRAMES = 100


def write_still(path: Path, pixels: np.ndarray) -> None:
    if path.suffix != ".dcm":
        Image.fromarray(pixels).save(path)
        return
    dataset = Dataset()
    dataset.SOPClassUID, dataset.Modality = uid.UltrasoundImageStorage, "US"
    if path.name.endswith("rgb.dcm"):
        dataset.set_pixel_data(np.dstack([pixels] * 3), "RGB", 8)
    else:
        dataset.set_pixel_data(pixels, "MONOCHROME2", 8)
    if path.name.endswith("jpeg.dcm"):
        dataset.PixelData = encaps.encapsulate([encode(pixels, ".jpg")])
        dataset.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    dataset.save_as(path, enforce_file_format=True)


def write_stills(folder: Path, count: int) -> list[np.ndarray]:
    """In every form by turns. Returns the few pictures that they repeat."""
    pictures = [head_phantom(seed, SIZE).image for seed in range(10)]
    folder.mkdir()
    for number, pixels, form in zip(range(count), cycle(pictures), cycle(FORMS)):
        write_still(folder / f"{number}.{form}", pixels)
    return pictures


def write_clip(path: Path, pixels: np.ndarray, frames: int) -> Path:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=30, options={"preset": "veryfast"})
        stream.height, stream.width = SIZE
        for index in range(frames):
            moved = np.roll(pixels, round(20 * np.sin(index / 10)), axis=1)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(moved, "gray")))
        container.mux(stream.encode())
    return path


def run_command(
    model: str | Path, source: Path, out: Path | None = None, checkout: Path | None = None
) -> tuple[float, float]:
    """Seconds, and peak memory in MB. `checkout` holds another version of tfsono to run."""
    command = [sys.executable, "-m", "tfsono", "assess", "head", str(source), "--json", "--model", str(model)]
    command += ["--out", str(out), "--overwrite"] if out else []
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd=checkout)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def model_seconds(name: str, pictures: Sequence[np.ndarray], frames: int) -> float:
    start_quietly_for(name)
    model = model_named(name)
    model.predict(pictures[:1])
    start = time.perf_counter()
    model.predict(list(islice(cycle(pictures), frames)))
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default=DEFAULT_HEAD_MODEL)
    parser.add_argument("--files", type=int, default=1000, help="0 leaves the folder out")
    parser.add_argument("--clip-frames", type=int, default=10_000, help="0 leaves the clips out")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        still, scans, out = (Path(scratch, name) for name in ("one.png", "scans", "out"))
        pictures = write_stills(scans, args.files)
        write_still(still, pictures[0])
        start_s = min(run_command(args.model, still)[0] for _ in range(2))
        print(f"start-up and one frame: {start_s:.1f} s")
        if args.clip_frames:
            for frames in sorted({min(SHORT_CLIP_FRAMES, args.clip_frames), args.clip_frames}):
                clip = write_clip(Path(scratch, "clip.mp4"), pictures[0], frames)
                seconds, peak_mb = run_command(args.model, clip, out)
                rate = frames / (seconds - start_s)
                print(f"clip of {frames:,} frames, with --out: {rate:.1f} frames/s, peak {peak_mb:.0f} MB")
        if args.files:
            runs_s = {
                "--json": run_command(args.model, scans)[0],
                "--out": run_command(args.model, scans, out)[0],
            }
            # Last, since a child's peak memory starts from its parent's.
            alone_s = model_seconds(args.model, pictures, args.files)
            print(f"model alone on {args.files:,} frames: {alone_s:.1f} s")
            for option, seconds in runs_s.items():
                ratio = (seconds - start_s) / alone_s
                print(f"mixed files, {option}: {seconds:.1f} s; after start-up, {ratio:.2f}x the model")


if __name__ == "__main__":
    main()
