"""`tfsono assess`."""

import argparse
from typing import Any

from tfsono.anatomy import STRUCTURES
from tfsono.assess.defaults import (
    DEFAULT_HEAD_MODEL,
    DEFAULT_LIVER_MODEL,
    DEFAULT_PLANE_MODEL,
    DEFAULT_REPEAT_SHARE,
    GROUPINGS,
)
from tfsono.commands.scans import add_pixel_size_argument, add_scan_arguments, run_on_scans
from tfsono.protocols import PROTOCOLS


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("assess", help="grade scans")
    kinds = parser.add_subparsers(title="kinds", metavar="KIND", required=True)

    head = kinds.add_parser("head", help="is a fetal head scan a standard plane?")
    add_scan_arguments(head, DEFAULT_HEAD_MODEL)
    add_protocol_argument(head)
    add_pass_mark_argument(head)
    head.add_argument(
        "--group-by",
        action="append",
        choices=GROUPINGS,
        help="audit a department: add up the verdicts for each of these; may be repeated",
    )
    head.add_argument(
        "--resume", action="store_true", help="carry on the interrupted run in DIR, grading only what is left"
    )
    head.set_defaults(run=run_head)

    plane = kinds.add_parser("plane", help="which standard plane does an ultrasound frame show?")
    add_scan_arguments(plane, DEFAULT_PLANE_MODEL)
    plane.set_defaults(run=run_plane)

    liver = kinds.add_parser("liver", help="has motion spoilt an axial T2 MR series of the liver?")
    add_scan_arguments(liver, DEFAULT_LIVER_MODEL)
    add_pixel_size_argument(liver)
    liver.add_argument(
        "--repeat-share",
        type=float,
        default=DEFAULT_REPEAT_SHARE,
        metavar="SHARE",
        help="repeat if more of the assessable slices than this are non-diagnostic (default: %(default)s)",
    )
    liver.set_defaults(run=run_liver)


def add_protocol_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--protocol",
        choices=PROTOCOLS,
        help="the checklist: isuog measures at the thalami, bmus at the ventricles, and structures only "
        "counts anatomy (default: isuog; structures for a model that does not find the skull)",
    )


def add_pass_mark_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pass-mark",
        type=int,
        choices=range(len(STRUCTURES) + 1),
        metavar="N",
        help="how many of the five structures must be found too (default: 0; with structures, 4)",
    )


def run_head(args: argparse.Namespace) -> int:
    from tfsono.assess.head_verdict import HeadAssessor

    return run_on_scans(args, lambda: HeadAssessor(args.model, args.protocol, args.pass_mark))


def run_liver(args: argparse.Namespace) -> int:
    from tfsono.assess.liver_slices import LiverAssessor

    return run_on_scans(args, lambda: LiverAssessor(args.model, args.repeat_share, args.pixel_size))


def run_plane(args: argparse.Namespace) -> int:
    from tfsono.assess.plane_label import PlaneAssessor

    return run_on_scans(args, lambda: PlaneAssessor(args.model))
