"""Choosing the number format that convolutions run in."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras
import tensorflow as tf

PRECISIONS = ("float32", "mixed_bfloat16")
_BFLOAT16_COMPUTE_CAPABILITY = (8, 0)  # NVIDIA's Ampere and later
_CPU_INFO = Path("/proc/cpuinfo")


def host_precision() -> str:
    """bfloat16 on a device with instructions for it, where it is faster; elsewhere it is far slower."""
    if gpus := tf.config.list_physical_devices("GPU"):
        is_native = all(map(_gpu_has_bfloat16, gpus))
    else:
        is_native = _cpu_has_bfloat16() and _uses_onednn()
    return "mixed_bfloat16" if is_native else "float32"


def _gpu_has_bfloat16(gpu: tf.config.PhysicalDevice) -> bool:
    capability = tf.config.experimental.get_device_details(gpu).get("compute_capability")
    return (capability or (0, 0)) >= _BFLOAT16_COMPUTE_CAPABILITY


@functools.cache
def _cpu_has_bfloat16() -> bool:
    """Only Linux says; other systems get float32."""
    return _CPU_INFO.is_file() and b"avx512_bf16" in _CPU_INFO.read_bytes()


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
