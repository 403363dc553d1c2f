"""The optimizer that zoo models come compiled with."""

from typing import Any

import keras
import tensorflow as tf

from tfsono.layers.base import register


@register
class FusedAdam(keras.Optimizer):
    """Adam in TensorFlow's one fused kernel, with a lower rate for a pretrained trunk.

    Keras's own update takes a dozen passes over each weight, which on a CPU is much of a training step.
    It takes the arguments of `keras.optimizers.Adam`, and holds its state in the same order.

    Args:
        trunk_rate: the share of the learning rate that weights of layers named `trunk_*` get.
    """

    def __init__(
        self,
        learning_rate: Any = 1e-3,
        trunk_rate: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        amsgrad: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.trunk_rate, self.beta_1, self.beta_2 = trunk_rate, beta_1, beta_2
        self.epsilon, self.amsgrad = epsilon, amsgrad

    def build(self, variables: list[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._means, self._squares = self.add_optimizer_variables(variables, ["momentum", "velocity"])
        self._largest_squares = (
            self.add_optimizer_variables(variables, "velocity_hat") if self.amsgrad else []
        )
        self._indices = {id(variable.value): index for index, variable in enumerate(variables)}
        self._rates = [self.trunk_rate if "trunk_" in variable.path else 1.0 for variable in variables]

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor) -> None:
        # Under a distribution strategy `variable` is one replica's copy.
        index = self._indices[id(tf.distribute.get_strategy().extended.value_container(variable))]
        step = tf.cast(self.iterations + 1, tf.float32)
        arguments = {
            "var": variable.handle,
            "m": self._means[index].handle,
            "v": self._squares[index].handle,
            "beta1_power": self.beta_1**step,
            "beta2_power": self.beta_2**step,
            "lr": tf.cast(learning_rate, tf.float32) * self._rates[index],
            "beta1": self.beta_1,
            "beta2": self.beta_2,
            "epsilon": self.epsilon,
            "grad": tf.convert_to_tensor(gradient),
        }
        if self.amsgrad:
            tf.raw_ops.ResourceApplyAdamWithAmsgrad(vhat=self._largest_squares[index].handle, **arguments)
        else:
            tf.raw_ops.ResourceApplyAdam(**arguments)

    def get_config(self) -> dict[str, Any]:
        own = ("trunk_rate", "beta_1", "beta_2", "epsilon", "amsgrad")
        return super().get_config() | {name: getattr(self, name) for name in own}
