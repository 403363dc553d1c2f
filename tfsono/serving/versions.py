"""The numbered folders that a model server watches."""

from pathlib import Path

from tfsono.files import PathLike


def next_version(folder: PathLike) -> Path:
    taken = [int(path.name) for path in Path(folder).glob("*") if path.name.isdecimal()]
    return Path(folder, str(max(taken, default=0) + 1))
