"""`tfsono train`."""

import argparse
import shutil
import sys
from pathlib import Path
from typing import Any

from tfsono.commands.startup import start_tensorflow_quietly
from tfsono.errors import InputError
from tfsono.files import atomic_path, refuse_existing
from tfsono.training.recipes import RECIPES, Job, train


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "train", help="train a model from scratch or ImageNet; run it again to resume"
    )
    parser.add_argument("recipe", choices=RECIPES, metavar="RECIPE", help=", ".join(RECIPES))
    parser.add_argument("labels", type=Path, metavar="LABELS", help="the label file or folder to fit on")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the .keras file to write")
    parser.add_argument("--val", type=Path, metavar="LABELS", help="other patients, to choose thresholds on")
    parser.add_argument(
        "--also", type=Path, action="append", default=[], metavar="PATH", help="more data; see the recipe"
    )
    parser.add_argument(
        "--class", dest="class_name", metavar="NAME", help="the class, for recipes that learn one"
    )
    parser.add_argument(
        "--steps", type=int, metavar="N", help="training steps, in place of the recipe's count"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    parser.set_defaults(run=run)


def check_model_target(path: Path, overwrite: bool) -> None:
    """Refuse a file name that cannot be saved to, before the work starts."""
    if path.suffix != ".keras":
        raise InputError(f"{path}: a model's file name must end in .keras")
    refuse_existing(path, overwrite)


def run(args: argparse.Namespace) -> int:
    check_model_target(args.out, args.overwrite)
    if args.steps is not None and args.steps < 1:
        raise InputError(f"--steps is {args.steps}; give 1 or more")
    start_tensorflow_quietly()
    work_folder = args.out.with_name(f".{args.out.name}.{args.recipe}.checkpoints")
    job = Job(args.labels, work_folder, args.val, tuple(args.also), args.class_name, args.steps, args.seed)
    model = train(args.recipe, job)
    with atomic_path(args.out, args.overwrite) as draft:
        model.save(draft)
    shutil.rmtree(work_folder, ignore_errors=True)
    print(f"wrote {args.out}", file=sys.stderr)
    return 0
