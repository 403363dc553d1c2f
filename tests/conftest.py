from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("tfsono", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("tfsono")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real scans beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real scans in ../shared/data")
    return folder
