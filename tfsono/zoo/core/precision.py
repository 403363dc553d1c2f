"""Choosing the number format that convolutions run in."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import keras
import tensorflow as tf
from numpy._core._multiarray_umath import __cpu_features__

PRECISIONS = ("float32", "mixed_bfloat16")


def host_precision() -> str:
    """bfloat16 on a CPU with instructions for it, where it is twice as fast; elsewhere it is far slower."""
    if tf.config.list_physical_devices("GPU"):
        return "float32"
    return "mixed_bfloat16" if __cpu_features__.get("AVX512BF16") and _uses_onednn() else "float32"


def _uses_onednn() -> bool:
    """TensorFlow's fast bfloat16 kernels are oneDNN's, which users can turn off."""
    return os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0"


@contextmanager
def precision_scope(precision: str) -> Iterator[None]:
    """Layers made inside get this dtype policy, whatever the program's own is."""
    outer = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(outer)
