"""`load`, `build` and `backbone`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfsono.files import PathLike, sha256
from tfsono.registry import architecture_class
from tfsono.zoo import cards
from tfsono.zoo.backbones.backbone import Backbone
from tfsono.zoo.core.saved import load_saved
from tfsono.zoo.model import ZooModel
from tfsono.zoo.shipped import read_weights

_SHORT_HASH = 8


def build(architecture: str, classes: Sequence[str] | None = None, **settings: Any) -> ZooModel:
    """An untrained, compiled model. The defaults are the published configuration.

    >>> model = build("faster_rcnn", classes=["CSP", "LV"], canvas_size=(224, 320), head_widths=(256, 256))
    """
    if classes is not None:
        settings["classes"] = classes
    model = architecture_class(architecture)(**settings)
    model.compile_for_tuning()
    return model


def load(
    name: PathLike,
    classes: Sequence[str] | None = None,
    *,
    train_trunk: bool | None = None,
    precision: str | None = None,
    **settings: Any,
) -> ZooModel:
    """A trained, compiled model: an entry of `list()`, or a `.keras` file. It never downloads or runs code.

    A file keeps its optimizer and that optimizer's state, unless the classes or the frozen layers change.

    Args:
        classes: other classes to tune for. The trunk and the weights of known classes are kept.
        train_trunk: whether `fit` moves the trunk. By default an entry's is frozen, which suits a few
            hundred frames, and a file's is as it was saved.
        precision: `"float32"` or `"mixed_bfloat16"`; by default the faster on this machine.
        **settings: settings that leave the weights' shapes alone, such as `priors=False`.
    """
    name = os.fspath(name)
    if name not in cards.list() and (name.lower().endswith(".keras") or Path(name).is_file()):
        model = load_saved(Path(name))
        model.mark_source(Path(name).stem, sha256(name)[:_SHORT_HASH])
    else:
        model = _load_entry(name, precision)
    if classes is not None:
        settings["classes"] = classes if isinstance(classes, str) else list(classes)
    saved, saved_frozen = model, model.get_config()["frozen"]
    if settings or precision not in (None, model.precision):
        model = model.copy(precision, **settings)
    if train_trunk is not None:
        model.trainable = True
        if not train_trunk:
            model.freeze_for_tuning()
    if not saved.compiled or model.classes != saved.classes or model.get_config()["frozen"] != saved_frozen:
        model.compile_for_tuning()
    elif model is not saved:
        model.compile_like(saved)
    return model


def backbone(name: PathLike, *, all_stages: bool = False, precision: str | None = None) -> Backbone:
    """The trunk of an entry or a `.keras` file with its preprocessing: from raw frames to feature maps.

    >>> probe = keras.Sequential([backbone("fetal_planes_cnn"), GlobalAveragePooling2D(), Dense(2)])
    """
    return Backbone(load(name, precision=precision), all_stages)


def _load_entry(name: str, precision: str | None) -> ZooModel:
    card = cards.card(name)
    values = read_weights(name)
    model = architecture_class(card["architecture"]).from_config({**card["settings"], "precision": precision})
    for key, weight in model.named_weights().items():
        weight.assign(values[key].astype(weight.dtype))
    model.freeze_for_tuning()
    model.mark_source(name, card["sha256"][:_SHORT_HASH])
    return model
