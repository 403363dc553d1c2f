import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom.data import get_testdata_file

from tests.scans.fakes import marked
from tests.scans.writers import dicom, save, save_image
from tfsono import InputError
from tfsono.data.readers import Failure, open_scans
from tfsono.data.readers.formats import DICOM_GROUPS, GZIP_MAGIC, SIGNATURES


def test_an_export_yields_its_scans_and_its_broken_files_but_no_litter(tmp_path):
    for name in ("10.png", "9.png", "._9.png", ".hidden/a.png", "__MACOSX/a.png", "Thumbs.db"):
        save_image(tmp_path / name, marked(0))
    save(dicom(marked(0)), tmp_path / "sub" / "IM1")
    for name, copy in [("DICOMDIR", "DICOMDIR"), ("DICOMDIR", "index"), ("test-SR.dcm", "sub/SR1")]:
        shutil.copy(get_testdata_file(name, download=False), tmp_path / copy)
    for name, content in {"README": b"Hello", "viewer.exe": b"MZ\0", "sub/IM2": b"", "a.heic": b"x"}.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)

    found = [
        (str(Path(one.file).relative_to(tmp_path)), isinstance(one, Failure)) for one in open_scans(tmp_path)
    ]
    assert found == [
        ("9.png", False),
        ("10.png", False),
        ("a.heic", True),
        ("sub/IM1", False),
        ("sub/IM2", True),
    ]


def test_what_is_named_is_never_passed_over(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "a.txt").write_text("Hello")
    os.mkfifo(tmp_path / "pipe")
    failures = open_scans([tmp_path / name for name in ("empty", "notes/a.txt", "absent", "pipe", "notes")])
    causes = ["no scans", "not a PNG", "No such file", "not a regular file", "no scans"]
    assert all(cause in failure.error for cause, failure in zip(causes, failures, strict=True))


STARTS = [bytes(offset) + magic for _, offset, magics in SIGNATURES for magic in magics]


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@settings(max_examples=150)
@given(st.sampled_from([b"", GZIP_MAGIC, *DICOM_GROUPS, *STARTS]), st.binary(max_size=200))
def test_random_bytes_are_an_error_that_names_the_file(tmp_path_factory, start, rest):
    path = tmp_path_factory.getbasetemp() / "random"
    path.write_bytes(start + rest)
    (scan,) = open_scans(path)
    try:
        outcome = scan.error if isinstance(scan, Failure) else list(scan.frames())
    except InputError as error:
        outcome = str(error)
    assert outcome.startswith(f"{path}: ")
