"""Requests that TF Serving runs as it loads a model, so that the first real one is not slow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf.wrappers_pb2 import BytesValue


def _field(number: int, payload: bytes) -> bytes:
    """A length-delimited protobuf field. The package with Serving's own messages pins TensorFlow."""
    return bytes([number << 3 | 2]) + BytesValue(value=payload).SerializeToString()[1:]


def _prediction_log(signature: str, inputs: Mapping[str, Any]) -> bytes:
    model_spec = _field(1, _field(3, signature.encode()))
    entries = (
        _field(2, _field(1, name.encode()) + _field(2, tf.make_tensor_proto(value).SerializeToString()))
        for name, value in inputs.items()
    )
    return _field(6, _field(1, model_spec + b"".join(entries)))  # PredictionLog.predict_log.request


def write_warmup(version_folder: Path, inputs_by_signature: Mapping[str, Mapping[str, Any]]) -> None:
    path = version_folder / "assets.extra" / "tf_serving_warmup_requests"
    path.parent.mkdir()
    with tf.io.TFRecordWriter(str(path)) as writer:
        for signature, inputs in inputs_by_signature.items():
            writer.write(_prediction_log(signature, inputs))
