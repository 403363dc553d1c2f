"""What the benchmarks share. It imports no framework, so the peers' environment can use it too."""

import itertools
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
PEER_PYTHON = Path(os.environ.get("TFSONO_PEER_PYTHON", HERE.parent / ".venv-peers/bin/python"))
PEERS = {"transthalamic_frcnn": "vgg16", "transthalamic_yolov2": "mobilenet"}


# No telemetry, no update checks and no downloads.
_PEER_SETTINGS = {
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "CI": "true",
    "YOLO_OFFLINE": "1",
    "YOLO_AUTOINSTALL": "0",
}


def run_peer(script: str, *arguments: object) -> str:
    """What a script of `peers/` prints, run in the peers' environment."""
    if not PEER_PYTHON.exists():
        raise SystemExit(f"{PEER_PYTHON} is missing: run `make peers`, or set TFSONO_PEER_PYTHON")
    command = [PEER_PYTHON, HERE / "peers" / script, *map(str, arguments)]
    environment = os.environ | _PEER_SETTINGS | {"PYTHONPATH": str(HERE)}
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environment).stdout


def peer_times(frame: np.ndarray, *options: str) -> dict[str, dict[str, float]]:
    """What `peers.py` measures on an RGB frame: milliseconds by precision and name."""
    with tempfile.TemporaryDirectory() as scratch:
        np.save(path := Path(scratch, "frame.npy"), frame)
        return json.loads(run_peer("torchvision_detectors.py", path, *options))


def median_ms(work: Callable[[], object], seconds: float = 2.0, least: int = 3) -> float:
    """After a call to warm up, the median of `least` calls, or of as many as fill `seconds`."""
    work()
    times: list[float] = []
    while len(times) < least or sum(times) < seconds:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def peak_memory_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def print_table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> None:
    """In Markdown, a row at a time."""
    names = list(header)
    for row in itertools.chain([names, ["---"] * len(names)], rows):
        print(
            "|",
            " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row),
            "|",
            flush=True,
        )
    print()
