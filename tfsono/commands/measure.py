"""`tfsono measure`."""

import argparse
from typing import Any

from tfsono.assess.defaults import DEFAULT_BIOMETRY_MODEL, DEFAULT_HEAD_MODEL
from tfsono.commands.assess import add_protocol_argument
from tfsono.commands.scans import add_pixel_size_argument, add_scan_arguments, run_on_scans


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("measure", help="measure anatomy in scans")
    kinds = parser.add_subparsers(title="kinds", metavar="KIND", required=True)

    head = kinds.add_parser("head", help="fetal head circumference and diameters, outer to outer")
    add_scan_arguments(head, DEFAULT_BIOMETRY_MODEL)
    add_pixel_size_argument(head)
    plane = head.add_mutually_exclusive_group()
    plane.add_argument(
        "--plane-model",
        default=DEFAULT_HEAD_MODEL,
        metavar="NAME_OR_FILE",
        help="the detector that says whether a frame is a standard plane (default: %(default)s)",
    )
    plane.add_argument("--no-plane-check", action="store_true", help="only measure, which is faster")
    add_protocol_argument(head)
    head.set_defaults(run=run_head)


def run_head(args: argparse.Namespace) -> int:
    from tfsono.assess.head_measures import BiometryAssessor

    if args.no_plane_check:
        args.plane_model = None
    return run_on_scans(
        args, lambda: BiometryAssessor(args.model, args.pixel_size, args.plane_model, args.protocol)
    )
