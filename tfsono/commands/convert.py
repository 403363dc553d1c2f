"""`tfsono convert`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from tfsono.commands.startup import start_tensorflow_quietly
from tfsono.commands.train import check_model_target
from tfsono.files import atomic_path


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("convert", help="make a zoo model of weights that others published")
    sources = parser.add_subparsers(title="sources", metavar="SOURCE", required=True)
    sononet = sources.add_parser("sononet", help="SonoNet: 13 fetal views, four of them cardiac")
    sononet.add_argument("file", type=Path, metavar="FILE", help="the authors' SonoNet16.npz")
    sononet.add_argument("--out", type=Path, required=True, metavar="FILE", help="the .keras file to write")
    sononet.add_argument("--overwrite", action="store_true", help="replace the .keras file if it exists")
    sononet.set_defaults(run=run_sononet)


def run_sononet(args: argparse.Namespace) -> int:
    check_model_target(args.out, args.overwrite)
    start_tensorflow_quietly()
    from tfsono.zoo.planes.sononet_weights import convert_sononet

    model = convert_sononet(args.file)
    with atomic_path(args.out, args.overwrite) as draft:
        model.save(draft)
    print(f"wrote {args.out}\n{model.settings.credit}", file=sys.stderr)
    return 0
