import os
import subprocess
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def ask(tmp_path):
    """Call a function of `answers.py` in the reference environment."""
    python = os.environ.get("TFSONO_REFERENCE_PYTHON")
    if not python:
        pytest.skip("needs the TensorFlow 2.15 environment: make test-reference")

    def call(case, **arrays):
        np.savez(tmp_path / "inputs.npz", **arrays)
        script = Path(__file__).with_name("answers.py")
        subprocess.run([python, script, case, tmp_path / "inputs.npz", tmp_path / "output.npy"], check=True)
        return np.load(tmp_path / "output.npy")

    return call
