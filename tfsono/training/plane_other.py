"""Teaching a trained plane classifier the answer `other`, without turning poor scans away."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from tfsono.data import ClassifiedFrame
from tfsono.data.synthetic.decoys import detailed_heart, no_ultrasound
from tfsono.layers.planes.novelty import DecoyKind
from tfsono.training.plane_frames import PlaneFrames, poor_scan
from tfsono.zoo.planes.plane_classifier import PlaneClassifier
from tfsono.zoo.planes.plane_networks import PlaneNetwork
from tfsono.zoo.planes.view_names import OTHER

DECOY_KINDS = 3
_FAMILIAR_FRAMES, _HELD_OUT_FRAMES, _DECOYS = 900, 400, 400  # the most of each sort


class _FalseShares(NamedTuple):
    """Of held-out frames, a third of them poor scans: how many each alarm may call `other`."""

    distance: float
    adult_hearts: float
    no_ultrasound: float
    other_views: float


# About the least that turns away the adult hearts and MR slices of CAMUS's and CHAOS's val splits.
_NETWORK_SHARES = _FalseShares(0.0, 0.001, 0.002, 0.001)  # more distance would turn callipers away
_PIPELINE_SHARES = _FalseShares(0.045, 0.003, 0.025, 0.003)


def fit_other(model: PlaneClassifier, train: PlaneFrames, val: Sequence[ClassifiedFrame], seed: int) -> None:
    """From generated decoys, and from the frames labelled `other` unless that is a class of the model."""
    rng = np.random.default_rng(seed)

    def variants(frames: PlaneFrames, classes: Sequence[str], most: int) -> Iterator[np.ndarray]:
        count = min(most, 2 * np.isin(frames.labels, classes).sum())
        changes = (lambda frame, _: frame, frames.elsewhere, poor_scan)
        return chain.from_iterable(frames.evenly(change, count, rng, classes) for change in changes)

    shares, cost = (_NETWORK_SHARES, 0.001) if isinstance(model, PlaneNetwork) else (_PIPELINE_SHARES, 0.1)
    count = min(_DECOYS, len(train.pixels))
    kinds = [
        DecoyKind(train.evenly(detailed_heart, count, rng, model.classes), shares.adult_hearts),
        DecoyKind(train.evenly(no_ultrasound, count, rng, model.classes), shares.no_ultrasound, cost),
    ]
    if OTHER in train.labels and OTHER not in model.classes:
        kinds.append(DecoyKind(variants(train, [OTHER], _DECOYS), shares.other_views))
    model.fit_novelty(
        variants(train, model.classes, _FAMILIAR_FRAMES),
        variants(PlaneFrames(val, seed), model.classes, _HELD_OUT_FRAMES),
        false_share=shares.distance,
        kinds=kinds,
    )
