"""The architectures and recipes of the fetal head entries."""

from tfsono.zoo.core.table import Architecture, Recipe

_DETECTOR_OPTIONS = ("val", "steps", "merge_boxes", "unlabelled")

ARCHITECTURES: dict[str, Architecture] = {}
RECIPES = {
    "transthalamic_frcnn": Recipe("tfsono.training.head_detectors:transthalamic_frcnn", _DETECTOR_OPTIONS),
    "transthalamic_fast_rcnn": Recipe(
        "tfsono.training.head_detectors:transthalamic_fast_rcnn", _DETECTOR_OPTIONS
    ),
    "transthalamic_yolov2": Recipe("tfsono.training.head_detectors:transthalamic_yolov2", _DETECTOR_OPTIONS),
    "head_unet": Recipe("tfsono.training.head_outline:head_unet", ("val", "steps", "class_labels")),
}
