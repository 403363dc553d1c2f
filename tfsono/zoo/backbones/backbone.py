"""A zoo model's trunk on its own, to build other models on."""

from typing import Any, Self

import keras
import tensorflow as tf

from tfsono.layers.base import register
from tfsono.registry import architecture_class, architecture_of
from tfsono.zoo.model import ZooModel


@register
class Backbone(keras.Model):
    """Call: raw frames `(batch, height, width, 1 or 3)` give float32 maps `(batch, rows, columns, channels)`.

    The maps lie on the canvas that the source model shows its trunk, such as a level crop of the head.
    `trunk` is the network itself, and is trainable.

    Args:
        source: the model whose preprocessing and trunk these are. They are shared, not copied.
        all_stages: give a list of each stage's maps, finest first, in place of the last stage's.
    """

    def __init__(self, source: ZooModel, all_stages: bool = False, **kwargs: Any) -> None:
        super().__init__(**{"name": f"{source.name}_backbone", **kwargs, "dtype": "float32"})
        parts = source.backbone_parts()
        self.trunk, self.finders, self.all_stages = parts.trunk, list(parts.finders), all_stages
        for layer in self.trunk.layers:
            layer.trainable = self.trainable
        for finder in self.finders:
            finder.trainable = False
        # Held in functions, the source's other weights are neither counted nor saved.
        self._prepare, self._source = parts.prepare, lambda: source
        self.supports_jit = False
        self.built = True

    def call(self, images: tf.Tensor, training: bool = False) -> Any:
        canvas = self._prepare(images[..., None] if images.shape.rank == 3 else images)
        stages = [
            tf.cast(maps, tf.float32) for maps in tf.nest.flatten(self.trunk(canvas, training=training))
        ]
        return stages if self.all_stages else stages[-1]

    def get_config(self) -> dict[str, Any]:
        source = self._source()
        return {
            "architecture": architecture_of(source),
            "source": source.get_config(),
            "all_stages": self.all_stages,
            "name": self.name,
            "trainable": self.trainable,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        options = dict(config)
        source = architecture_class(options.pop("architecture")).from_config(options.pop("source"))
        return cls(source, **options)

    def get_build_config(self) -> None:
        """There is none: the constructor builds the model."""
