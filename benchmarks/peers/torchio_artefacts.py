"""Adds TorchIO's ghosting and motion, at their default strengths, to an MR volume.

python -m peers.torchio_artefacts IN.npz OUT.npz
"""

import sys

import numpy as np
import torch
import torchio

DRAWS = 4
# TorchIO fills k-space along the last axis, so that is the phase-encoding one.
ARTEFACTS = {"ghosting": torchio.RandomGhosting(axes=2), "motion": torchio.RandomMotion()}


def spoilt(voxels: np.ndarray, spacing_mm: np.ndarray, artefact: str, draw: int) -> np.ndarray:
    """`voxels` are `(slices, rows, columns)`. Even draws encode the phase across, and odd ones down."""
    order = [0, 2, 1] if draw % 2 else [0, 1, 2]
    tensor = torch.from_numpy(voxels.transpose(order).copy())[None]
    image = torchio.ScalarImage(tensor=tensor, affine=np.diag([*spacing_mm[order], 1]))
    return np.abs(ARTEFACTS[artefact](image).numpy()[0]).transpose(order)


def main() -> None:
    torch.manual_seed(0)
    given, results = np.load(sys.argv[1]), {}
    for index, spacing_mm in enumerate(given["spacings_mm"]):
        voxels = given[f"arr_{index}"]
        for name in ARTEFACTS:
            results[f"{name} {index}"] = [spoilt(voxels, spacing_mm, name, draw) for draw in range(DRAWS)]
    np.savez(sys.argv[2], **results)


if __name__ == "__main__":
    main()
