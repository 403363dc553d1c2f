"""A LiteRT export as a model that predicts. Nothing here imports TensorFlow."""

import dataclasses
import hashlib
import io
import json
import os
import threading
import zipfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from tfsono.errors import InputError
from tfsono.files import PathLike
from tfsono.zoo import cards
from tfsono.zoo.core.frames import batches, collected
from tfsono.zoo.core.versions import versions
from tfsono.zoo.detection.selective_search import with_proposals
from tfsono.zoo.liver.spacing import with_spacing

MODEL_FILE = "model.tflite"
# LiteRT's convention for a model's associated files is a zip archive after the graph.
DESCRIPTION_FILE = "tfsono.json"
DESCRIPTION_VERSION = 1
# What an export keeps of its model, where the model has it.
ATTRIBUTES = (
    "name",
    "task",
    "classes",
    "planes",
    "thresholds",
    "finds_skull",
    "criteria",
    "measures",
    "verdicts",
    "cutoff",
)
_MAX_DESCRIPTION_BYTES = 2**20
_MAX_THREADS = 8  # one frame gives more of them no work
_FIRST_SIZE = (480, 640)


def is_export(model: object) -> bool:
    """Whether `model` is the path of an export, and neither an entry's name nor a `.keras` file."""
    if not isinstance(model, str | os.PathLike) or model in cards.list():
        return False
    return Path(model).suffix.lower() == ".tflite" or Path(model).is_dir()


def export_file(path: PathLike) -> Path:
    """The file that `path` stands for: itself, the one in a version folder, or the newest version's."""
    path = Path(path)
    for file in (path, *(folder / MODEL_FILE for folder in (path, *reversed(versions(path))))):
        if file.is_file():
            return file
    raise InputError(
        f"{path}: no LiteRT export is there; `tfsono export MODEL DIR --format litert` writes one"
    )


def as_json(value: Any) -> Any:
    """What a description holds for an array or a dataclass, such as a `Protocol`."""
    return vars(value) if dataclasses.is_dataclass(value) else np.asarray(value).tolist()


def load(path: PathLike, threads: int | None = None) -> "ExportedModel":
    """Open a LiteRT export, without TensorFlow.

        model = tfsono.serving.load("edge")
        model.predict(frames), model.classes

    Args:
        path: the folder given to `export_litert`, whose newest version is taken; a version; or its file.
        threads: how many cores one prediction uses; by default all, up to 8.
    """
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise InputError(f"threads must be a whole number from 1, not {threads!r}")
    return ExportedModel(export_file(path), threads or min(cv2.getNumberOfCPUs(), _MAX_THREADS))


class ExportedModel:
    """It has `predict`, `identity`, `settings`, and those of `ATTRIBUTES` that its model had.

    Attributes:
        options: what `predict`'s options, such as `pass_mark`, were fixed at when it was exported.
        classes, task: None for an export of tfsono 0.1, which holds the graph alone.
    """

    name = "export"
    finds_skull = False
    task: str | None = None
    classes: list[str] | None = None

    def __init__(self, file: Path, threads: int) -> None:
        from ai_edge_litert.interpreter import Interpreter

        content = file.read_bytes()
        description = _description(content, file)
        vars(self).update({key: description[key] for key in ATTRIBUTES if key in description})
        self.options = description.get("options", {})
        self.settings = SimpleNamespace(**description.get("settings", {}))
        self.identity = f"{self.name}@{hashlib.sha256(content).hexdigest()[:8]}"
        self._file, self._lock = file, threading.Lock()
        try:
            interpreter = Interpreter(model_content=content, num_threads=threads)
            self._inputs = interpreter.get_signature_runner().get_input_details()
            interpreter.resize_tensor_input(self._inputs["images"]["index"], (1, *_FIRST_SIZE, 1))
            interpreter.allocate_tensors()
            self._run = interpreter.get_signature_runner()
        except (ValueError, RuntimeError, KeyError) as error:
            raise InputError(f"{file}: damaged, or not a LiteRT export of tfsono") from error
        self.input_dtype_name = np.dtype(self._inputs["images"]["dtype"]).name

    def __repr__(self) -> str:
        return f"<LiteRT export {self.identity}>"

    def predict(self, x: Any, **options: Any) -> dict[str, Any]:
        """What the model's own `predict` takes and gives. Threads may share it; they take turns."""
        for name, value in options.items():
            if (
                name not in self.options
                or json.loads(json.dumps(value, default=as_json)) != self.options[name]
            ):
                raise InputError(
                    f"{self._file}: an export's options are fixed; export again with {name}={value!r}"
                )
        return collected(map(self._answer, self._one_by_one(x)))

    def _one_by_one(self, x: Any) -> Iterator[dict[str, np.ndarray]]:
        if "proposals" in self._inputs:
            return with_proposals(x, 1, getattr(self.settings, "regions", 2000))
        if "spacing_mm" in self._inputs:
            return with_spacing(x, 1)
        return ({"images": images} for images in batches(x, 1, self.input_dtype_name))

    def _answer(self, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        if (
            inputs["images"].shape[-1] == 3
        ):  # only MR slices stay in colour this far, and their models average it
            inputs["images"] = inputs["images"].mean(axis=-1, keepdims=True)
        with self._lock:
            return self._run(**inputs)


def _description(content: bytes, file: Path) -> dict[str, Any]:
    if DESCRIPTION_FILE.encode() not in content[-_MAX_DESCRIPTION_BYTES:]:
        return {}
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open(DESCRIPTION_FILE) as member:
            description = json.loads(member.read(_MAX_DESCRIPTION_BYTES))
        is_newer = description["version"] > DESCRIPTION_VERSION
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{file}: damaged, or not a LiteRT export of tfsono") from error
    if is_newer:
        raise InputError(f"{file}: was exported by a newer tfsono; upgrade to open it")
    return description
