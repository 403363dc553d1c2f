"""How a department's audit grows with the archive: peak memory, and the size of report.html.

    python benchmarks/archive.py [--files 2000 20000]

The files are small generated stills, five to an examination, and the model is the tests' stand-in, so the
figures are those of everything but the model.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from timing import HERE, print_table

GROUPS, STILLS_PER_EXAMINATION = 12, 5


def write_archive(folder: Path, files: int) -> None:
    random = np.random.default_rng(0)
    for number in range(files):
        examination = number // STILLS_PER_EXAMINATION
        path = folder / f"room{examination % GROUPS}" / f"exam{examination}" / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = random.integers(20, 60, (24, 96), np.uint8)
        pixels[6:18, 40:56] = random.integers(60, 256)
        Image.fromarray(pixels).save(path)


def audit(files: int) -> tuple[int, int, str]:
    with tempfile.TemporaryDirectory() as scratch:
        archive, out = Path(scratch, "archive"), Path(scratch, "out")
        write_archive(archive, files)
        command = [sys.executable, "-m", "tests.scans.faked", "assess", "head", str(archive)]
        command += ["--out", str(out), "--group-by", "folder"]
        process = subprocess.Popen(command, cwd=HERE.parent, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"failed: {' '.join(command)}")
        peak_mb = usage.ru_maxrss // (2**20 if sys.platform == "darwin" else 2**10)
        return files, peak_mb, f"{(out / 'report.html').stat().st_size / 1e6:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--files", type=int, nargs="+", default=[2000, 20_000])
    print_table(["files", "peak memory, MB", "report.html, MB"], map(audit, parser.parse_args().files))


if __name__ == "__main__":
    main()
