"""`tfsono evaluate`."""

import argparse
import json
import math
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tfsono
from tfsono.assess.text import table
from tfsono.commands.startup import start_tensorflow_quietly
from tfsono.commands.train import check_model_target
from tfsono.errors import InputError, printable
from tfsono.files import atomic_path, check_writable
from tfsono.registry import ARCHITECTURES, architecture_of

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("evaluate", help="measure a model against labels")
    parser.add_argument("model", metavar="MODEL", help="an entry's name or a .keras file")
    parser.add_argument("labels", type=Path, metavar="LABELS")
    parser.add_argument(
        "--split",
        choices=("train", "val", "test"),
        help="which rows (default: all; where the labels have several splits, test, or with --refit, val)",
    )
    parser.add_argument(
        "--refit", type=Path, metavar="FILE", help="fit the thresholds to these labels, and save the model"
    )
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="for liver quality: draw the ROC curve and confusion matrix"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    parser.add_argument("--json", action="store_true", help="print the figures as one line of JSON")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from tfsono.data.labels.splits import required_split

    if args.refit:
        check_model_target(args.refit, args.overwrite)
    elif args.overwrite and not args.plot:
        raise InputError("--overwrite is for the file of --refit or --plot")
    if args.plot:
        if args.plot.suffix.lower() not in _PLOT_SUFFIXES:
            raise InputError(f"{args.plot}: the name must end in {', '.join(_PLOT_SUFFIXES)}")
        check_writable(args.plot, args.overwrite)
    start_tensorflow_quietly()
    model = tfsono.zoo.load(args.model)
    if args.plot and model.task != "slice_quality":
        raise InputError(f"--plot draws a liver quality model's ROC curve, and {args.model} has none")
    evaluation = pkgutil.resolve_name(ARCHITECTURES[architecture_of(model)].evaluation)
    split = required_split(args.split, args.labels) if args.split else "val" if args.refit else "test"
    figures = {"model": model.identity}
    if args.refit:
        if not hasattr(evaluation, "refit"):
            raise InputError(f"{args.model} has no thresholds to refit")
        evaluation.refit(model, args.labels, split)
        with atomic_path(args.refit, args.overwrite) as draft:
            model.save(draft)
        figures = {
            "model": str(args.refit),
            "note": "thresholds were fitted on these frames: measure on other patients",
        }
    figures = _plain(figures | evaluation.evaluate(model, args.labels, split))
    print(json.dumps(figures) if args.json else "\n".join(_lines(figures)))
    if args.plot:
        from tfsono.report.roc_plot import draw_roc

        with atomic_path(args.plot, args.overwrite) as draft:
            draw_roc(figures, draft)
    return 0


def _plain(value: Any) -> Any:
    """JSON's own types: a figure that is not defined becomes null."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_cell, value))}]"
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def _is_table(value: dict[str, Any]) -> bool:
    rows = list(value.values())
    return bool(rows) and all(
        isinstance(row, dict)
        and list(row) == list(rows[0])
        and not any(isinstance(cell, dict) for cell in row.values())
        for row in rows
    )


def _lines(figures: dict[str, Any], indent: str = "") -> Iterator[str]:
    if _is_table(figures):
        rows = [[key, *map(_cell, row.values())] for key, row in figures.items()]
        for line in table([[" ", *next(iter(figures.values()))], *rows]).splitlines():
            yield indent + line
        return
    for key, value in figures.items():
        if key == "roc_curve":  # too long to read; --json and --plot give it
            continue
        if isinstance(value, dict):
            yield printable(f"{indent}{key}:")
            yield from _lines(value, indent + "  ")
        else:
            yield printable(f"{indent}{key}: {_cell(value)}")
