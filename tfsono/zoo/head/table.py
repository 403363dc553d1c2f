"""The fetal head's architectures, and the recipes for its entries and for the published configurations."""

from tfsono.zoo.core.table import Architecture, Recipe

_EVALUATION = "tfsono.evaluation.detection"
_DETECTOR_OPTIONS = ("val", "steps", "merge_boxes", "class_labels", "masks", "unlabelled")
_DETECTOR_RECIPES = (
    *("transthalamic_frcnn", "transthalamic_fast_rcnn", "transthalamic_yolov2"),
    *("faster_rcnn", "faster_rcnn_alternating", "fast_rcnn", "yolov2"),
)

ARCHITECTURES = {
    "faster_rcnn": Architecture("tfsono.zoo.head.detectors:FasterRCNN", _EVALUATION),
    "fast_rcnn": Architecture("tfsono.zoo.head.detectors:FastRCNN", _EVALUATION),
    "yolov2": Architecture("tfsono.zoo.head.detectors:YOLOv2", _EVALUATION),
    "skull_unet": Architecture("tfsono.zoo.head.skull_unet:SkullUNet", "tfsono.evaluation.segmentation"),
}
RECIPES = {
    **{
        name: Recipe(f"tfsono.training.head_detectors:{name}", _DETECTOR_OPTIONS)
        for name in _DETECTOR_RECIPES
    },
    "head_unet": Recipe("tfsono.training.head_outline:head_unet", ("val", "steps", "class_labels")),
}
