"""Faster R-CNN's four-step alternating schedule, beside the joint training that `fit` does."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfsono.training.loop import fit_resumably
from tfsono.zoo.detection.detector import as_mapping
from tfsono.zoo.detection.faster_rcnn import FasterRCNNDetector
from tfsono.zoo.model import leaf_layers

_PROPOSAL_TERMS = ("objectness", "proposal")


def fit_alternating(
    model: FasterRCNNDetector, dataset: Any, checkpoint: Callable[[str], Path] | None = None, **options: Any
) -> dict[str, keras.callbacks.History]:
    """Train in the source's four steps, each with a fresh optimizer, and return each step's history.

    1. A copy of the model learns to propose. 2. The model learns to detect from those proposals.
    3. With the trunk frozen, its own proposal network is tuned, 4. and then its box head.

    A step is one `fit(dataset, **options)`. Given `checkpoint`, a function from a step's name to its file, it
    is one `loop.fit_resumably`, and `dataset` and `options` are what that takes.
    """
    trainable = {name: layer.trainable for name, layer in leaf_layers(model)}
    optimizer = model.compiled and keras.optimizers.serialize(model.optimizer)
    term_weights, histories = model.term_weights, {}

    def compile_afresh(network: FasterRCNNDetector, weights: dict[str, float]) -> None:
        network.compile(keras.optimizers.deserialize(optimizer) if optimizer else None, loss_weights=weights)

    def run(network: Any, step: str, moving: str, terms: tuple[str, ...], prepare: Any = lambda x: x) -> None:
        for name, layer in leaf_layers(network):
            layer.trainable = trainable[name] and name.startswith(moving)
        weights = {name: weight * (name in terms) for name, weight in term_weights.items()}
        if checkpoint:
            histories[step] = fit_resumably(
                network,
                lambda start: prepare(dataset(start)),
                checkpoint=checkpoint(step),
                loss_weights=weights,
                **options,
            )
        else:
            compile_afresh(network, weights)
            histories[step] = network.fit(prepare(dataset), **options)

    proposer = model.copy()
    regions_of = tf.function(proposer.regions_in_frames, autograph=False)

    def with_proposals(batches: tf.data.Dataset) -> tf.data.Dataset:
        return batches.map(lambda x, *targets: ({**as_mapping(x), "proposals": regions_of(x)}, *targets))

    try:
        run(proposer, "1-proposals", "", _PROPOSAL_TERMS)
        run(model, "2-detector", "", ("plane", "class", "box"), with_proposals)
        model.proposal_network.set_weights(proposer.proposal_network.get_weights())
        run(model, "3-proposals-on-shared-trunk", "proposal_network/", _PROPOSAL_TERMS)
        run(model, "4-head-on-shared-trunk", "box_head/", ("class", "box"))
    finally:
        for name, layer in leaf_layers(model):
            layer.trainable = trainable[name]
        compile_afresh(model, term_weights)
    return histories
