"""`tfsono demo`."""

import argparse
from itertools import count
from pathlib import Path
from typing import Any

from tfsono.assess.defaults import DEFAULT_HEAD_MODEL
from tfsono.commands.scans import add_model_argument
from tfsono.commands.startup import start_quietly_for
from tfsono.files import atomic_path

NOTE = "This scan is generated; it is of no patient."


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("demo", help="grade a generated head scan; needs no data")
    add_model_argument(parser, DEFAULT_HEAD_MODEL)
    parser.add_argument(
        "--out", type=Path, default=Path("demo"), metavar="DIR", help="where the pictures go (default: demo)"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from tfsono.assess.drawing import encode
    from tfsono.assess.head_verdict import HeadResult, head
    from tfsono.assess.text import printable, table
    from tfsono.data.phantoms import head_phantom

    scan = _save(encode(head_phantom().image, ".png"), args.out, "generated_head")
    start_quietly_for(args.model)
    result = head(scan, args.model)
    assert isinstance(result, HeadResult)
    overlay = _save(encode(result.overlay(NOTE), ".png"), args.out, "generated_head_overlay")
    rows = [
        [found.name, found.confidence, [round(edge) for edge in found.box]] for found in result.structures
    ]
    print(NOTE, result, "", table([["structure", "confidence", "box"], *rows]), "", sep="\n")
    print(printable(f"Overlay: {overlay}"))
    print("Grade your own scans with: tfsono assess head PATH --out DIR")
    return 0


def _save(png: bytes, folder: Path, stem: str) -> Path:
    """Take the first name that is free, or that holds this very picture: nothing is overwritten."""
    paths = (folder / f"{stem}{f'_{number}' if number > 1 else ''}.png" for number in count(1))
    path = next(path for path in paths if not path.exists() or path.read_bytes() == png)
    if not path.exists():
        with atomic_path(path) as draft:
            draft.write_bytes(png)
    return path
