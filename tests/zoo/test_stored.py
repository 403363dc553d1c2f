"""Models that earlier releases saved must open whole, and answer as they did.

Each file is a tiny network after one step on generated scans, saved by the release that its name ends in.
Beside it are a frame and that release's answers.
"""

from pathlib import Path

import keras
import numpy as np
import pytest

import tfsono
from tfsono.zoo.core.gradient import GradientModel
from tfsono.zoo.model import ZooModel

SAVED = sorted(Path(__file__).with_name("stored").glob("*.keras"))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_a_stored_model_answers_as_it_did(path):
    model = tfsono.zoo.load(path)
    if isinstance(model, GradientModel):
        assert int(model.optimizer.iterations) == 1
    wanted = dict(np.load(path.with_suffix(".npz")))
    outputs = model.copy("float32").predict(wanted.pop("frames"))
    for key, value in wanted.items():
        np.testing.assert_allclose(outputs[key].astype(float), value, atol=1e-4, rtol=1e-5, err_msg=key)


def test_keras_opens_a_file_whose_modules_have_moved():
    assert isinstance(keras.saving.load_model(SAVED[0]), ZooModel)
