"""The `tfsono` command with stand-ins for the models: python -m tests.scans.faked ARGS."""

import sys

import cv2
import numpy as np

from tests.scans.fakes import FakeChecklistDetector
from tfsono import cli
from tfsono.assess import models
from tfsono.commands import startup


class FakeOutliner:
    """Every head is a circle of radius 40 in the middle of the picture."""

    task, identity, input_dtype_name = "segmentation", "circle@0123abcd", "uint8"

    def predict(self, frames):
        masks = [np.zeros(frame.shape, np.uint8) for frame in frames]
        return {"mask": [cv2.circle(one, (one.shape[1] // 2, one.shape[0] // 2), 40, 1, -1) for one in masks]}


def main(detector):
    models.model_named = lambda name: FakeOutliner() if "unet" in name else detector
    startup.start_tensorflow_quietly = lambda: None
    sys.exit(cli.main())


if __name__ == "__main__":
    main(FakeChecklistDetector())
