"""SURF descriptors (Bay et al. 2006), computed by mahotas outside the graph."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.errors import InputError
from tfsono.layers.base import Float32Layer, register
from tfsono.layers.image.canvas import luminance

_DEPTH = 64


@register
class SURF(Float32Layer):
    """The source's descriptor. It needs the `surf` extra, and a model that holds it cannot be exported.

    Call: `(batch, height, width, 1 or 3)` gives `(batch, max_points, 64)`, strongest first, then zeros.
    """

    def __init__(self, max_points: int = 256, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        try:
            from mahotas.features.surf import surf
        except ImportError as error:
            raise InputError("SURF needs the `surf` extra: pip install mahotas") from error
        self.max_points, self._surf = max_points, surf

    def call(self, images: tf.Tensor) -> tf.Tensor:
        descriptors = tf.numpy_function(self._describe, [luminance(images)], tf.float32, stateful=False)
        return tf.ensure_shape(descriptors, self.compute_output_shape(images.shape))

    def _describe(self, frames: np.ndarray) -> np.ndarray:
        descriptors = np.zeros((len(frames), self.max_points, _DEPTH), np.float32)
        for rows, frame in zip(descriptors, frames, strict=True):
            found = self._surf(frame.astype(float), max_points=self.max_points, descriptor_only=True)
            rows[: len(found)] = np.nan_to_num(found)
        return descriptors

    def compute_output_shape(self, images_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return images_shape[0], self.max_points, _DEPTH
