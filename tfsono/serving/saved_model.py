"""The SavedModel export: stock TensorFlow operations only, which is all that TF Serving has."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.files import PathLike, atomic_path
from tfsono.serving.decoding import decode_frame
from tfsono.serving.graph import Graph, call_options, holder_of
from tfsono.serving.warmup import write_warmup
from tfsono.zoo.core.versions import next_version
from tfsono.zoo.model import ZooModel

logger = logging.getLogger(__name__)
_SAVE_OPTIONS = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
_WARMUP_SIZE = (480, 640)


def export(model: ZooModel, folder: PathLike, precision: str = "float32", **options: Any) -> Path:
    """Write the next version folder under `folder`, and return it.

    `serving_default` takes `images`, a batch of PNG, JPEG or BMP files' bytes of any sizes, and `arrays`
    takes `images` `(batch, height, width, 1 or 3)`. Both return what `predict` does; an output of the
    frame's size is padded with zeros to the batch's largest. A model's further inputs go beside `images`;
    optional ones, such as `spacing_mm`, only in the signature `arrays_with_options`.

    Args:
        precision: `"mixed_bfloat16"` is faster on a server whose CPU has it, and far slower elsewhere.
        **options: `predict`'s options, such as `pass_mark`. They are fixed in the export.
    """
    options = call_options(model, options)
    if parts := model.exportable_parts():
        logger.warning("%s is exported in part only: %s", model.identity, model.export_obstacle())
        target = next_version(folder)
        with atomic_path(target) as draft:
            tf.saved_model.save(holder_of(model), str(draft), parts, _SAVE_OPTIONS)
        return target
    graph = Graph(model, precision)

    def from_arrays(**inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return graph.model.traced(**options)(graph.arguments(inputs))

    def from_files(**inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return _one_by_one(graph.model, from_arrays, inputs, options)

    files = {"images": tf.TensorSpec([None], tf.string, name="images")}
    offered = {
        "serving_default": (from_files, graph.needed_inputs | files),
        "arrays": (from_arrays, graph.needed_inputs),
    }
    if model.optional_inputs:
        offered["arrays_with_options"] = (from_arrays, graph.all_inputs)
    signatures = {
        name: tf.function(function, autograph=False).get_concrete_function(**specs)
        for name, (function, specs) in offered.items()
    }
    target = next_version(folder)
    with atomic_path(target) as draft:
        tf.saved_model.save(graph.holder, str(draft), signatures, _SAVE_OPTIONS)
        write_warmup(draft, _warmup_inputs(graph.needed_inputs))
    return target


def _one_by_one(
    model: ZooModel, run: Callable[..., Any], inputs: dict[str, tf.Tensor], options: dict[str, Any]
) -> dict[str, tf.Tensor]:
    """Decode and run each file alone, since their sizes differ."""

    def decode(file: tf.Tensor) -> tf.Tensor:
        return decode_frame(file, model.input_dtype_name)

    if model.frame_sized_outputs:
        largest = tf.reduce_max(
            tf.map_fn(lambda file: tf.shape(decode(file)), inputs["images"], fn_output_signature=tf.int32), 0
        )

    def run_one(row: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        row = {**row, "images": decode(row["images"])}
        outputs = {
            key: value[0] for key, value in run(**{key: value[None] for key, value in row.items()}).items()
        }
        for key in model.frame_sized_outputs:
            room = (largest - tf.shape(row["images"]))[:2]
            outputs[key] = tf.pad(
                outputs[key], [[0, room[0]], [0, room[1]], *[[0, 0]] * (outputs[key].shape.rank - 2)]
            )
        return outputs

    outputs = model.traced(**options).get_concrete_function().structured_outputs
    specs = {key: tf.TensorSpec(value.shape[1:], value.dtype) for key, value in outputs.items()}
    return tf.map_fn(run_one, inputs, fn_output_signature=specs, parallel_iterations=2)


def _warmup_inputs(array_specs: dict[str, tf.TensorSpec]) -> dict[str, dict[str, Any]]:
    frame = np.broadcast_to(np.arange(_WARMUP_SIZE[1]) % 256, (1, *_WARMUP_SIZE)).astype(np.uint8)[..., None]
    arrays = {
        name: np.ones([size or 1 for size in spec.shape], spec.dtype.as_numpy_dtype)
        for name, spec in array_specs.items()
    }
    return {
        "serving_default": {**arrays, "images": [tf.io.encode_png(frame[0]).numpy()]},
        "arrays": {**arrays, "images": frame.astype(arrays["images"].dtype)},
    }
