"""Writing files so that a crash leaves nothing half done, and nothing is overwritten unasked."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfsono.errors import InputError

PathLike = str | os.PathLike[str]


def refuse_existing(path: PathLike, overwrite: bool = False) -> None:
    """Raise if writing to `path` would replace something. Call it before long work, to fail early."""
    if not overwrite and os.path.lexists(path):
        raise InputError(
            f"{path}: already exists; choose another name, or pass --overwrite (in Python, overwrite=True)"
        )


@contextmanager
def atomic_path(path: PathLike, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path with the same name; the file or folder made there moves to `path` on success."""
    target = Path(path)
    refuse_existing(target, overwrite)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".tfsono-", dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        yield draft
        refuse_existing(target, overwrite)
        draft.replace(target)


def sha256(path: PathLike) -> str:
    """The file's SHA-256, in hexadecimal."""
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
