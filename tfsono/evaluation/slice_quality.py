"""`tfsono evaluate` for `liver_quality`: against the labels' grades, or else against simulated motion."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfsono.anatomy import SLICE_LABELS
from tfsono.data.labels.slices import LabelledSlice
from tfsono.data.synthetic.motion import HELD_OUT_KIND, IN_PLANE_KINDS, TRAINING_KINDS
from tfsono.data.synthetic.mr_appearance import DEGRADATIONS, OUTSIDE_ARTEFACTS, spoil_outside
from tfsono.errors import InputError
from tfsono.evaluation import liver_trials
from tfsono.evaluation.roc import auc, roc_figures, youden_cutoff
from tfsono.evaluation.segmentation import liver_dice
from tfsono.zoo.liver.liver_quality import LiverQuality

_STRENGTHS_MM = (1.0, 2.0, 4.0)
# In-plane shifts are caught at any cut-off, so the other kinds count twice.
_CUTOFF_KINDS = (*TRAINING_KINDS, *(kind for kind in TRAINING_KINDS if kind not in IN_PLANE_KINDS))


def evaluate(model: LiverQuality, labels: Path, split: str) -> dict[str, Any]:
    slices = liver_trials.read_split(labels, split)
    figures = liver_dice(model.segmenter, slices)
    if graded := [one for one in slices if one.label]:
        return figures | {"labelled slices": _roc(model, graded)}
    livers = _with_liver(slices)
    judged = [one for one, share in zip(livers, _shares(model, livers), strict=True) if share >= 0]
    return figures | {
        "simulated motion, held-out kind": _roc(model, liver_trials.graded(livers, [HELD_OUT_KIND])),
        "simulated motion, training kinds": _roc(model, liver_trials.graded(livers, TRAINING_KINDS)),
        "simulated artefacts, one at a time": _by_artefact(model, judged),
        "verdicts that change": _changes(model, judged),
    }


def refit(model: LiverQuality, labels: Path, split: str) -> None:
    fit_cutoff(model, liver_trials.read_split(labels, split))


def fit_cutoff(model: LiverQuality, slices: Sequence[LabelledSlice]) -> None:
    """Set Youden's cut-off: on the slices that have a label, or else on the training kinds of motion."""
    graded = [one for one in slices if one.label]
    truth, shares, _ = _assessable(
        model, graded or liver_trials.graded(_with_liver(slices), _CUTOFF_KINDS, 3)
    )
    if np.isnan(cutoff := youden_cutoff(truth, shares)):
        raise InputError(
            f"{slices[0].origin}: a cut-off needs assessable slices of both labels in this split"
        )
    model.cutoff = cutoff


def graded_auc(model: LiverQuality, slices: Sequence[LabelledSlice]) -> float:
    return auc(*_assessable(model, slices)[:2])


def _with_liver(slices: Sequence[LabelledSlice]) -> list[LabelledSlice]:
    if not (livers := liver_trials.with_liver(slices)):
        raise InputError(f"{slices[0].origin}: no slice of this split has a label, or liver in its mask")
    return livers


def _shares(model: LiverQuality, slices: Sequence[LabelledSlice]) -> np.ndarray:
    spacing_mm = [one.spacing_mm or (0, 0) for one in slices]
    return model.predict({"images": [one.pixels for one in slices], "spacing_mm": spacing_mm})["nd_share"]


def _assessable(
    model: LiverQuality, slices: Sequence[LabelledSlice]
) -> tuple[np.ndarray, np.ndarray, list[Any]]:
    """The truth, ND share and patient of each slice that gets a verdict."""
    shares = _shares(model, slices)
    kept = [one for one, share in zip(slices, shares, strict=True) if share >= 0]
    truth = np.array([one.label == SLICE_LABELS[1] for one in kept], bool)
    return truth, shares[shares >= 0], [one.patient or one.image for one in kept]


def _roc(model: LiverQuality, slices: Sequence[LabelledSlice]) -> dict[str, Any]:
    truth, shares, patients = _assessable(model, slices)
    non_diagnostic = sum(one.label == SLICE_LABELS[1] for one in slices)
    left_out = {
        "not_assessable": len(slices) - len(truth),
        "not_assessable_non_diagnostic": non_diagnostic - int(truth.sum()),
    }
    return left_out | (roc_figures(truth, shares, patients, model.cutoff) if len(truth) else {})


def _by_artefact(model: LiverQuality, slices: Sequence[LabelledSlice]) -> dict[str, Any]:
    """The share of `slices` that is flagged. One that is no longer assessable counts as not flagged."""
    if not slices:
        return {}
    trials = {
        "as scanned": slices,
        **{name: liver_trials.degraded(slices, [name]) for name in DEGRADATIONS},
        "ghosts of 70%": liver_trials.with_ghosts(slices, 0.7),
        "one jump of 20 mm": liver_trials.with_jump(slices, 20.0),
        "through-plane, 3 to 8 mm": liver_trials.moved(slices, ["through-plane"]),
        **{
            f"{HELD_OUT_KIND}, {mm:g} mm": liver_trials.moved(slices, [HELD_OUT_KIND], mm)
            for mm in _STRENGTHS_MM
        },
    }
    shares = {name: _shares(model, trial) for name, trial in trials.items()}
    return {
        name: {
            "slices": len(found),
            "flagged": np.mean(found > model.cutoff),
            "not_assessable": np.sum(found < 0),
        }
        for name, found in shares.items()
    }


def _changes(model: LiverQuality, slices: Sequence[LabelledSlice]) -> dict[str, Any]:
    """How many assessable slices get the other verdict, or none, after a change that should not matter."""
    rng = np.random.default_rng(0)

    def spoilt(one: LabelledSlice, artefact: str) -> LabelledSlice:
        assert one.mask is not None
        pixels = spoil_outside(one.pixels, one.mask, one.likely_spacing_mm, artefact, rng)
        return dataclasses.replace(one, pixels=pixels)

    if not slices:
        return {}
    before = _shares(model, slices)
    trials = {
        f"{name} outside the liver": [spoilt(one, name) for one in slices] for name in OUTSIDE_ARTEFACTS
    }
    trials["intensity x 0.01"] = [dataclasses.replace(one, pixels=one.pixels * 0.01) for one in slices]
    trials["spacing unknown"] = [dataclasses.replace(one, spacing_mm=None) for one in slices]
    table = {}
    for name, changed in trials.items():
        after = _shares(model, changed)
        flipped = (after >= 0) & ((after > model.cutoff) != (before > model.cutoff))
        table[name] = {"slices": len(slices), "flipped": flipped.sum(), "not_assessable": (after < 0).sum()}
    return table
