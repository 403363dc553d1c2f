"""Loading a model once, however often it is asked for."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import tfsono
from tfsono.errors import InputError


def model_for(model: Any, task: str) -> Any:
    """`model` if it is one already; else the entry or `.keras` file of that name. It must do `task`."""
    if isinstance(model, str | os.PathLike):
        path = Path(model)
        status = path.stat() if path.is_file() else None
        model = _loaded(os.fspath(model), status and (status.st_ino, status.st_size, status.st_mtime_ns))
    if not hasattr(model, "task"):
        raise InputError(
            f"expected a zoo model, an entry's name or a .keras file, not {type(model).__name__}"
        )
    if model.task != task:
        raise InputError(f"{model.identity} is a model for {model.task}, and this needs one for {task}")
    return model


@lru_cache(maxsize=4)
def _loaded(name: str, file_version: object) -> Any:
    """`file_version` is in the cache's key, so that a file which was saved anew is loaded anew."""
    return tfsono.zoo.load(name)
