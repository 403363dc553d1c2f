"""Check a GPU's answers against the CPU's, and time a prediction and a training step on each.

python benchmarks/gpu.py [ENTRY ...]

It needs no data. The exit status is 1 if the GPU's float32 answers differ from the CPU's.
"""

import argparse
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from timing import median_ms, print_table

import tfsono
from tfsono.zoo.core.gradient import GradientModel
from tfsono.zoo.core.precision import host_precision

BATCH_SIZE = 4
TOLERANCE = 0.01
_FEW_VALUES = 1000
COLUMNS = ("entry", "device", "precision", "difference", "in output", "predict, ms", "training step, ms")


def generated_frames(model: Any) -> np.ndarray:
    generate = tfsono.data.head_phantom if model.input_dtype_name == "uint8" else tfsono.data.abdomen_phantom
    return np.stack([generate(seed).image for seed in range(BATCH_SIZE)])[..., None]


def comparable(outputs: dict[str, np.ndarray], class_count: int) -> dict[str, np.ndarray]:
    """Of detections, each class's best confidence and its box, since weak ones change places by rounding."""
    if "boxes" not in outputs:
        return outputs
    is_class = outputs["labels"][:, None] == np.arange(class_count)[:, None]
    confidence = np.where(is_class, outputs["confidence"][:, None], 0)
    boxes = np.take_along_axis(outputs["boxes"], confidence.argmax(axis=2)[..., None], axis=1)
    best = confidence.max(axis=2)
    others = {key: value for key, value in outputs.items() if key not in ("labels", "num_detections")}
    return others | {"confidence": best, "boxes": boxes * best[..., None]}


def difference(found: np.ndarray, wanted: np.ndarray) -> float:
    """The largest error, relative to values above 1. Of a mask or map, the errors' share of its total."""
    errors = np.nan_to_num(np.abs(found.astype(float) - wanted), nan=np.inf)
    reduce = np.sum if wanted[0].size > _FEW_VALUES else np.max
    return float(reduce(errors) / max(reduce(np.abs(wanted.astype(float))), 1))


def targets_from(outputs: dict[str, np.ndarray], task: str) -> Any:
    """The model's own answers serve as labels."""
    if task == "detection":
        return {"boxes": outputs["boxes"][:, :5], "labels": outputs["labels"][:, :5]}
    return outputs["mask"] if task == "segmentation" else np.zeros(BATCH_SIZE, np.int32)


def measure(name: str, device: str, precision: str) -> tuple[dict[str, np.ndarray], float, float | str]:
    with tf.device(device):
        model = tfsono.zoo.load(name, train_trunk=True, precision=precision)
        # Selective search runs on the CPU in any case, and is left out of the times.
        inputs = next(iter(model.input_batches(generated_frames(model)[:1], 1)))
        inputs = tf.nest.map_structure(lambda part: np.repeat(part, BATCH_SIZE, axis=0), inputs)
        answers = comparable(model.predict(generated_frames(model)), len(model.classes))
        targets = targets_from(model.predict(inputs), model.task)
        predict_ms = median_ms(lambda: model.predict(inputs))
        is_trainable = isinstance(model, GradientModel)
        step_ms = median_ms(lambda: model.train_on_batch(inputs, targets)) if is_trainable else "-"
    return answers, predict_ms, step_ms


def rows(names: list[str], device: str, failed: list[str]) -> Iterator[list[object]]:
    for name in names:
        wanted, *times = measure(name, "CPU:0", "float32")
        yield [name, "CPU:0", "float32", "-", "-", *times]
        for precision in dict.fromkeys(("float32", host_precision())):
            found, *times = measure(name, device, precision)
            worst, output = max((difference(found[key], wanted[key]), key) for key in wanted)
            if precision == "float32" and worst > TOLERANCE:
                failed.append(name)
            yield [name, device, precision, worst, output, *times]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("entries", nargs="*", metavar="ENTRY", default=tfsono.zoo.list())
    parser.add_argument("--device", default="GPU:0", help="CPU:0 tries the script out without a GPU")
    args = parser.parse_args()
    if not any(device.name.endswith(args.device) for device in tf.config.list_logical_devices()):
        sys.exit(f"TensorFlow sees no {args.device}; for a GPU, install tfsono's `gpu` extra")
    tf.config.experimental.enable_tensor_float_32_execution(False)  # so that float32 means the CPU's
    failures: list[str] = []
    print(f"Times are for a batch of {BATCH_SIZE}, with every layer training.\n")
    print_table(COLUMNS, rows(args.entries, args.device, failures))
    if failures:
        sys.exit(f"float32 answers differ from the CPU's by more than {TOLERANCE}: {', '.join(failures)}")
