"""The time for a 30-slice volume, and one dense pass against classifying patch by patch.

    python benchmarks/liver.py [--volume SCAN]

Without a scan, it uses drawn slices.
"""

import argparse
import timeit
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import tfsono
from tfsono.commands.startup import start_tensorflow_quietly
from tfsono.data.readers import read_volume

SLICES = 30


def best_seconds(work: Callable[[], object]) -> float:
    work()
    return min(timeit.repeat(work, number=1, repeat=5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--volume", help="a NIfTI file or a DICOM series; its first 30 slices are used")
    path = parser.parse_args().volume
    if path:
        volume = read_volume(path)
        slices, spacing_mm = volume.voxels[:SLICES], volume.pixel_spacing_mm
    else:
        phantom = tfsono.data.abdomen_phantom()
        slices, spacing_mm = np.stack([phantom.image] * SLICES), phantom.spacing_mm
    start_tensorflow_quietly()

    for precision in (None, "float32"):
        model = tfsono.zoo.load("liver_quality", precision=precision)
        inputs = {"images": slices, "spacing_mm": spacing_mm}
        seconds = best_seconds(lambda model=model, inputs=inputs: model.predict(inputs))
        print(f"{slices.shape} in {model.precision}: {seconds:.2f} s")

    masks = model.predict(inputs)["mask"]
    fullest = masks.sum(axis=(1, 2)).argmax()
    rows, columns = np.nonzero(masks[fullest])
    box = np.s_[fullest, rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    liver = slices[box] * masks[box]
    patches = sliding_window_view(liver, (32, 32))[::4, ::4].reshape(-1, 32, 32, 1)
    classifier = tfsono.zoo.load("liver_patch_classifier", precision="float32")
    # Both go straight to the traced function, so that checking the input favours neither.
    dense, one_by_one = classifier.traced(dense=True), classifier.traced()
    batches = np.array_split(patches, -(-len(patches) // classifier.frames_per_call))

    def in_one_pass() -> np.ndarray:
        return dense(liver[None, ..., None])["patch_probabilities"].numpy().reshape(len(patches), -1)

    def patch_by_patch() -> np.ndarray:
        return np.concatenate([one_by_one(batch)["probabilities"] for batch in batches])

    fast, slow = best_seconds(in_one_pass), best_seconds(patch_by_patch)
    print(
        f"{len(patches)} patches: dense {1000 * fast:.1f} ms, apart {1000 * slow:.1f} ms, {slow / fast:.0f}x"
    )
    print(f"largest difference in probability: {np.abs(in_one_pass() - patch_by_patch()).max():.1e}")


if __name__ == "__main__":
    main()
