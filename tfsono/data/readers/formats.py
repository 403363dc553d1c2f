"""Telling a file's format by its first bytes, since exports name files any way they like."""

import stat
import zlib
from pathlib import Path

from tfsono.data.readers.faults import reading
from tfsono.errors import InputError

GZIP_MAGIC = b"\x1f\x8b"
# Format, offset, bytes. DICOM comes first because its preamble may hold a TIFF header.
SIGNATURES = (
    ("dicom", 128, (b"DICM",)),
    ("image", 0, (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")),
    ("mov", 4, (b"ftyp", b"moov", b"mdat", b"wide")),
    ("avi", 8, (b"AVI ",)),
    ("nifti1", 344, (b"n+1\0",)),
    ("nifti2", 4, (b"n+2\0",)),
)
# Without a preamble, a DICOM file starts with a tag of group 2 or 8, whose element number is small.
DICOM_GROUPS = (b"\x02\0", b"\x08\0", b"\0\x08")


def leading_bytes(file: str) -> bytes:
    with reading(file, "file"):
        if not stat.S_ISREG(Path(file).stat().st_mode):  # opening a pipe could wait for ever
            raise InputError(f"{file}: not a regular file")
        with Path(file).open("rb") as stream:
            return stream.read(4096)


def format_of(start: bytes) -> str | None:
    """The format of a file that begins with `start`, or None if it is not one that we read."""
    if start.startswith(GZIP_MAGIC):
        try:
            inner = _by_signature(zlib.decompressobj(wbits=31).decompress(start, 1024))
        except zlib.error:
            return None
        return inner if inner in ("nifti1", "nifti2") else None
    if found := _by_signature(start):
        return found
    if start.startswith(b"BM") and start[15:18] == b"\0\0\0":
        return "image"
    if start.startswith(DICOM_GROUPS) and 0 in start[2:4]:
        return "dicom"
    return None


def _by_signature(start: bytes) -> str | None:
    return next((name for name, offset, magics in SIGNATURES if start.startswith(magics, offset)), None)
