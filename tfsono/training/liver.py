"""Recipes for the liver entries. Their labels are a CSV that `read_slices` reads."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from tfsono.data.labels import read_classes
from tfsono.data.labels.slices import LabelledSlice, read_slices
from tfsono.errors import InputError
from tfsono.evaluation.slice_quality import fit_cutoff, graded_auc
from tfsono.training.liver_streams import crop_stream, slice_stream
from tfsono.training.liver_view import fit_view_check
from tfsono.training.loop import fit_resumably
from tfsono.training.recipes import Job
from tfsono.training.segmenters import train_unet
from tfsono.zoo.liver.liver_quality import LiverQuality
from tfsono.zoo.liver.patch_classifier import PatchClassifier
from tfsono.zoo.loading import load
from tfsono.zoo.segmentation.unet import UNet

_UNET_STEPS = 2600
_PATCH_STEPS, _PATCH_WIDTH = 11_000, 32
# Chosen on train and val slices. No clean one among them has a ghost score near the sure one.
_GHOSTS: dict[str, Any] = {"ghost_weight": 2.0, "ghost_corroboration": 4.0, "sure_ghost_score": 9.0}
_MIN_PATCHES = 20  # fewer overlap so far that they are one opinion
_TRAINING_MIN_SHARE = 0.6  # a patch that is 80% liver may show no more than this once the rim is blanked


def liver_unet(job: Job) -> UNet:
    """Learns from the slices that have masks."""
    train = [one for one in job.train_and_val(read_slices)[0] if one.mask is not None]
    if not train:
        raise InputError(f"{job.labels}: no training slice has a mask")
    stream = slice_stream(train, batch_size=8, seed=job.seed)
    return train_unet(job, stream, _UNET_STEPS, name="liver_unet", classes=["liver"], view="body")


def liver_patch_classifier(job: Job) -> PatchClassifier:
    """Learns from simulated motion; or, starting from the shipped entry, from the slices that have a label.

    Slices without masks get those of `--unet`, or of `liver_unet`.
    """
    return _train_patches(job, job.train_and_val(read_slices)[0])


def liver_quality(job: Job) -> LiverQuality:
    """Trains a patch classifier as above, joins it to the U-Net, and fits the cut-off on the val patients.

    `--unet` and `--patch-classifier` give trained parts to join. The check for axial MR is fitted on the
    training slices, against generated pictures and those of `--class-labels`. If the slices have labels and
    neither that nor `--unet` is given, the shipped check is kept.
    """
    train, val = job.train_and_val(read_slices)
    if any(one.label for one in train) and len({one.label for one in val} - {None}) < 2:
        raise InputError(f"{job.val or job.labels}: the cut-off needs val slices of both labels")
    parts = _segmenter(job), _given_patches(job) or _train_patches(job, train)
    model = LiverQuality.joining(*parts, checks_view=True, min_patches=_MIN_PATCHES, **_GHOSTS)
    if job.unet or job.class_labels or not any(one.label for one in train):
        pictures = job.train_records(read_classes, job.class_labels) if job.class_labels else []
        fit_view_check(model, train, [one.image for one in pictures], job.seed)
    else:
        model.view_check.set_weights(load("liver_quality").view_check.get_weights())
    if graded_val := [one for one in val if one.label]:  # radiologists may accept ghosts that the score finds
        model = max(model, model.copy(ghost_weight=0.0), key=lambda one: graded_auc(one, graded_val))
    fit_cutoff(model, val)
    return model


def _given_patches(job: Job) -> PatchClassifier | None:
    if not job.patch_classifier:
        return None
    if job.steps:
        raise InputError("with --patch-classifier nothing is left to train; leave out --steps")
    model = load(job.patch_classifier)
    if not isinstance(model, PatchClassifier):
        raise InputError(f"{job.patch_classifier}: not a model from the liver_patch_classifier recipe")
    return model


def _segmenter(job: Job) -> UNet:
    model = load(job.unet or "liver_unet")
    if not isinstance(model, UNet) or model.settings.view != "body":
        raise InputError(f"{job.unet}: not a model from the liver_unet recipe")
    return model


def _train_patches(job: Job, train: Sequence[LabelledSlice]) -> PatchClassifier:
    graded = [one for one in train if one.label]
    model = (
        load("liver_patch_classifier")
        if graded
        else PatchClassifier(name="liver_patch_classifier", width=_PATCH_WIDTH)
    )
    model, min_share = model.copy(min_share=_TRAINING_MIN_SHARE, frozen=[]), model.settings.min_share
    if graded:
        model.freeze_for_tuning()
    fit_resumably(
        model,
        crop_stream(_with_masks(job, graded or train), pairs=4, seed=job.seed),
        steps=job.steps or _PATCH_STEPS,
        peak_rate=1e-3 if graded else 3e-3,
        checkpoint=job.checkpoint("patches"),
    )
    return model.copy(min_share=min_share)


def _with_masks(job: Job, slices: Sequence[LabelledSlice]) -> list[LabelledSlice]:
    bare = [one for one in slices if one.mask is None]
    masks = _segmenter(job).predict([one.pixels for one in bare])["mask"] if bare else []
    found = [dataclasses.replace(one, mask=mask > 0) for one, mask in zip(bare, masks, strict=True)]
    return [one for one in slices if one.mask is not None] + found
