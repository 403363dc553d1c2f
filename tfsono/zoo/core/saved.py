"""Opening a user's `.keras` file without running anything that it names."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfsono.errors import InputError
from tfsono.registry import ARCHITECTURES, saveable_classes, saved_name
from tfsono.zoo.model import ZooModel

_MAX_CONFIG_BYTES = 2**24
# What `compile` can be given. None of these takes a function or a path.
_COMPILE_MODULES = ("keras.optimizers", "keras.optimizers.schedules", "keras.losses", "keras.metrics")


def _named_objects(config: Any) -> Iterator[dict[str, Any]]:
    if isinstance(config, dict):
        if "class_name" in config:
            yield config
        config = list(config.values())
    if isinstance(config, list):
        for item in config:
            yield from _named_objects(item)


def _is_allowed(named: dict[str, Any]) -> bool:
    if named.get("registered_name") in saveable_classes():
        return named["class_name"] == named["registered_name"].partition(">")[2]
    if named["class_name"] == "__tuple__":
        return True
    is_compile_part = named.get("module") in _COMPILE_MODULES and not named.get("registered_name")
    return is_compile_part and named["class_name"][:1].isupper()


def _check_contents(path: Path) -> None:
    """Keras's own `safe_mode` can be switched off for a whole program, so the file is checked here."""
    with zipfile.ZipFile(path) as archive:
        if archive.getinfo("config.json").file_size > _MAX_CONFIG_BYTES:
            raise InputError("its configuration is too large to be a tfsono model's")
        config = json.loads(archive.read("config.json"))
    # Keras finds a class by its registered name, so the module that a file names may since have moved.
    models = {saved_name(row.place) for row in ARCHITECTURES.values()}
    if config.get("registered_name") not in models:
        raise InputError(f"it holds a {config['class_name']}, which is no tfsono model")
    for named in _named_objects(config):
        if not _is_allowed(named):
            raise InputError(
                f"it names {named['class_name']}, which could run code. If you trust the file, use "
                "keras.saving.load_model"
            )


def _check_weights(model: ZooModel) -> None:
    optimizer = model.optimizer if model.compiled else None
    state = {"the optimizer's " + one.name: one for one in getattr(optimizer, "variables", ())}
    for name, weight in (model.named_weights() | state).items():
        if not np.isfinite(weight.numpy()).all():
            raise InputError(f"{name} holds NaN or infinity; the file is damaged, or its training diverged")


def load_saved(path: Path) -> ZooModel:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        _check_contents(path)
        model = keras.saving.load_model(path, safe_mode=True)
        _check_weights(model)
        return model
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (MemoryError, tf.errors.ResourceExhaustedError) as error:
        raise InputError(f"{path}: its settings ask for a network too large for this machine") from error
    except (zipfile.BadZipFile, KeyError, OSError, TypeError, ValueError, RecursionError) as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(f"{path}: not a whole .keras file from `model.save` ({cause})") from error
