"""Loading a model once, however often it is asked for."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import tfsono
from tfsono.errors import InputError
from tfsono.zoo import exported


def model_for(model: Any, task: str) -> Any:
    """`model` if it is one already; else the entry, `.keras` file or LiteRT export. It must do `task`."""
    if isinstance(model, str | os.PathLike):
        model = model_named(model)
    if not hasattr(model, "task"):
        raise InputError(
            f"expected a model, an entry's name, a .keras file or a LiteRT export, not {type(model).__name__}"
        )
    if model.task is None:
        raise InputError(f"{model.identity} was exported by tfsono 0.1, without its classes; export it again")
    if model.task != task:
        raise InputError(f"{model.identity} is a model for {model.task}, and this needs one for {task}")
    return model


def model_named(name: str | os.PathLike[str]) -> Any:
    is_export = exported.is_export(name)
    path = exported.export_file(name) if is_export else Path(name)
    status = path.stat() if path.is_file() else None
    file_version = status and (status.st_ino, status.st_size, status.st_mtime_ns)
    return _loaded(os.fspath(path if is_export else name), is_export, file_version)


@lru_cache(maxsize=4)
def _loaded(name: str, is_export: bool, file_version: object) -> Any:
    """`file_version` is in the cache's key, so that a file which was saved anew is loaded anew."""
    return exported.load(name) if is_export else tfsono.zoo.load(name)
