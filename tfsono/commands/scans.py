"""What the commands that take scans share: their options, progress, output, report and exit status."""

import argparse
import json
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfsono.commands.startup import start_tensorflow_quietly

if TYPE_CHECKING:
    from tfsono.assess.assessor import Assessor
    from tfsono.assess.runner import Run

INTERRUPTED = 130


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
        help="an entry's name or a .keras file" + (f" (default: {default})" if default else ""),
    )


def add_pixel_size_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pixel-size", type=float, metavar="MM", help="millimetres a pixel, in place of the files' own scale"
    )


def run_on_scans(args: argparse.Namespace, make_assessor: "Callable[[], Assessor[Any]]") -> int:
    """Assess `args.paths`, and give the exit status. `make_assessor` runs once TensorFlow has started."""
    from tfsono.assess import overview
    from tfsono.assess.runner import Run
    from tfsono.assess.text import printable
    from tfsono.data.readers import list_inputs
    from tfsono.report.folder import PAGE, check_report_folder, report_writer

    if args.out:
        check_report_folder(args.out, args.overwrite)
    inputs = list_inputs(args.paths)
    start_tensorflow_quietly()
    run = Run(inputs, make_assessor())
    with ExitStack() as stack:
        stack.enter_context(_ctrl_c_calls(run.stop))
        report = stack.enter_context(report_writer(args.out, run, args.overwrite)) if args.out else None
        broken_pipe = _follow(run, args.json, report)
    if broken_pipe:
        raise broken_pipe

    words = sys.stderr if args.json else sys.stdout
    if run.scans and not args.json and not run.assessor.prints_frames:
        print(overview.scan_table(run, run.scans), end="\n\n")
    print(overview.conclusions(run), file=words)
    if args.out:
        print(printable(f"Report: {args.out / PAGE}"), file=words)
    return INTERRUPTED if run.stopped else int(bool(run.failures))


def _follow(run: "Run[Any]", as_json: bool, report: Callable[[Any], None] | None) -> BrokenPipeError | None:
    """Pass each event on as it comes. If stdout's reader leaves, a report is still finished."""
    from tqdm import tqdm

    from tfsono.assess.overview import failure_record
    from tfsono.assess.result import FrameResult
    from tfsono.assess.text import printable
    from tfsono.data.readers import Failure

    broken_pipe = None
    frames = 0
    with tqdm(total=len(run.inputs), unit="file", leave=False, disable=None, miniters=0) as progress:
        for event in run:
            if report:
                report(event)
            if isinstance(event, Failure):
                progress.write(printable(f"tfsono: {event}"), file=sys.stderr)
                record = failure_record(run, event.file, event.error)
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
                    if not report:
                        run.stop()
    return broken_pipe


@contextmanager
def _ctrl_c_calls(stop: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C calls `stop`, so that the results so far are written whole. A second one quits."""

    def on_ctrl_c(*_: object) -> None:
        stop()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    previous = signal.signal(signal.SIGINT, on_ctrl_c)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
