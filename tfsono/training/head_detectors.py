"""Recipes for the fetal head detectors: the shipped entries, and the published configurations.

`--merge-boxes` adds a second set of boxes on the same frames. `--unlabelled` adds a folder of scans, which
`transthalamic_frcnn` labels.
"""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tfsono import zoo
from tfsono.data.labels import box_classes, plane_index, read_boxes
from tfsono.data.pipelines import detection_dataset
from tfsono.evaluation.detection import best_confidence, fit_thresholds, predict_frames
from tfsono.evaluation.thresholds import fit_standard_plane_odds
from tfsono.training import head_frames, imagenet
from tfsono.training.alternating import alternate
from tfsono.training.folding import transfer
from tfsono.training.head_close_up import with_close_up
from tfsono.training.loop import fit_resumably
from tfsono.training.recipes import Job
from tfsono.zoo.detection.detector import Detector
from tfsono.zoo.detection.fast_rcnn import FastRCNN
from tfsono.zoo.detection.faster_rcnn import FasterRCNN, FasterRCNNSettings
from tfsono.zoo.detection.yolov2 import YOLOv2, YOLOv2Settings

_FLAGSHIP = "transthalamic_frcnn"
_CANVAS = (224, 320)


@dataclasses.dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    peak_rate: float
    trunk_rate: float


class DetectorTraining:
    """A job's frames, and the training of a detector on them."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.train, self.val = job.train_and_val(read_boxes)
        self.classes = list(box_classes(self.train))
        for path in job.merge_boxes:
            self.train = head_frames.merge_annotations(self.train, read_boxes(path))
        if job.unlabelled:
            self.train += head_frames.model_labelled(zoo.load(_FLAGSHIP), job.unlabelled)

    def anchors(self, canvas_size: Any, count: int) -> list[list[float]]:
        return head_frames.fit_anchors(self.train, canvas_size, count)

    def fit_stage(
        self,
        schedule: Schedule,
        model: Detector,
        prepare: Callable[[tf.data.Dataset], tf.data.Dataset] = lambda dataset: dataset,
        stage: str = "joint",
    ) -> None:
        stream = partial(
            head_frames.training_stream, self.train, model.classes, schedule.batch_size, self.job.seed
        )
        fit_resumably(
            model,
            lambda step: prepare(stream(step)),
            steps=self.job.steps or schedule.steps,
            peak_rate=schedule.peak_rate,
            trunk_rate=schedule.trunk_rate,
            checkpoint=self.job.checkpoint(stage),
            validation=detection_dataset(self.val, model.classes, augment=False),
        )

    def fit(self, model: Detector, schedule: Schedule, alternating: bool = False) -> Detector:
        if alternating:
            alternate(model, partial(self.fit_stage, schedule))
        else:
            self.fit_stage(schedule, model)
        return self.calibrate(model)

    def calibrate(self, model: Detector) -> Detector:
        """Choose the thresholds, and then the standard plane's odds, on the validation frames."""
        model = model.copy(standard_odds=1.0)
        outputs = predict_frames(model, self.val)
        fit_thresholds(model, self.val, outputs)
        if "plane_probabilities" not in outputs:
            return model
        planes = np.array([plane_index(frame.plane) for frame in self.val])
        complete = model.verdict.completeness(best_confidence(model, outputs)).numpy() == 1
        odds = fit_standard_plane_odds(outputs["plane_probabilities"][complete], planes[complete])
        return model.copy(standard_odds=odds)


def _from_imagenet(model: Detector, frozen_blocks: int = 2) -> Detector:
    """VGG16's first blocks stay as they are: they hold edges and textures, and are most of a step's cost."""
    imagenet.load_vgg16(model.trunk)
    frozen = tuple(f"trunk_conv{block + 1}_" for block in range(frozen_blocks))
    for layer in model.trunk.layers:
        layer.trainable = not layer.name.startswith(frozen)
    return model


def transthalamic_frcnn(job: Job) -> Detector:
    run = DetectorTraining(job)
    model = FasterRCNN(
        classes=run.classes,
        canvas_size=_CANVAS,
        anchors=run.anchors(_CANVAS, 5),
        neck_width=128,
        pooling=("max", "align"),
        region_scale=1.5,
        head_widths=(256, 256),
        regions=48,
        sampled_regions=(24, 40),
        proposal_width=128,
        proposal_candidates=300,
        foreground_iou=0.6,
        vote=True,
        max_detections=30,
    )
    run.fit_stage(Schedule(2700, 6, 1e-3, 0.1), _from_imagenet(model, frozen_blocks=3))
    return run.calibrate(with_close_up(model, run.train, job))


def transthalamic_fast_rcnn(job: Job) -> Detector:
    """The flagship without its proposal network. Only the box head moves, to learn looser proposals."""
    run = DetectorTraining(job)
    flagship = zoo.load(_FLAGSHIP, run.classes)
    shared: dict[str, Any] = {
        field.name: getattr(flagship.settings, field.name)
        for field in dataclasses.fields(FastRCNN.settings_type)
    }
    shared.update(regions=1200, region_iou=0.35)
    model = FastRCNN(**shared)
    transfer(flagship, model)
    for part in (*model.under_plane_head(), model.plane_classifier, model.neck):
        part.trainable = False
    return run.fit(model, Schedule(200, 4, 4e-4, 0.0))


def transthalamic_yolov2(job: Job) -> Detector:
    run, canvas_size = DetectorTraining(job), (192, 288)
    model = YOLOv2(
        classes=run.classes,
        trunk="resnet18_short_normed",
        canvas_size=canvas_size,
        anchors=run.anchors(canvas_size, 4),
        overview_width=128,
        head_width=160,
        head_depth=0,
        passthrough_width=32,
        use_overview=True,
        training_scales=(1,),
        ignore_iou=0.5,
        extra_anchor_iou=0.6,
        cross_entropy=True,
        candidates_per_class=16,
        vote=True,
        max_detections=30,
    )
    imagenet.load_resnet18(model.trunk, freeze_stem=True)
    run.fit_stage(Schedule(4800, 8, 2e-3, 0.7), model)
    light = YOLOv2.from_config({**model.get_config(), "trunk": "resnet18_short"})
    transfer(model, light)
    return run.calibrate(light)


# The published configurations, each trained on its own. They need a GPU.

_PUBLISHED = Schedule(20_000, 2, 1e-4, 0.3)


def faster_rcnn(job: Job, alternating: bool = False) -> Detector:
    run = DetectorTraining(job)
    model = FasterRCNN(classes=run.classes, anchors=run.anchors(FasterRCNNSettings.canvas_size, 9))
    return run.fit(_from_imagenet(model), _PUBLISHED, alternating)


faster_rcnn_alternating = partial(faster_rcnn, alternating=True)


def fast_rcnn(job: Job) -> Detector:
    run = DetectorTraining(job)
    return run.fit(_from_imagenet(FastRCNN(classes=run.classes)), _PUBLISHED)


def yolov2(job: Job) -> Detector:
    """From random weights: timm has no Darknet-19."""
    run = DetectorTraining(job)
    model = YOLOv2(classes=run.classes, anchors=run.anchors(YOLOv2Settings.canvas_size, 5))
    return run.fit(model, Schedule(20_000, 16, 1e-3, 1.0))
