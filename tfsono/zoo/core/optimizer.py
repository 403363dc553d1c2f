"""The optimizer that zoo models come compiled with."""

from typing import Any

import keras
import tensorflow as tf

from tfsono.layers.base import register


@register
class FusedAdam(keras.optimizers.Adam):
    """Adam in TensorFlow's one fused kernel, with a lower rate for a pretrained trunk.

    Keras's own update takes a dozen passes over each weight, which on a CPU is much of a training step.

    Args:
        trunk_rate: the share of the learning rate that weights of layers named `trunk_*` get.
    """

    def __init__(self, learning_rate: Any = 1e-3, trunk_rate: float = 0.1, **kwargs: Any) -> None:
        super().__init__(learning_rate, **kwargs)
        self.trunk_rate = trunk_rate

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self._rates = [self.trunk_rate if "trunk_" in variable.path else 1.0 for variable in variables]

    def update_step(self, gradient: tf.Tensor, variable: Any, learning_rate: tf.Tensor) -> None:
        index = self._get_variable_index(variable)
        step = tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].handle,
            v=self._velocities[index].handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=tf.cast(learning_rate, tf.float32) * self._rates[index],
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=tf.convert_to_tensor(gradient),
        )

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "trunk_rate": self.trunk_rate}
