"""The recipes that `tfsono train` runs. Listing them imports no TensorFlow."""

import dataclasses
import hashlib
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tfsono.errors import InputError

# Each is a function from a `Job` to a trained model.
RECIPES = {
    "genital_region": "tfsono.training.audit:genital_region",
    "heart_planes": "tfsono.training.planes:heart_planes",
    "fetal_planes_svm": "tfsono.training.planes:fetal_planes_svm",
    "fetal_planes_cnn": "tfsono.training.planes:fetal_planes_cnn",
    "resnet18": "tfsono.training.planes:resnet18",
    "sononet32": "tfsono.training.planes:sononet32",
    "transthalamic_frcnn": "tfsono.training.head_detectors:transthalamic_frcnn",
    "transthalamic_fast_rcnn": "tfsono.training.head_detectors:transthalamic_fast_rcnn",
    "transthalamic_yolov2": "tfsono.training.head_detectors:transthalamic_yolov2",
    "faster_rcnn": "tfsono.training.head_detectors:faster_rcnn",
    "faster_rcnn_alternating": "tfsono.training.head_detectors:faster_rcnn_alternating",
    "fast_rcnn": "tfsono.training.head_detectors:fast_rcnn",
    "yolov2": "tfsono.training.head_detectors:yolov2",
    "liver_unet": "tfsono.training.liver:liver_unet",
    "liver_patch_classifier": "tfsono.training.liver:liver_patch_classifier",
    "liver_quality": "tfsono.training.liver:liver_quality",
    "head_unet": "tfsono.training.head_outline:head_unet",
}


@dataclasses.dataclass(frozen=True)
class Job:
    """One training run.

    Attributes:
        labels: what to fit on. Of a file with a split column, only the train rows are used.
        work_folder: where checkpoints go; a run that finds its own there goes on from them.
        val: labels of other patients, to choose thresholds on. By default the val rows of `labels`, else
            a share of its patients.
        also: more data for the recipe to learn from; each recipe says what it takes.
        class_name: the class to learn, for recipes that learn one.
        steps: training steps, in place of the recipe's own count.
    """

    labels: Path
    work_folder: Path
    val: Path | None = None
    also: tuple[Path, ...] = ()
    class_name: str | None = None
    steps: int | None = None
    seed: int = 0

    def train_and_val(self, read: Callable[[Path], list[Any]]) -> tuple[list[Any], list[Any]]:
        """The records to fit on and to choose on, read by `read`. They share no patient."""
        from tfsono.data.labels import splits

        records = read(self.labels)
        train = splits.select_if_split(records, "train")
        if self.val:
            val = splits.select_if_split(read(self.val), "val")
        elif not (val := [record for record in records if record.split == "val"]) or val == train:
            train, val = splits.split_by_patient(train, (0.85, 0.15), seed=self.seed)
        splits.check_disjoint(train, val)
        return train, val

    def checkpoint(self, stage: str) -> Path:
        """Its name depends on the job and its label files, so that a changed job starts afresh."""
        sources = [path.resolve() for path in (self.labels, self.val, *self.also) if path]
        digest = hashlib.sha256(repr((sources, self.class_name, self.steps, self.seed)).encode())
        for path in filter(Path.is_file, sources):
            digest.update(path.read_bytes())
        return self.work_folder / f"{stage}-{digest.hexdigest()[:8]}.weights.h5"


def train(recipe: str, job: Job) -> Any:
    """The trained model, without the optimizer state that would triple its file."""
    if recipe not in RECIPES:
        raise InputError(f"{recipe}: no such recipe; choose from {', '.join(RECIPES)}")
    import keras

    keras.utils.set_random_seed(job.seed)
    model = pkgutil.resolve_name(RECIPES[recipe])(job).copy(frozen=[])
    model.freeze_for_tuning()
    return model
