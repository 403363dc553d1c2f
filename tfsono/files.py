"""Writing files so that a crash leaves nothing half done, and nothing is overwritten unasked."""

import errno
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfsono.errors import InputError

PathLike = str | os.PathLike[str]
_SCRATCH_PREFIX = ".tfsono-"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def refuse_existing(path: PathLike, overwrite: bool = False) -> None:
    """Raise if writing to `path` would replace something. Call it before long work, to fail early."""
    if not overwrite and os.path.lexists(path):
        raise InputError(
            f"{path}: already exists; choose another name, or pass --overwrite (in Python, overwrite=True)"
        )


def check_writable(path: PathLike, overwrite: bool = False) -> None:
    """Raise InputError now if `atomic_path(path, overwrite)` would fail after the work. Leaves nothing."""
    refuse_existing(path, overwrite)
    target = Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` would follow a link that is to be replaced)
    if os.path.isdir(target):  # noqa: PTH112 (Path.is_dir raises on overlong names)
        raise InputError(f"{path}: is a folder; give a file's name")
    folder = next(parent for parent in target.parents if os.path.lexists(parent))
    try:
        with tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, dir=folder) as scratch:
            trial = scratch / target.relative_to(folder)
            trial.parent.mkdir(parents=True, exist_ok=True)
            trial.write_bytes(bytes(2**16))
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


@contextmanager
def atomic_path(path: PathLike, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path with the same name; the file or folder made there moves to `path` on success."""
    target = Path(path)
    refuse_existing(target, overwrite)
    with naming_full_disk(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, dir=target.parent) as scratch:
            draft = Path(scratch, target.name)
            yield draft
            refuse_existing(target, overwrite)
            draft.replace(target)


@contextmanager
def naming_full_disk(path: PathLike) -> Iterator[None]:
    """Turn any library's way of saying that there is no room into an OSError that names `path`."""
    try:
        yield
    except Exception as error:
        code = _no_room_code(error)
        named = getattr(error, "filename", None)
        if code is None or (isinstance(error, OSError) and named and _SCRATCH_PREFIX not in str(named)):
            raise
        raise OSError(code, os.strerror(code), os.fspath(path)) from error


def _no_room_code(error: BaseException | None) -> int | None:
    """TensorFlow, HDF5 and safetensors give only the system's words, often under a later error."""
    while error is not None and not isinstance(error, InputError):
        if getattr(error, "sqlite_errorname", None) == "SQLITE_FULL":
            return errno.ENOSPC
        for code in _NO_ROOM:
            if getattr(error, "errno", None) == code or os.strerror(code) in str(error):
                return code
        error = error.__context__
    return None


def sha256(path: PathLike) -> str:
    """The file's SHA-256, in hexadecimal."""
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
