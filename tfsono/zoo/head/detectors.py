"""The three detectors, with fetal head grading. `HeadGrading` and `HeadChecklist` list the outputs."""

import dataclasses
from typing import ClassVar

from tfsono.layers.base import register
from tfsono.zoo.detection.fast_rcnn import FastRCNNDetector, FastRCNNSettings
from tfsono.zoo.detection.faster_rcnn import FasterRCNNDetector, FasterRCNNSettings
from tfsono.zoo.detection.yolov2 import YOLOv2Detector, YOLOv2Settings
from tfsono.zoo.head.checklist import ChecklistSettings, HeadChecklist

_THRESHOLDS = {"verdict": (0, 1)}


@dataclasses.dataclass(frozen=True)
class HeadFasterRCNNSettings(ChecklistSettings, FasterRCNNSettings):
    pass


@dataclasses.dataclass(frozen=True)
class HeadFastRCNNSettings(ChecklistSettings, FastRCNNSettings):
    pass


@dataclasses.dataclass(frozen=True)
class HeadYOLOv2Settings(ChecklistSettings, YOLOv2Settings):
    pass


@register
class FasterRCNN(HeadChecklist, FasterRCNNDetector):
    """Faster R-CNN, which grades fetal heads."""

    settings_type = HeadFasterRCNNSettings
    loss_names = ("plane", *FasterRCNNDetector.loss_names)
    class_layers: ClassVar = FasterRCNNDetector.class_layers | _THRESHOLDS


@register
class YOLOv2(HeadChecklist, YOLOv2Detector):
    """YOLOv2, which grades fetal heads."""

    settings_type = HeadYOLOv2Settings
    loss_names = ("plane", *YOLOv2Detector.loss_names)
    class_layers: ClassVar = YOLOv2Detector.class_layers | _THRESHOLDS


@register
class FastRCNN(HeadChecklist, FastRCNNDetector):
    """Fast R-CNN, which grades fetal heads."""

    settings_type = HeadFastRCNNSettings
    loss_names = ("plane", *FastRCNNDetector.loss_names)
    class_layers: ClassVar = FastRCNNDetector.class_layers | _THRESHOLDS
