"""What the benchmarks share. It imports no framework, so the peers' environment can use it too."""

import itertools
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterable


def median_ms(work: Callable[[], object], seconds: float = 2.0) -> float:
    """After two calls to warm up, the median of at least three."""
    work(), work()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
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
