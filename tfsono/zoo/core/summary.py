"""Shapes for `summary`, which Keras knows only for layers that were called on symbolic tensors."""

from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf


class _Row(keras.Layer):
    """A layer's row in the table: its weights, and the shapes that it was seen to give."""

    def __init__(self, layer: keras.Layer, shapes: list[tuple[int | None, ...]], rows: list[Any]) -> None:
        super().__init__(name=layer.name, trainable=layer.trainable)
        self.layer, self.shapes, self.layers = layer, shapes, rows
        self.built = True
        self(keras.KerasTensor(()))

    def compute_output_spec(self, _: Any) -> list[keras.KerasTensor]:
        return [keras.KerasTensor(shape) for shape in self.shapes]


def described(model: keras.Model, input_signature: Any) -> keras.Model:
    """A stand-in with the model's summary, less the weightless layers that only training uses."""
    shapes = _traced_shapes(model, input_signature)

    def rows_of(parent: keras.Layer) -> list[keras.Layer]:
        return [
            layer
            if isinstance(layer, keras.Function)
            else type(type(layer).__name__, (_Row,), {})(layer, shapes.get(id(layer), []), rows_of(layer))
            for layer in getattr(parent, "layers", ())
            if layer.weights or id(layer) in shapes
        ]

    stand_in = keras.Model(name=model.name)
    stand_in.rows, stand_in.built = rows_of(model), True
    return stand_in


def _traced_shapes(model: keras.Model, input_signature: Any) -> dict[int, list[tuple[int | None, ...]]]:
    shapes = {}

    def noting(layer: keras.Layer, call: Callable[..., Any]) -> Callable[..., Any]:
        def noted_call(*args: Any, **kwargs: Any) -> Any:
            outputs = call(*args, **kwargs)
            shapes[id(layer)] = [tuple(part.shape) for part in tf.nest.flatten(outputs) if part.shape.rank]
            return outputs

        return noted_call

    layers = list(_imperative_layers(model))
    try:
        for layer in layers:
            layer.call = noting(layer, layer.call)
        tf.function(lambda inputs: model(inputs), autograph=False).get_concrete_function(input_signature)
    finally:
        for layer in layers:
            vars(layer).pop("call", None)
    return shapes


def _imperative_layers(parent: keras.Layer) -> Iterator[keras.Layer]:
    for layer in getattr(parent, "layers", ()):
        if not isinstance(layer, keras.Function):
            yield layer
            yield from _imperative_layers(layer)
