"""A fault of ours or of a library is never blamed on the file."""

import nibabel
import numpy as np
import pytest
from pydicom import uid

from tests.scans import writers
from tfsono import InputError
from tfsono.data.readers import open_scan

PICTURE = np.random.default_rng(0).integers(0, 256, (16, 32), np.uint8)


@pytest.fixture
def folder(tmp_path):
    writers.save_image(tmp_path / "a.png", PICTURE)
    writers.save_clip(tmp_path / "a.mp4", [PICTURE])
    writers.save(writers.compress(writers.dicom(PICTURE), [PICTURE], uid.JPEGLSLossless), tmp_path / "a.dcm")
    nibabel.save(nibabel.Nifti1Image(PICTURE, np.eye(4)), tmp_path / "a.nii")
    return tmp_path


@pytest.mark.parametrize("kind", [TypeError, AttributeError, ImportError, RuntimeError, ValueError])
@pytest.mark.parametrize(
    ("name", "broken"),
    [
        ("a.mp4", "av.open"),
        ("a.png", "PIL.Image.open"),
        ("a.dcm", "pydicom.dcmread"),
        ("a.dcm", "imagecodecs.jpegls_decode"),
        ("a.dcm", "tfsono.data.readers.dicom_codecs._decode"),
        ("a.nii", "nibabel.Nifti1Image.from_stream"),
        ("a.nii", "tfsono.data.readers.nifti.placed_volume"),
    ],
)
def test_a_broken_call_is_reported_as_such(folder, monkeypatch, name, broken, kind):
    def fail(*_, **__):
        raise kind("Secretname")

    monkeypatch.setattr(broken, fail)
    with pytest.raises(InputError, match=f"{name}: the .* reader failed with {kind.__name__}") as error:
        list(open_scan(folder / name).frames())
    assert "Secretname" not in str(error.value)
