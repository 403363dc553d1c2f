"""The detectors' architectures, and the recipes for their published configurations."""

from tfsono.zoo.core.table import Architecture, Recipe

_EVALUATION = "tfsono.evaluation.detection"
_OPTIONS = ("val", "steps", "merge_boxes", "unlabelled")

ARCHITECTURES = {
    "fast_rcnn": Architecture("tfsono.zoo.detection.fast_rcnn:FastRCNN", _EVALUATION),
    "yolov2": Architecture("tfsono.zoo.detection.yolov2:YOLOv2", _EVALUATION),
    "faster_rcnn": Architecture("tfsono.zoo.detection.faster_rcnn:FasterRCNN", _EVALUATION),
}
RECIPES = {
    "faster_rcnn": Recipe("tfsono.training.head_detectors:faster_rcnn", _OPTIONS),
    "faster_rcnn_alternating": Recipe("tfsono.training.head_detectors:faster_rcnn_alternating", _OPTIONS),
    "fast_rcnn": Recipe("tfsono.training.head_detectors:fast_rcnn", _OPTIONS),
    "yolov2": Recipe("tfsono.training.head_detectors:yolov2", _OPTIONS),
}
