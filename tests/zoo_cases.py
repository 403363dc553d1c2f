"""Small settings and a tiny labelled batch for each architecture. They keep the contract tests quick."""

import dataclasses
from collections.abc import Callable
from functools import cache

import numpy as np

import tfsono
from tfsono.data.phantoms import head_phantom
from tfsono.data.synthetic.abdomen import abdomen_phantom
from tfsono.data.thigh_phantoms import thigh_scan
from tfsono.registry import architecture_class


@cache
def _head(seed):
    return head_phantom(seed, size=(220, 320))


def head_frames():
    """uint8 (4, height, width, 1)."""
    return np.stack([_head(seed).image for seed in range(4)])[..., None]


def box_targets(model):
    """The last frame has no boxes, and each frame is of another plane."""
    labels = np.tile(np.arange(5) % len(model.classes), (4, 1)).astype("int32")
    labels[-1] = -1
    return {
        "boxes": np.stack([_head(seed).boxes for seed in range(4)]),
        "labels": labels,
        "plane": np.arange(4),
    }


def head_masks(model):
    return np.stack([_head(seed).head_mask for seed in range(4)]).astype("uint8")


@cache
def liver_frames():
    slices = np.stack([abdomen_phantom(seed, size=192).image for seed in range(4)])
    return np.minimum(slices / 5, 255).astype("uint8")[..., None]


def slice_grades(model):
    return np.arange(4) % 2


def class_targets(model):
    return np.arange(4) % len(model.classes)


def thigh_frames():
    return np.stack([thigh_scan(seed, True).image for seed in range(3)])[..., None]


def thigh_targets(model):
    return {
        "boxes": np.stack([thigh_scan(seed, True).boxes for seed in range(3)]),
        "labels": np.zeros((3, 1), "int32"),
    }


@dataclasses.dataclass(frozen=True)
class Case:
    settings: dict  # for `zoo.build`
    targets: Callable  # from the model, to go with `frames()` in one batch of `fit`
    frames: Callable = head_frames
    new_classes: Callable = lambda classes: [classes[-1], "new"]
    more_inputs: Callable = lambda model, images: {}  # that an export needs beside `images`


_DETECTOR = {"trunk": "vgg_tiny", "canvas_size": (64, 96), "overview_width": 16, "max_detections": 20}
_REGIONS = {**_DETECTOR, "head_widths": (32, 32), "regions": 24, "cells": (3, 3), "sampled_regions": (8, 16)}
_ANCHORS = ((9, 5), (14, 14))
_UNET = {"canvas_size": (64, 64), "depths": (1, 1, 1), "widths": (8, 8, 8)}

_PLANES = {"classes": ("a", "b"), "region_size": (64, 64)}
_PIPELINE = {"cell_size": 16, "descriptor_bin_size": 8, "words": 16, "components": 8, "max_support": 32}

CASES = {
    "heart_planes": Case({**_PLANES, **_PIPELINE}, class_targets),
    "resnet18": Case({**_PLANES, "depths": (1, 1)}, class_targets),
    "sononet32": Case({**_PLANES, "width": 4}, class_targets),
    "genital_region": Case(
        {"max_support": 64, "tune_classifiers": False},
        thigh_targets,
        thigh_frames,
        new_classes=lambda classes: ["region"],
    ),
    "skull_unet": Case(_UNET, head_masks),
    "unet": Case(_UNET, head_masks),
    "patch_classifier": Case({"width": 4}, slice_grades, liver_frames),
    "liver_quality": Case(
        {**_UNET, "patch_width": 4, "min_share": 0.0, "ghost_weight": 1.0, "checks_view": True},
        slice_grades,
        liver_frames,
    ),
    "faster_rcnn": Case({**_REGIONS, "anchors": _ANCHORS, "proposal_width": 16}, box_targets),
    "fast_rcnn": Case(
        _REGIONS, box_targets, more_inputs=lambda model, images: {"proposals": model.propose(images)}
    ),
    "yolov2": Case({**_DETECTOR, "anchors": _ANCHORS, "head_width": 16, "passthrough_width": 4}, box_targets),
}


_TARGETS_BY_TASK = {"classification": class_targets, "detection": box_targets, "segmentation": head_masks}


def case_of(name):
    """By an architecture's or an entry's name. An architecture with no case runs at its default size."""
    architecture = tfsono.zoo.card(name)["architecture"] if name in tfsono.zoo.list() else name
    return CASES.get(architecture) or Case({}, _TARGETS_BY_TASK[architecture_class(architecture).task])
