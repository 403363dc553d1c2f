"""The LiteRT export, for hardware beside a scanner."""

import contextlib
import io
import tempfile
from pathlib import Path

import tensorflow as tf

from tfsono.errors import InputError
from tfsono.files import PathLike, atomic_path
from tfsono.serving.graph import Graph
from tfsono.serving.versions import next_version
from tfsono.zoo.model import ZooModel


def export_litert(model: ZooModel, folder: PathLike) -> Path:
    """Write `model.tflite` in the next version folder under `folder`, and return the file.

    Weights are int8. Convolutions quantise their input frame by frame, so no calibration scans are
    needed; box arithmetic stays in float32. The signature takes one grey frame, `(1, height, width, 1)`.
    """
    graph = Graph(model, "float32")
    specs = {
        name: tf.TensorSpec([1, *spec.shape[1:]], spec.dtype, name)
        for name, spec in graph.needed_inputs.items()
    }
    specs["images"] = tf.TensorSpec([1, None, None, 1], model.input_dtype_name, "images")
    run = tf.function(lambda **inputs: graph.model(graph.arguments(inputs)), autograph=False)
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        tf.saved_model.save(graph.holder, scratch, run.get_concrete_function(**specs))
        converter = tf.lite.TFLiteConverter.from_saved_model(scratch)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        try:
            content = converter.convert()
        except Exception as error:  # the converter's own error class is not public
            raise InputError(
                f"{model.identity} needs operations that LiteRT lacks; export a SavedModel"
            ) from error
    target = next_version(folder) / "model.tflite"
    with atomic_path(target) as draft:
        draft.write_bytes(content)
    return target
