"""The `tfsono` command."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from tfsono.errors import InputError

# Modules of `tfsono.commands`. Each has `add_parser(commands)`, which sets `run(args) -> exit status`.
COMMANDS = (
    "demo",
    "assess",
    "measure",
    "app",
    "audit",
    "train",
    "evaluate",
    "study",
    "export",
    "convert",
    "entries",
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tfsono",
        description="Is this medical image good enough to use? For research; no medical device.",
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        importlib.import_module(f"tfsono.commands.{name}").add_parser(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    try:
        return args.run(args)
    except BrokenPipeError:
        # The reader left, as `head` does. Python flushes stdout at exit, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, OSError) as error:
        print(f"tfsono: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
