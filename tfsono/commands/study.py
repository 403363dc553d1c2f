"""`tfsono study`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from tfsono.commands.startup import start_tensorflow_quietly
from tfsono.errors import InputError
from tfsono.files import refuse_existing


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("study", help="compare the plane classifiers on labelled frames, by patient")
    parser.add_argument("labels", type=Path, metavar="LABELS", help="a CSV, or a folder for each class")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the tables and plots")
    parser.add_argument("--classes", nargs="+", metavar="NAME", help="use these classes only")
    parser.add_argument("--split", choices=("train", "val", "test"), help="use these rows only")
    parser.add_argument("--folds", type=int, default=5, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--steps",
        type=int,
        default=1000,
        metavar="N",
        help="training steps for each network and fold; 0 trains none (default: %(default)s)",
    )
    parser.add_argument(
        "--half-size", action="store_true", help="halve the two networks' input sides: four times as fast"
    )
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        metavar="NAME_OR_FILE",
        help="also score a trained plane network, as it is and tuned in each fold; repeatable",
    )
    parser.add_argument("--surf", action="store_true", help="also try SURF words; needs the surf extra")
    parser.add_argument("--no-sweeps", action="store_true", help="skip the cell sizes and vocabularies")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier study in DIR")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from tfsono.data.labels import class_indices, frame_classes, read_classes, select_split
    from tfsono.report.study import FILES, tables, write_study

    if args.steps < 0:
        raise InputError(f"--steps is {args.steps}; give 0 or more")
    if args.half_size and not args.steps:
        raise InputError("--half-size applies to the networks, which --steps 0 leaves out")
    names = [Path(model).stem for model in args.model]
    if len(set(names)) < len(names):
        raise InputError("two --model files have the same name, which the tables could not tell apart")
    for name in FILES:
        refuse_existing(args.out / name, args.overwrite)
    frames = select_split(read_classes(args.labels), args.split, args.labels)
    classes = list(class_indices(args.classes or frame_classes(frames), frame_classes(frames)))
    frames = [frame for frame in frames if frame.label in classes]
    if unknown := sum(frame.patient is None for frame in frames):
        print(
            f"tfsono: {unknown} frames name no patient, and each is taken for a patient of its own; "
            "if they are not, the figures are too high",
            file=sys.stderr,
        )
    start_tensorflow_quietly()
    import keras

    from tfsono.training.plane_study import Study
    from tfsono.training.planes import trained_network

    trained = dict(zip(names, map(trained_network, args.model), strict=True))
    keras.utils.set_random_seed(args.seed)
    results = Study(frames, classes, args.folds, seed=args.seed).run(
        args.steps, args.surf, not args.no_sweeps, args.half_size, trained
    )
    write_study(results, args.out, args.overwrite)
    print(tables(results))
    return 0
