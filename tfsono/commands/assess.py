"""`tfsono assess`."""

import argparse
from typing import Any

from tfsono.anatomy import DEFAULT_PASS_MARK, STRUCTURES
from tfsono.assess.defaults import DEFAULT_HEAD_MODEL
from tfsono.commands.scans import add_scan_arguments, run_on_scans


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("assess", help="grade scans")
    kinds = parser.add_subparsers(title="kinds", metavar="KIND", required=True)

    head = kinds.add_parser("head", help="is a fetal head scan a standard transthalamic plane?")
    add_scan_arguments(head, DEFAULT_HEAD_MODEL)
    head.add_argument(
        "--pass-mark",
        type=int,
        choices=range(len(STRUCTURES) + 1),
        default=DEFAULT_PASS_MARK,
        metavar="N",
        help="how many of the five structures a standard plane must show (default: %(default)s)",
    )
    head.set_defaults(run=run_head)


def run_head(args: argparse.Namespace) -> int:
    from tfsono.assess.head_verdict import HeadAssessor

    return run_on_scans(args, lambda: HeadAssessor(args.model, args.pass_mark))
