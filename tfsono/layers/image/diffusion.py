"""Edge-preserving smoothing."""

from typing import Any

import tensorflow as tf

from tfsono.errors import InputError
from tfsono.layers.base import Float32Layer, register
from tfsono.layers.image.canvas import luminance


@register
class AnisotropicDiffusion(Float32Layer):
    """Perona-Malik diffusion between four neighbours, with conduction `1 / (1 + (difference / K)^2)`.

    Nothing flows across the frame's edge, so its mean grey level is kept.

    Args:
        conductance: K, in grey levels. Differences well above it are edges, and stay.
        step: at most 0.25, beyond which the scheme is unstable.

    Call: `(batch, height, width, 1 or 3)` gives float32 `(batch, height, width, 1)`.
    """

    def __init__(
        self, iterations: int = 3, conductance: float = 20.0, step: float = 0.2, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if iterations < 0 or conductance <= 0 or not 0 < step <= 0.25:
            raise InputError("diffusion needs iterations >= 0, conductance > 0 and a step in (0, 0.25]")
        self.iterations, self.conductance, self.step = iterations, conductance, step

    def call(self, images: tf.Tensor) -> tf.Tensor:
        grey = luminance(images)
        count, width = tf.size(grey), tf.shape(grey)[2]
        # With the batch laid out in one line, every neighbour is a contiguous slice, which copies fastest.
        line = tf.reshape(grey, [-1])
        rate = tf.fill(tf.shape(grey), self.step * self.conductance**2)
        rates = {
            "across": tf.reshape(tf.pad(rate[:, :, 1:], [[0, 0], [0, 0], [0, 1]]), [-1])[:-1],
            "down": tf.reshape(tf.pad(rate[:, 1:], [[0, 0], [0, 1], [0, 0]]), [-1])[: count - width],
        }
        for _ in range(self.iterations):
            line += self._inflow(line, 1, rates["across"]) + self._inflow(line, width, rates["down"])
        return tf.reshape(line, tf.shape(grey))[..., None]

    def _inflow(self, line: tf.Tensor, offset: Any, rate: tf.Tensor) -> tf.Tensor:
        difference = line[offset:] - line[:-offset]
        flow = rate * difference / (tf.square(difference) + self.conductance**2)
        none = tf.zeros([offset])
        return tf.concat([flow, none], 0) - tf.concat([none, flow], 0)

    def compute_output_shape(self, images_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (*images_shape[:3], 1)
