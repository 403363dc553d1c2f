"""Fine-tuning for a new class, and joint against alternating training.

python benchmarks/tuning.py new-class|schedules FETAL_PLANES_FOLDER
"""

import argparse
import time
from pathlib import Path

import keras
from timing import print_table

import tfsono
from tfsono.evaluation.detection import evaluate
from tfsono.training import imagenet
from tfsono.training.alternating import fit_alternating
from tfsono.zoo.core.optimizer import FusedAdam
from tfsono.zoo.head.detectors import FasterRCNN

STEPS = 400  # in all, for each schedule


def new_class(folder: Path) -> None:
    started = time.perf_counter()
    model = tfsono.zoo.load("transthalamic_frcnn", classes=["CSP", "LV"])
    model.fit(
        tfsono.data.detection_dataset(folder / "expert_train.json", classes=model.classes),
        epochs=3,
        verbose=2,
    )
    print(f"Loaded and fitted in {time.perf_counter() - started:.0f} s")
    classes = evaluate(model, folder / "expert_test.json")["classes"]
    print_table(
        ["class", "boxes", "AP50"], ([name, row["boxes"], row["ap50"]] for name, row in classes.items())
    )


def schedules(folder: Path) -> None:
    """On a small trunk, with the same steps in all."""
    frames = tfsono.data.read_boxes(folder / "structures_train.json")
    small = {
        "trunk": "resnet18_short",
        "canvas_size": (224, 320),
        "anchors": ((20, 16), (28, 14), (34, 26), (44, 40)),
        "overview_width": 128,
        "neck_width": 64,
        "proposal_width": 64,
        "proposal_candidates": 300,
        "head_widths": (256, 256),
        "regions": 48,
        "sampled_regions": (24, 40),
    }
    rows = []
    for name, fit, steps in (("joint", FasterRCNN.fit, STEPS), ("alternating", fit_alternating, STEPS // 4)):
        keras.utils.set_random_seed(0)
        model = FasterRCNN(**small)
        imagenet.load_resnet18(model.trunk)
        rate = keras.optimizers.schedules.CosineDecay(0.0, steps - 10, warmup_target=1e-3, warmup_steps=10)
        model.compile(optimizer=FusedAdam(rate, trunk_rate=0.15))
        batches = tfsono.data.detection_dataset(frames, model.classes, repeat=True)
        started = time.perf_counter()
        fit(model, batches.take(steps), verbose=0)
        rows.append(
            [
                name,
                f"{time.perf_counter() - started:.0f}",
                evaluate(model, folder / "structures_val.json")["map50"],
            ]
        )
    print_table([f"{STEPS} steps of 4", "seconds", "mAP50 on val"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=("new-class", "schedules"))
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    keras.utils.set_random_seed(0)
    (new_class if args.trial == "new-class" else schedules)(args.folder)
