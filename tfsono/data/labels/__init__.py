"""Label files, read into records. Nothing here imports TensorFlow."""

from tfsono.data.labels.boxes import read_boxes
from tfsono.data.labels.classes import box_classes, class_indices
from tfsono.data.labels.planes import plane_index
from tfsono.data.labels.records import ClassifiedFrame, LabelledFrame, MaskedFrame, Record

__all__ = [
    "ClassifiedFrame",
    "LabelledFrame",
    "MaskedFrame",
    "Record",
    "box_classes",
    "class_indices",
    "plane_index",
    "read_boxes",
]
