"""Starting TensorFlow without its chatter."""

import os


def start_tensorflow_quietly() -> None:
    """Import TensorFlow and find its devices. Every command that needs a model calls this first."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Its C++ libraries write to stderr while they load, before they read that variable.
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as null:  # noqa: PTH123
            os.dup2(null.fileno(), 2)
        import tensorflow as tf

        tf.config.list_physical_devices()
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
