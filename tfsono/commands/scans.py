"""What the commands that take scans share: their options, progress, output, report and exit status."""

import argparse
import json
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfsono.commands.startup import start_quietly_for
from tfsono.errors import InputError, printable

if TYPE_CHECKING:
    from tfsono.assess.assessor import Assessor
    from tfsono.assess.overview import Findings
    from tfsono.assess.runner import Event, Run
    from tfsono.report.ledger import Ledger, Picture

INTERRUPTED = 128 + signal.SIGINT
# What a resumed run need not share with the interrupted one. Models are compared by their weights.
_FREE_ON_RESUMING = {"run", "json", "out", "overwrite", "resume", "model"}


def add_scan_arguments(
    parser: argparse.ArgumentParser,
    default_model: str | None,
    report: str = "overlays, a CSV and an HTML report",
) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="images, DICOM, NIfTI, clips, or folders of them"
    )
    add_model_argument(parser, default_model)
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each frame")
    parser.add_argument("--out", type=Path, metavar="DIR", help=f"write {report} here")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier report in DIR")


def add_model_argument(parser: argparse.ArgumentParser, default: str | None) -> None:
    parser.add_argument(
        "--model",
        metavar="NAME_OR_FILE",
        default=default,
        required=default is None,
        help="an entry's name, a .keras file or a LiteRT export"
        + (f" (default: {default})" if default else ""),
    )


def add_pixel_size_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pixel-size", type=float, metavar="MM", help="millimetres a pixel, in place of the files' own scale"
    )


def run_on_scans(args: argparse.Namespace, make_assessor: "Callable[[], Assessor[Any]]") -> int:
    """Assess `args.paths`, and give the exit status. `make_assessor` runs once the runtime has started."""
    from tfsono.assess.groups import Grouping
    from tfsono.assess.runner import Run
    from tfsono.data.readers import list_inputs
    from tfsono.report.folder import PAGE, check_report_folder, open_report
    from tfsono.report.ledger import Ledger, open_database

    resume, group_by = getattr(args, "resume", None), getattr(args, "group_by", None)
    if args.out:
        check_report_folder(args.out, args.overwrite, resume, bool(group_by))
    elif resume:
        raise InputError("--resume needs --out DIR, the folder of the interrupted run")
    inputs = list_inputs(args.paths)
    grouping = Grouping(group_by, args.paths) if group_by else None
    start_quietly_for(args.model, getattr(args, "plane_model", None))
    assessor = make_assessor()
    with ExitStack() as stack:
        report = None
        if args.out:
            settings = None if resume is None else _settings(args, assessor)
            report = stack.enter_context(open_report(args.out, assessor, grouping, settings, bool(resume)))
        ledger = (
            report.ledger if report else Ledger(stack.enter_context(open_database(None)), assessor, grouping)
        )
        run = Run(inputs, assessor, ledger.has_finished if resume else None)
        with _signals_call(run.stop) as signals:
            events = report.with_pictures(run) if report else ((event, ()) for event in run)
            broken_pipe = _follow(run, events, ledger, args.json, must_finish=bool(report))
            findings = ledger.findings(complete=not run.stopped)
            is_published = report and report.publish(findings)
        if broken_pipe:
            raise broken_pipe
        words = sys.stderr if args.json else sys.stdout
        for line in _closing_lines(findings, has_table=not args.json and not assessor.prints_frames):
            print(line, file=words)
    if is_published:
        print(printable(f"Report: {args.out / PAGE}"), file=words)
    elif report:
        cause = "this run graded nothing" if findings.complete else "this run did not finish"
        print(printable(f"tfsono: {args.out}: the earlier report is kept, as {cause}"), file=sys.stderr)
    if run.stopped and report and resume is not None:
        print("To carry on, run the same command with --resume.", file=sys.stderr)
    return 128 + signals[0] if signals else int(bool(findings.failures))


def _settings(args: argparse.Namespace, assessor: "Assessor[Any]") -> dict[str, Any]:
    options = {name: value for name, value in vars(args).items() if name not in _FREE_ON_RESUMING}
    return options | {"model": assessor.identity}


def _closing_lines(findings: "Findings", has_table: bool) -> Iterator[str]:
    from tfsono.assess.groups import group_tables

    if findings.groups is not None:  # an archive's own rows would bury these
        yield from group_tables(findings.groups)
        yield findings.totals()
        return
    if has_table and findings.scans:
        yield from findings.table(findings.scans)
        yield ""
    yield from findings.conclusions()


def _follow(
    run: "Run[Any]",
    events: "Iterable[tuple[Event, Sequence[Picture]]]",
    ledger: "Ledger",
    as_json: bool,
    must_finish: bool,
) -> BrokenPipeError | None:
    """Record and print each event as it comes. If stdout's reader leaves, stop, unless `must_finish`."""
    from tqdm import tqdm

    from tfsono.assess.overview import failure_record
    from tfsono.assess.result import FrameResult
    from tfsono.data.readers import Failure

    broken_pipe = None
    frames = 0
    with tqdm(total=len(run.inputs), unit="file", leave=False, disable=None, miniters=0) as progress:
        for event, pictures in events:
            ledger.add(event, pictures)
            if isinstance(event, Failure):
                progress.write(printable(f"tfsono: {event}"), file=sys.stderr)
                record = failure_record(event, run.assessor.identity)
            elif isinstance(event, FrameResult):
                frames += 1
                record = event.to_dict()
            else:
                continue
            progress.set_postfix_str(f"{frames} frames", refresh=False)
            progress.update(run.inputs_opened - progress.n)
            is_printed = as_json or (run.assessor.prints_frames and isinstance(event, FrameResult))
            if is_printed and not broken_pipe:
                try:
                    progress.write(json.dumps(record) if as_json else repr(event))
                    sys.stdout.flush()
                except BrokenPipeError as error:
                    broken_pipe = error
                    if not must_finish:
                        run.stop()
    return broken_pipe


@contextmanager
def _signals_call(stop: Callable[[], None]) -> Iterator[list[int]]:
    """Ctrl-C or SIGTERM calls `stop`, so that the results so far are kept. Yields the signals that came.

    A second Ctrl-C quits at once.
    """
    received: list[int] = []

    def on_signal(number: int, _: object) -> None:
        received.append(number)
        stop()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    previous = {number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
