"""`tfsono evaluate` for U-Nets: Dice a volume for MR, Dice a frame for pictures, and head biometry."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfsono.data.labels import read_masks
from tfsono.data.labels.slices import LabelledSlice
from tfsono.data.labels.splits import select_if_split
from tfsono.data.readers import read_image
from tfsono.data.synthetic.motion import HELD_OUT_KIND
from tfsono.errors import InputError
from tfsono.evaluation import callipers, liver_trials
from tfsono.evaluation.head_measurements import measurement_figures
from tfsono.evaluation.overlap import dice_summary
from tfsono.zoo.segmentation.unet import UNet


def evaluate(model: UNet, labels: Path, split: str) -> dict[str, Any]:
    if model.settings.view == "body":
        if not (figures := liver_dice(model, liver_trials.read_split(labels, split))):
            raise InputError(f"{labels}: no {split} slice has a mask")
        return figures
    if callipers.has_callipers(callipers.header_of(Path(labels))):
        marked = select_if_split(callipers.read_callipers(Path(labels)), split)
        return callipers.diameter_figures(marked, model.predict(read_image(frame.image) for frame in marked))
    frames = select_if_split(read_masks(labels), split)
    found = model.predict(read_image(frame.image) for frame in frames)
    wanted = [frame.read_mask() for frame in frames]
    figures = {"dice a frame": dice_summary(found["mask"], wanted, range(len(frames)))}
    return figures | (measurement_figures(frames, found, wanted) if model.classes == ["head"] else {})


def liver_dice(model: UNet, slices: Sequence[LabelledSlice]) -> dict[str, Any]:
    """Dice for each volume as it is, and with non-diagnostic motion in every slice. Empty without masks."""
    slices = [one for one in slices if one.mask is not None]
    if not slices:
        return {}

    def summary(trial: Sequence[LabelledSlice]) -> dict[str, float]:
        found = model.predict([one.pixels for one in trial])["mask"]
        return dice_summary(found, [one.mask for one in trial], [one.image for one in trial])  # type: ignore[misc]

    corrupted = liver_trials.moved(slices, [HELD_OUT_KIND])
    return {"dice a volume": {"as scanned": summary(slices), "simulated motion": summary(corrupted)}}
