"""`tfsono train`."""

import argparse
import shutil
import sys
from pathlib import Path
from typing import Any

from tfsono.commands.startup import start_tensorflow_quietly
from tfsono.errors import InputError
from tfsono.files import atomic_path, check_writable
from tfsono.registry import RECIPES
from tfsono.training.recipes import FLAGS, Job, check, train

_OPTIONS: dict[str, dict[str, Any]] = {
    "val": {"metavar": "LABELS", "help": "other patients, to choose thresholds on"},
    "class_name": {"metavar": "NAME", "type": str, "help": "the class to learn"},
    "steps": {"metavar": "N", "type": int, "help": "training steps, in place of the recipe's count"},
    "merge_boxes": {"action": "append", "help": "more boxes on the same frames; repeatable"},
    "class_labels": {"help": "frames with one class each"},
    "masks": {"help": "frames with segmentation masks"},
    "negatives": {"metavar": "FOLDER", "action": "append", "help": "pictures without the class; repeatable"},
    "unet": {"help": "a trained U-Net to build on"},
    "patch_classifier": {"help": "a trained patch classifier to build on"},
    "unlabelled": {"metavar": "FOLDER", "help": "more scans, for a shipped model to label"},
    "start": {"metavar": "NAME_OR_FILE", "help": "a trained model to tune"},
}


def add_parser(commands: Any) -> None:
    takes = (f"  {name:<25}{' '.join(map(FLAGS.__getitem__, row.options))}" for name, row in RECIPES.items())
    parser = commands.add_parser(
        "train",
        help="train a model from scratch or ImageNet; run it again to resume",
        epilog="\n".join(["recipes, and the options that each takes:", *takes]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("recipe", choices=RECIPES, metavar="RECIPE", help="one of those listed below")
    parser.add_argument("labels", type=Path, metavar="LABELS", help="the label file or folder to fit on")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the .keras file to write")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    for option, flag in FLAGS.items():
        parser.add_argument(flag, dest=option, **{"type": Path, "metavar": "FILE", **_OPTIONS[option]})
    parser.set_defaults(run=run)


def check_model_target(path: Path, overwrite: bool) -> None:
    """Refuse a file name that cannot be saved to, before the work starts."""
    if path.suffix != ".keras":
        raise InputError(f"{path}: a model's file name must end in .keras")
    check_writable(path, overwrite)


def run(args: argparse.Namespace) -> int:
    check_model_target(args.out, args.overwrite)
    work_folder = args.out.with_name(f".{args.out.name}.{args.recipe}.checkpoints")
    options: dict[str, Any] = {
        option: tuple(value) if isinstance(value, list) else value
        for option in FLAGS
        if (value := getattr(args, option)) is not None
    }
    job = Job(args.labels, work_folder, seed=args.seed, **options)
    check(args.recipe, job)
    start_tensorflow_quietly()
    model = train(args.recipe, job)
    with atomic_path(args.out, args.overwrite) as draft:
        model.save(draft)
    shutil.rmtree(work_folder, ignore_errors=True)
    print(f"wrote {args.out}", file=sys.stderr)
    return 0
