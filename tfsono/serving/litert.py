"""The LiteRT export, for hardware beside a scanner."""

import contextlib
import dataclasses
import io
import json
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfsono.errors import InputError
from tfsono.files import PathLike, atomic_path
from tfsono.serving.graph import Graph, call_options
from tfsono.serving.quantization import calibration_inputs, static_int8
from tfsono.serving.stems import widen_stems
from tfsono.zoo import exported
from tfsono.zoo.core.versions import next_version
from tfsono.zoo.model import ZooModel


def export_litert(model: ZooModel, folder: PathLike, **options: Any) -> Path:
    """Write `model.tflite` in the next version folder under `folder`, and return the file.

    Weights are int8, and geometry stays in float32. The head detectors' feature maps are int8 too, with
    ranges from generated scans; other models quantise them frame by frame. The signature takes one grey
    frame, `(1, height, width, 1)`, and the model's further inputs.

    Args:
        **options: `predict`'s options, such as `pass_mark`. They are fixed in the export.
    """
    options = call_options(model, options)
    content = _converted(Graph(model.copy("float32"), "float32"), options)  # a copy, whose stems may change
    target = next_version(folder)
    with atomic_path(target) as draft:
        draft.mkdir()
        (draft / exported.MODEL_FILE).write_bytes(content)
        with zipfile.ZipFile(draft / exported.MODEL_FILE, "a") as archive:
            # A `ZipInfo` carries no time, so the same model gives the same file.
            archive.writestr(zipfile.ZipInfo(exported.DESCRIPTION_FILE), _description(model, options))
    return target / exported.MODEL_FILE


def _converted(graph: Graph, options: dict[str, Any]) -> bytes:
    model = graph.model
    widen_stems(model)
    specs = {
        name: tf.TensorSpec([1, *spec.shape[1:]], spec.dtype, name) for name, spec in graph.all_inputs.items()
    }
    specs["images"] = tf.TensorSpec([1, None, None, 1], model.input_dtype_name, "images")
    run = tf.function(lambda **inputs: model(graph.arguments(inputs), **options), autograph=False)
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        tf.saved_model.save(graph.holder, scratch, run.get_concrete_function(**specs))
        converter = tf.lite.TFLiteConverter.from_saved_model(scratch)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        # Generated heads say nothing of the ranges that other anatomy gives.
        sees_heads_alone = getattr(model, "detects_in_crop", False)
        calibration = calibration_inputs(model) if sees_heads_alone else None
        try:
            return static_int8(converter, calibration) if calibration else converter.convert()
        except Exception as error:  # the converter's own error class is not public
            raise InputError(
                f"{model.identity} needs operations that LiteRT lacks; export a SavedModel"
            ) from error


def _description(model: ZooModel, options: dict[str, Any]) -> str:
    description = {
        "version": exported.DESCRIPTION_VERSION,
        **{name: getattr(model, name) for name in exported.ATTRIBUTES if hasattr(model, name)},
        "settings": dataclasses.asdict(model.settings),
        "options": options,
    }
    return json.dumps(description, default=exported.as_json)
