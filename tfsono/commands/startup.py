"""Starting TensorFlow or LiteRT without its chatter."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def start_quietly_for(*models: str | None) -> None:
    """Start what these entries, files or exports run on. Exports alone need no TensorFlow."""
    import numpy as np

    from tfsono.assess.models import model_named
    from tfsono.data.lettering import cell_logits
    from tfsono.zoo.exported import is_export

    exports = [model for model in models if model and is_export(model)]
    with stderr_silenced():
        for export in exports:
            model_named(export)
        cell_logits(np.zeros((1, 1), np.uint8))  # LiteRT announces itself on its first run
    if len(exports) < len(list(filter(None, models))):
        start_tensorflow_quietly()


def start_tensorflow_quietly() -> None:
    """Import TensorFlow and find its devices."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Its C++ libraries write to stderr while they load, before they read that variable.
    with stderr_silenced():
        import tensorflow as tf

        gpus = tf.config.list_physical_devices("GPU")
    if not gpus:
        warn_of_unused_gpu()


@contextmanager
def stderr_silenced() -> Iterator[None]:
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as null:  # noqa: PTH123
            os.dup2(null.fileno(), 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def warn_of_unused_gpu() -> None:
    """Say so if the driver lists an NVIDIA GPU, unless the user has hidden it."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=5, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return
    if listing.startswith(b"GPU "):
        print(
            "tfsono: an NVIDIA GPU is present, but TensorFlow cannot use it; running on the CPU. "
            'On Linux or WSL 2, install the gpu extra: pip install ".[gpu]"',
            file=sys.stderr,
        )
