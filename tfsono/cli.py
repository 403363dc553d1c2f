"""The `tfsono` command."""

import argparse
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from tfsono.errors import InputError, printable
from tfsono.files import naming_full_disk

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


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # it may quote a file's name


class _PrintableFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="tfsono",
        description="Is this medical image good enough to use? For research; no medical device.",
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        importlib.import_module(f"tfsono.commands.{name}").add_parser(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name must not crash a console that cannot show it
        sys.stdout.reconfigure(errors="backslashreplace")
    if logging.lastResort:  # the handler that prints warnings, some of which name files
        logging.lastResort.setFormatter(_PrintableFormatter())
    try:
        # Writers name their own targets. What is left is stdout, and libraries' temporary files.
        with naming_full_disk(f"standard output or {os.environ.get('TMPDIR', 'the temporary folder')}"):
            status = args.run(args)
            sys.stdout.flush()
        return status
    except BrokenPipeError:  # the reader left, as `head` does
        _drop_unwritable_output()
        return 1
    except InputError as error:
        print(f"tfsono: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        print(f"tfsono: {printable(cause)}", file=sys.stderr)
        _drop_unwritable_output()
        return 1
    except KeyboardInterrupt:
        return 130


def _drop_unwritable_output() -> None:
    """Python flushes stdout at exit, and would complain again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
