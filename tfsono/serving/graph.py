"""A model as the bare graph and variables that every export is made from."""

import inspect
from typing import Any

import tensorflow as tf

from tfsono.errors import InputError
from tfsono.zoo.model import ZooModel


def holder_of(model: ZooModel) -> tf.Module:
    """The variables alone: Keras's own export adds a second copy of each, and the optimizer's state."""
    holder = tf.Module()
    holder.weights = [weight.value for weight in model.weights]
    holder.classes = tf.Variable(model.classes, trainable=False)
    return holder


def call_options(model: ZooModel, given: dict[str, Any]) -> dict[str, Any]:
    """Every option of the model's `predict`: the given value, or else its default."""
    parameters = list(inspect.signature(model.call).parameters.values())[1:]
    defaults = {one.name: one.default for one in parameters if one.name != "training"}
    if unknown := given.keys() - defaults.keys():
        raise InputError(f"{model.identity} has no option {', '.join(sorted(unknown))}")
    return defaults | given


class Graph:
    """`all_inputs` and `needed_inputs` are specs by name; `holder` is what `tf.saved_model.save` takes."""

    def __init__(self, model: ZooModel, precision: str) -> None:
        if obstacle := model.export_obstacle():
            raise InputError(f"{model.identity} cannot be exported: {obstacle}")
        self.model = model if model.precision == precision else model.copy(precision)
        signature = model.input_signature()
        self._takes_dictionary = isinstance(signature, dict)
        self.all_inputs = signature if self._takes_dictionary else {"images": signature}
        self.needed_inputs = {
            name: spec for name, spec in self.all_inputs.items() if name not in model.optional_inputs
        }
        self.holder = holder_of(self.model)

    def arguments(self, inputs: dict[str, tf.Tensor]) -> tf.Tensor | dict[str, tf.Tensor]:
        """What the model is called on; zeros stand for optional inputs that are not given."""
        if not self._takes_dictionary:
            return inputs["images"]
        count = tf.shape(inputs["images"])[0]
        absent = self.all_inputs.keys() - inputs.keys()
        return inputs | {name: tf.zeros([count, *self.all_inputs[name].shape[1:]]) for name in absent}
