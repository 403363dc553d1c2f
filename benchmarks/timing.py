"""What the benchmarks share. It imports no framework, so the peers' environment can use it too."""

import itertools
import os
import resource
import statistics
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

HERE = Path(__file__).parent
PEER_PYTHON = Path(os.environ.get("TFSONO_PEER_PYTHON", HERE.parent / ".venv-peers/bin/python"))


# No telemetry, no update checks and no downloads.
_PEER_SETTINGS = {
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "CI": "true",
    "YOLO_OFFLINE": "1",
    "YOLO_AUTOINSTALL": "0",
}


def run_python(python: object, *arguments: object, checkout: Path | None = None) -> str:
    """What it prints. It can import this module, and takes tfsono from `checkout` if one is given."""
    paths = [checkout and checkout.resolve(), HERE.resolve(), os.environ.get("PYTHONPATH")]
    environment = os.environ | _PEER_SETTINGS | {"PYTHONPATH": os.pathsep.join(map(str, filter(None, paths)))}
    command = [str(part) for part in (python, "-P", *arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if done.returncode:
        raise SystemExit(f"failed: {' '.join(command[:8])}\n{done.stderr}")
    return done.stdout


def run_peer(script: str, *arguments: object) -> str:
    """What a script of `peers/` prints, run in the peers' environment."""
    if not PEER_PYTHON.exists():
        raise SystemExit(f"{PEER_PYTHON} is missing: run `make peers`, or set TFSONO_PEER_PYTHON")
    return run_python(PEER_PYTHON, "-m", f"peers.{script}", *arguments)


def litert_export(name: str, folder: Path) -> Path:
    """An entry's export under `folder`. One that is there already, from the same card, is not made again."""
    import tfsono
    from tfsono.commands.startup import stderr_silenced

    target = folder / f"{name}-{zlib.crc32(repr(tfsono.zoo.card(name)).encode()):08x}"
    if not target.exists():
        with stderr_silenced():
            tfsono.serving.export_litert(tfsono.zoo.load(name, precision="float32"), target)
    return target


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
