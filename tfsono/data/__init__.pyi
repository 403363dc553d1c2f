from . import labels as labels
from .augment import Augmentation as Augmentation
from .labels import LabelledFrame as LabelledFrame
from .labels import read_boxes as read_boxes
from .pipelines import detection_dataset as detection_dataset
