"""The SavedModel export: stock TensorFlow operations only, which is all that TF Serving has."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.errors import InputError
from tfsono.files import PathLike, atomic_path
from tfsono.serving.decoding import decode_frame
from tfsono.serving.versions import next_version
from tfsono.serving.warmup import write_warmup
from tfsono.zoo.model import ZooModel

_WARMUP_SIZE = (480, 640)


def export(model: ZooModel, folder: PathLike, precision: str = "float32") -> Path:
    """Write the next version folder under `folder`, and return it.

    `serving_default` takes `images`, a batch of PNG, JPEG or BMP files' bytes of any sizes, and `arrays`
    takes `images` `(batch, height, width, 1 or 3)`. Both return what `predict` does; an output of the
    frame's size is padded with zeros to the batch's largest. A model's further inputs go beside `images`;
    optional ones, such as `spacing_mm`, only in the signature `arrays_with_options`.

    Args:
        precision: `"mixed_bfloat16"` is faster on a server whose CPU has it, and far slower elsewhere.
    """
    if obstacle := model.export_obstacle():
        raise InputError(f"{model.identity} cannot be exported: {obstacle}")
    if model.precision != precision:
        model = model.copy(precision)
    signature = model.input_signature()
    all_specs = signature if isinstance(signature, dict) else {"images": signature}
    array_specs = {name: spec for name, spec in all_specs.items() if name not in model.optional_inputs}
    file_specs = {**array_specs, "images": tf.TensorSpec([None], tf.string, name="images")}

    def from_arrays(**inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        for name in all_specs.keys() - inputs.keys():
            inputs[name] = tf.zeros([tf.shape(inputs["images"])[0], *all_specs[name].shape[1:]])
        return model.traced()(inputs if isinstance(signature, dict) else inputs["images"])

    def from_files(**inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return _one_by_one(model, from_arrays, inputs)

    # The bare variables, not the model: Keras would add a second copy of each, and the optimizer's state.
    module = tf.Module()
    module.weights = [weight.value for weight in model.weights]
    module.classes = tf.Variable(model.classes, trainable=False)
    signatures = {
        "serving_default": tf.function(from_files, autograph=False).get_concrete_function(**file_specs),
        "arrays": tf.function(from_arrays, autograph=False).get_concrete_function(**array_specs),
    }
    if model.optional_inputs:
        with_options = tf.function(from_arrays, autograph=False).get_concrete_function(**all_specs)
        signatures["arrays_with_options"] = with_options
    target = next_version(folder)
    with atomic_path(target) as draft:
        tf.saved_model.save(
            module, str(draft), signatures, tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        )
        write_warmup(draft, _warmup_inputs(array_specs))
    return target


def _one_by_one(
    model: ZooModel, run: Callable[..., Any], inputs: dict[str, tf.Tensor]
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

    outputs = model.traced().get_concrete_function().structured_outputs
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
