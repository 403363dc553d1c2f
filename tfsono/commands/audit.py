"""`tfsono audit`."""

import argparse
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfsono.commands.scans import INTERRUPTED, add_scan_arguments, run_on_scans
from tfsono.errors import InputError

if TYPE_CHECKING:
    from tfsono.assess.audit_record import AuditAssessor


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("audit", help="record when the genital region was on screen; never the sex")
    add_scan_arguments(parser, default_model=None, report="the auditor's record, which has no pictures,")
    parser.add_argument(
        "--redact",
        action="store_true",
        help="write copies that show the scan alone, with the region masked, in DIR or else here",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from functools import cache

    from tfsono.assess.audit_record import AuditAssessor

    assessor = cache(lambda: AuditAssessor(args.model))
    status = run_on_scans(args, assessor)
    if args.redact and status < INTERRUPTED:
        status |= _redact(assessor(), args.out or Path(), args.overwrite)
    return status


def _redact(assessor: "AuditAssessor", folder: Path, overwrite: bool) -> int:
    from tfsono.assess.text import printable
    from tfsono.report.redaction import redacted_name, write_redacted

    status = 0
    uses: Counter[str] = Counter()
    for file, log in assessor.logs.items():
        name = redacted_name(file, log.scan.kind)
        uses[name.casefold()] += 1  # files of two folders may share a name
        path = folder / (name if uses[name.casefold()] == 1 else f"{uses[name.casefold()]}_{name}")
        try:
            write_redacted(log, path, overwrite)
            print(printable(f"Redacted: {path}"), file=sys.stderr)
        except InputError as error:
            print(printable(f"tfsono: not redacted: {error}"), file=sys.stderr)
            status = 1
    return status
