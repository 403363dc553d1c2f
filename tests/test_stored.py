"""Models that earlier releases saved must open whole, and answer as they did."""

import json
from pathlib import Path

import numpy as np
import pytest

import tfsono

SAVED = sorted(Path(__file__).with_name("stored").glob("*.keras"))
FRAME = (np.indices((90, 120)).prod(axis=0) % 251).astype("uint8")


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_a_stored_model_answers_as_it_did(path):
    """The files are tiny networks after one step on generated scans."""
    model = tfsono.zoo.load(path)
    assert int(model.optimizer.iterations) == 1
    outputs = model.copy("float32").predict(FRAME)
    for key, wanted in json.loads(path.with_suffix(".json").read_text()).items():
        np.testing.assert_allclose(outputs[key][0], wanted, atol=1e-4)
