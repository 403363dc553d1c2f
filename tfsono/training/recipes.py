"""Running a recipe from a family's table. Importing this imports no TensorFlow."""

import dataclasses
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tfsono.errors import InputError
from tfsono.registry import RECIPES

# The optional fields of a job, and their names on the command line.
FLAGS = {
    "val": "--val",
    "class_name": "--class",
    "steps": "--steps",
    "merge_boxes": "--merge-boxes",
    "class_labels": "--class-labels",
    "masks": "--masks",
    "negatives": "--negatives",
    "unet": "--unet",
    "patch_classifier": "--patch-classifier",
    "unlabelled": "--unlabelled",
    "start": "--start",
}


@dataclasses.dataclass(frozen=True)
class Job:
    """One training run. A family's table says which of the optional fields each recipe takes.

    Attributes:
        labels: what to fit on. Of a file with a split column, only the train rows are used.
        work_folder: where checkpoints go; a run that finds its own there goes on from them.
        val: labels of other patients, to choose thresholds on. By default the val rows of `labels`, else
            a share of its patients.
        class_name: the class to learn, for recipes that learn one.
        steps: training steps, in place of the recipe's own count.
        merge_boxes: more sets of boxes on the frames of `labels`.
        class_labels: frames with one class each.
        masks: frames with segmentation masks.
        negatives: folders of pictures that do not show the class.
        unet: a trained U-Net to build on.
        patch_classifier: a trained patch classifier to build on.
        unlabelled: a folder of scans, for a shipped model to label.
        start: a trained model to tune.
    """

    labels: Path
    work_folder: Path
    _: dataclasses.KW_ONLY
    val: Path | None = None
    class_name: str | None = None
    steps: int | None = None
    seed: int = 0
    merge_boxes: tuple[Path, ...] = ()
    class_labels: Path | None = None
    masks: Path | None = None
    negatives: tuple[Path, ...] = ()
    unet: Path | None = None
    patch_classifier: Path | None = None
    unlabelled: Path | None = None
    start: Path | None = None
    _records_read: list[Any] = dataclasses.field(default_factory=list, init=False, repr=False, compare=False)

    def train_records(self, read: Callable[[Path], list[Any]], path: Path | None = None) -> list[Any]:
        """The train rows of `path`, by default `labels`."""
        from tfsono.data.labels.splits import select_if_split

        return select_if_split(self._read(read, path or self.labels), "train")

    def train_and_val(self, read: Callable[[Path], list[Any]]) -> tuple[list[Any], list[Any]]:
        """The records to fit on and to choose on, read by `read`. They share no patient."""
        from tfsono.data.labels import splits

        records = self._read(read, self.labels)
        train = splits.select_if_split(records, "train")
        if self.val:
            val = splits.select_if_split(self._read(read, self.val), "val")
        elif not (val := [record for record in records if record.split == "val"]) or val == train:
            train, val = splits.split_by_patient(train, (0.85, 0.15), seed=self.seed)
        splits.check_disjoint(train, val)
        return train, val

    def checkpoint(self, stage: str) -> Path:
        """Its name depends on the job, its labels and the files that they name: changed, it starts afresh."""
        from tfsono.training.fingerprint import fingerprint

        inputs = [self.labels, self.seed, *(getattr(self, option) for option in FLAGS), self._records_read]
        return self.work_folder / f"{stage}-{fingerprint(inputs)[:8]}.weights.h5"

    def _read(self, read: Callable[[Path], list[Any]], path: Path) -> list[Any]:
        records = read(path)
        self._records_read.append(tuple(records))
        return records


def check(recipe: str, job: Job) -> None:
    """Refuse a job that the recipe would not honour in full."""
    if recipe not in RECIPES:
        raise InputError(f"{recipe}: no such recipe; choose from {', '.join(RECIPES)}")
    taken = RECIPES[recipe].options
    for option, flag in FLAGS.items():
        if option not in taken and getattr(job, option) not in (None, ()):
            others = ", ".join([*(FLAGS[name] for name in taken), "--seed"])
            raise InputError(f"the {recipe} recipe takes no {flag}; it takes {others}")
    if job.steps is not None and job.steps < 1:
        raise InputError(f"--steps is {job.steps}; give 1 or more")
    if not 0 <= job.seed < 2**32:
        raise InputError(f"--seed is {job.seed}; give a number from 0 to {2**32 - 1}")


def train(recipe: str, job: Job) -> Any:
    """The trained model, without the optimizer state that would triple its file."""
    check(recipe, job)
    import keras

    keras.utils.set_random_seed(job.seed)
    # A fresh job has read nothing yet, so that its checkpoints get the same names in every run.
    model = pkgutil.resolve_name(RECIPES[recipe].place)(dataclasses.replace(job)).copy(frozen=[])
    model.freeze_for_tuning()
    return model
