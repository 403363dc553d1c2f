"""Faster R-CNN's four-step alternating schedule, beside the joint training that `fit` does."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tfsono.zoo.detection.detector import as_mapping
from tfsono.zoo.head.detectors import FasterRCNN
from tfsono.zoo.model import leaf_layers

_PROPOSAL_LOSSES = ("objectness", "proposal")
_Step = Callable[[FasterRCNN, Callable[[tf.data.Dataset], tf.data.Dataset], str], Any]


def alternate(model: FasterRCNN, run_step: _Step) -> None:
    """The schedule. `run_step(network, prepare, name)` trains `network` on `prepare(dataset)`."""
    trainable = {name: layer.trainable for name, layer in leaf_layers(model)}

    def run(
        network: FasterRCNN, name: str, moving: str, losses: tuple[str, ...], prepare: Any = None
    ) -> None:
        for layer_name, layer in leaf_layers(network):
            layer.trainable = trainable[layer_name] and layer_name.startswith(moving)
        network.active_losses = losses
        run_step(network, prepare or (lambda dataset: dataset), name)

    proposer = model.copy()
    regions_of = tf.function(proposer.regions_in_frames, autograph=False)

    def with_proposals(dataset: tf.data.Dataset) -> tf.data.Dataset:
        return dataset.map(
            lambda images, targets: ({**as_mapping(images), "proposals": regions_of(images)}, targets)
        )

    try:
        run(proposer, "1-proposals", "", _PROPOSAL_LOSSES)
        run(model, "2-detector", "", ("plane", "class", "box"), with_proposals)
        model.proposal_network.set_weights(proposer.proposal_network.get_weights())
        run(model, "3-proposals-on-shared-trunk", "proposal_network/", _PROPOSAL_LOSSES)
        run(model, "4-head-on-shared-trunk", "box_head/", ("class", "box"))
    finally:
        model.active_losses = model.loss_names
        for name, layer in leaf_layers(model):
            layer.trainable = trainable[name]


def fit_alternating(
    model: FasterRCNN, dataset: tf.data.Dataset, **fit_options: Any
) -> dict[str, keras.callbacks.History]:
    """Train in the source's four steps; each is one `fit(dataset, **fit_options)` with a fresh optimizer.

    1. A copy of the model learns to propose. 2. The model learns to detect from those proposals.
    3. With the trunk frozen, its own proposal network is tuned, 4. and then its box head.
    """
    optimizer = keras.optimizers.serialize(model.optimizer)
    histories = {}

    def run_step(network: FasterRCNN, prepare: Any, name: str) -> None:
        network.compile(optimizer=keras.optimizers.deserialize(optimizer))
        histories[name] = network.fit(prepare(dataset), **fit_options)

    alternate(model, run_step)
    model.compile(optimizer=keras.optimizers.deserialize(optimizer))
    return histories
