"""`tfsono export`."""

import argparse
from pathlib import Path
from typing import Any

import tfsono
from tfsono.commands.assess import add_pass_mark_argument, add_protocol_argument
from tfsono.commands.startup import start_tensorflow_quietly, stderr_silenced
from tfsono.errors import InputError
from tfsono.files import check_writable
from tfsono.zoo.core.versions import next_version


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "export", help="write a model's next version folder for TF Serving or LiteRT"
    )
    parser.add_argument("model", metavar="MODEL", help="an entry's name or a .keras file")
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument(
        "--format",
        choices=("savedmodel", "litert"),
        default="savedmodel",
        help="litert is int8 (default: savedmodel)",
    )
    parser.add_argument(
        "--precision",
        choices=("float32", "mixed_bfloat16"),
        default="float32",
        help="of a SavedModel; mixed_bfloat16 is faster only on a server whose CPU has it (default: float32)",
    )
    add_protocol_argument(parser)
    add_pass_mark_argument(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if args.format == "litert" and args.precision != "float32":
        raise InputError("--precision is for a SavedModel; a LiteRT export is int8")
    check_writable(next_version(args.folder))
    start_tensorflow_quietly()
    model = tfsono.zoo.load(args.model, precision=args.precision)
    options = {
        name: value for name in ("protocol", "pass_mark") if (value := getattr(args, name)) is not None
    }
    if args.format == "litert":
        with stderr_silenced():  # the converter prints errors that it recovers from
            target = tfsono.serving.export_litert(model, args.folder, **options)
    else:
        target = tfsono.serving.export(model, args.folder, args.precision, **options)
    print(target)
    return 0
