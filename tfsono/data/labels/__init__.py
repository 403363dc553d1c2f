"""Label files, read into checked records. Nothing here imports TensorFlow."""

from tfsono.data.labels.boxes import read_boxes
from tfsono.data.labels.classes import box_classes, class_indices, frame_classes
from tfsono.data.labels.classified import read_classes
from tfsono.data.labels.coco_writer import write_coco
from tfsono.data.labels.mask_file import read_mask
from tfsono.data.labels.masks import read_masks
from tfsono.data.labels.planes import plane_index
from tfsono.data.labels.reading import ReadOptions
from tfsono.data.labels.records import ClassifiedFrame, LabelledFrame, MaskedFrame, Record
from tfsono.data.labels.splits import check_disjoint, select_split, split_by_patient

__all__ = [
    "ClassifiedFrame",
    "LabelledFrame",
    "MaskedFrame",
    "ReadOptions",
    "Record",
    "box_classes",
    "check_disjoint",
    "class_indices",
    "frame_classes",
    "plane_index",
    "read_boxes",
    "read_classes",
    "read_mask",
    "read_masks",
    "select_split",
    "split_by_patient",
    "write_coco",
]
