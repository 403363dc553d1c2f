"""What tfsono's layers have in common."""

from typing import Any

import keras

register = keras.saving.register_keras_serializable(package="tfsono")


class Float32Layer(keras.layers.Layer):
    """A layer that ignores the global dtype policy: bfloat16 cannot tell pixel 256 from pixel 257."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
