"""The time for a 30-slice volume, and one dense pass against classifying patch by patch.

    python benchmarks/liver.py [--volume SCAN]

Without a scan, it uses drawn slices.
"""

import argparse
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from timing import median_ms, print_table

import tfsono
from tfsono.commands.startup import start_tensorflow_quietly
from tfsono.data.readers import read_volume

SLICES = 30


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

    rows, inputs = [], {"images": slices, "spacing_mm": spacing_mm}
    for precision in (None, "float32"):
        model = tfsono.zoo.load("liver_quality", precision=precision)
        size = "{} slices of {}x{}".format(*slices.shape)
        rows.append([f"{size}, {model.precision}", f"{median_ms(partial(model.predict, inputs)):.0f}"])

    masks = model.predict(inputs)["mask"]
    fullest = masks.sum(axis=(1, 2)).argmax()
    down, across = np.nonzero(masks[fullest])
    box = np.s_[fullest, down.min() : down.max() + 1, across.min() : across.max() + 1]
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

    for name, work in (("in one dense pass", in_one_pass), ("in batches of patches", patch_by_patch)):
        rows.append([f"{len(patches)} patches {name}", f"{median_ms(work, 0.5):.1f}"])
    print_table(["", "ms"], rows)
    print(f"largest difference in probability: {np.abs(in_one_pass() - patch_by_patch()).max():.1e}")


if __name__ == "__main__":
    main()
