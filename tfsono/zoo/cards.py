"""The entries that ship in the package. Each has a card, `weights/<name>.json`."""

import builtins
import importlib
import json
from pathlib import Path
from typing import Any

from tfsono.errors import InputError

FOLDER = Path(importlib.import_module("tfsono.weights").__path__[0])

# Names that users will try and that no open data can support: what `load` says instead.
UNSHIPPED: dict[str, str] = {
    "genital_region": (
        "no open data shows this region, and an accusation must not rest on generated scans. Box it on your "
        "own frames and run `tfsono train genital_region LABELS --out region.keras`"
    ),
    "heart_planes": (
        "no open data set has the five cardiac planes. Train it on your own frames with `tfsono train "
        "heart_planes FOLDER_OR_CSV --out heart.keras`, or `zoo.build('heart_planes').fit(dataset)`. "
        "fetal_planes_cnn knows the four-chamber view, as thorax"
    ),
}


def list() -> builtins.list[str]:
    """The names of the trained entries."""
    return sorted(path.stem for path in FOLDER.glob("*.json"))


def card(name: str) -> dict[str, Any]:
    """An entry's classes, input contract, data, licence, metrics, limits and SHA-256."""
    if name in UNSHIPPED:
        raise InputError(f"{name} ships without weights: {UNSHIPPED[name]}")
    if name not in list():
        raise InputError(f"{name}: no such model; give a .keras file or one of {', '.join(list())}")
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
