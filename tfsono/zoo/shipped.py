"""The weight files that ship in the package: safetensors, mostly float16, checked against their cards."""

import hashlib
import json
from collections.abc import Mapping

import numpy as np
import safetensors.numpy

from tfsono.errors import InputError
from tfsono.files import atomic_path, sha256
from tfsono.registry import architecture_of
from tfsono.zoo import cards
from tfsono.zoo.model import ZooModel

_FLOAT32_UP_TO = 1024  # thresholds, biases and statistics keep their precision at no cost in size


def read_weights(name: str) -> dict[str, np.ndarray]:
    """An entry's weights by name, with those that it borrows from other entries."""
    card = cards.card(name)
    path = cards.FOLDER / f"{name}.safetensors"
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != card["sha256"]:
        raise InputError(
            f"{path}: missing or damaged, for its SHA-256 is not the card's; install tfsono again"
        )
    return _borrowed(card.get("borrows", {})) | safetensors.numpy.load(content)


def _borrowed(prefixes: Mapping[str, str]) -> dict[str, np.ndarray]:
    return {
        prefix + key: value for name, prefix in prefixes.items() for key, value in read_weights(name).items()
    }


def publish(model: ZooModel, name: str) -> None:
    """Make `model` the entry `name`: write its weights, and the facts about them into its card.

    The card must exist, with the fields that people write. Its `borrows`, `{entry: prefix}`, names
    entries whose weights are not stored again where they are the same.
    """
    card = cards.card(name)
    borrowed = _borrowed(card.get("borrows", {}))
    values = {key: _compact(weight.numpy()) for key, weight in model.named_weights().items()}
    own = {key: value for key, value in values.items() if not np.array_equal(value, borrowed.get(key, ()))}
    path = cards.FOLDER / f"{name}.safetensors"
    with atomic_path(path, overwrite=True) as draft:
        draft.write_bytes(safetensors.numpy.save(own))
    card |= {
        "name": name,
        "architecture": architecture_of(model),
        "classes": model.classes,
        "parameters": model.count_params(),
        "size_bytes": path.stat().st_size,
        "sha256": sha256(path),
        "settings": {**model.get_config(), "name": name, "frozen": []},
    }
    with atomic_path(path.with_suffix(".json"), overwrite=True) as draft:
        draft.write_text(json.dumps(card, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _compact(value: np.ndarray) -> np.ndarray:
    is_large = value.dtype == np.float32 and value.size > _FLOAT32_UP_TO
    return (
        value.astype(np.float16)
        if is_large and np.abs(value).max() < np.finfo(np.float16).max
        else np.asarray(value)
    )
