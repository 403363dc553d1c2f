"""The numbered folders that exports are kept in, and that a model server watches."""

from pathlib import Path

from tfsono.files import PathLike


def versions(folder: PathLike) -> list[Path]:
    """Oldest first."""
    return sorted((path for path in Path(folder).glob("*") if path.name.isdecimal()), key=_number)


def next_version(folder: PathLike) -> Path:
    return Path(folder, str(max(map(_number, versions(folder)), default=0) + 1))


def _number(version: Path) -> int:
    return int(version.name)
