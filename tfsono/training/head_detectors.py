"""Recipes for the fetal head detectors: the shipped entries, and the published configurations.

Beside the boxes of `LABELS` they take:

- `--merge-boxes`: more boxes, on the same frames or on others;
- `--class-labels`: planes, experts' CSP flags, and frames of other organs;
- `--masks`: heads that sonographers measured, with `hc_mm`, from which the first trimester is learnt;
- `--unlabelled`: a folder of scans, which `transthalamic_frcnn` labels.

All take their skull finder from `head_unet`.
"""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

from tfsono import zoo
from tfsono.data.labels import box_classes, read_boxes, read_classes, read_masks
from tfsono.data.pipelines import detection_dataset
from tfsono.training import head_frames, imagenet
from tfsono.training.alternating import fit_alternating
from tfsono.training.folding import transfer
from tfsono.training.head_calibration import calibrate
from tfsono.training.head_stream import HeadStream
from tfsono.training.loop import fit_resumably
from tfsono.training.pruning import prune
from tfsono.training.recipes import Job
from tfsono.zoo.head import plane_network
from tfsono.zoo.head.checklist import HeadChecklist
from tfsono.zoo.head.detectors import FasterRCNN, FastRCNN, YOLOv2
from tfsono.zoo.head.skull_unet import SkullUNet

Model = TypeVar("Model", bound=HeadChecklist)

_FLAGSHIP, _REAL_TIME = "transthalamic_frcnn", "transthalamic_yolov2"
_CROP_SIZE = (144, 192)
_PRUNING_BATCHES = 40


@dataclasses.dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    peak_rate: float
    trunk_rate: float


class DetectorTraining:
    """A job's frames, at up to `max_side` pixels a side, and the training of a detector on them."""

    def __init__(self, job: Job, max_side: int = 640) -> None:
        self.job = job
        boxed, self.val = job.train_and_val(read_boxes)
        self.classes = list(box_classes(boxed))
        for path in job.merge_boxes:
            boxed = head_frames.merge_annotations(boxed, job.train_records(read_boxes, path))
        if job.unlabelled:
            boxed += head_frames.model_labelled(zoo.load(_FLAGSHIP), job.unlabelled)
        classified = job.train_records(read_classes, job.class_labels) if job.class_labels else []
        measured = job.train_records(read_masks, job.masks) if job.masks else []
        # A table without splits is all for training, but for the patients that the boxes keep apart.
        held_out = {frame.patient for frame in self.val} - {None}
        classified = [frame for frame in classified if frame.patient not in held_out]
        rows = read_classes(job.class_labels) if job.class_labels else []
        self.classified_val = [frame for frame in rows if frame.split == "val"]
        self.outliner: SkullUNet = zoo.load("head_unet")
        self.stream = HeadStream(head_frames.gather(boxed, classified, measured), self.outliner, max_side)

    def build(self, architecture: type[Model], anchor_count: int = 0, **settings: Any) -> Model:
        """A model for the labels' classes, with `head_unet`'s skull finding and fitted anchors."""
        model = architecture(classes=self.classes, **settings)
        if anchor_count:
            anchors = self.stream.anchors(model.view_size, model.detects_in_crop, anchor_count)
            model = architecture(classes=self.classes, anchors=anchors, **settings)
        transfer(self.outliner, model)
        return model

    def fit_stage(
        self, schedule: Schedule, model: HeadChecklist, alternating: bool = False, stage: str = "joint"
    ) -> None:
        batches = partial(
            self.stream.batches, model.classes, model.detects_in_crop, schedule.batch_size, self.job.seed
        )
        fit: Any = fit_alternating if alternating else fit_resumably
        fit(
            model,
            batches,
            steps=self.job.steps or schedule.steps,
            peak_rate=schedule.peak_rate,
            trunk_rate=schedule.trunk_rate,
            checkpoint=self.job.checkpoint if alternating else self.job.checkpoint(stage),
            validation=detection_dataset(self.val, model.classes, augment=False),
        )

    def pruned(self, model: Model) -> Model:
        """`model` on a VGG16 that keeps the filters which these frames need."""
        twin = type(model).from_config({**model.get_config(), "trunk": "vgg16_pruned"})
        transfer(model, twin, leave_out="trunk/")
        batches = self.stream.batches(model.classes, model.detects_in_crop, 8, self.job.seed, 0)
        canvases = batches.map(lambda inputs, _: model.normalize(model.network_input(inputs).canvas))
        count = min(self.job.steps or _PRUNING_BATCHES, _PRUNING_BATCHES)
        prune(model.trunk, twin.trunk, canvases.take(count))
        return twin

    def calibrate(self, model: Model) -> Model:
        return calibrate(model, self.val, self.classified_val)


def _from_imagenet(model: Model, frozen_blocks: int = 2) -> Model:
    imagenet.load_vgg16(model.trunk)
    return _frozen_up_to(model, frozen_blocks)


def _frozen_up_to(model: Model, frozen_blocks: int) -> Model:
    """VGG16's first blocks stay as they are: they hold edges and textures, and are most of a step's cost."""
    frozen = tuple(f"trunk_conv{block + 1}_" for block in range(frozen_blocks))
    for layer in model.trunk.layers:
        layer.trainable = not layer.name.startswith(frozen)
    return model


def _rebuilt(model: Model, parts: Sequence[tuple[str, HeadChecklist]] = (), **changes: Any) -> Model:
    """The same answers from other layers. Each of `parts` names a new part, and where its weights are."""
    twin = type(model).from_config({**model.get_config(), **changes, "precision": model.precision})
    transfer(model, twin)
    for name, source in parts:
        transfer(source, getattr(twin, name))
    if model.output_state():
        twin.trust_plane_head()
    return twin


def transthalamic_yolov2(job: Job) -> YOLOv2:
    training = DetectorTraining(job)
    model = training.build(
        YOLOv2,
        anchor_count=4,
        trunk=f"{plane_network.TRUNK}_normed",
        canvas_size=(192, 288),
        crop_size=(128, 176),
        overview_width=plane_network.OVERVIEW_WIDTH,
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
    training.fit_stage(Schedule(4000, 16, 2e-3, 0.7), model)
    return training.calibrate(_rebuilt(model, trunk=plane_network.TRUNK))


def transthalamic_frcnn(job: Job) -> FasterRCNN:
    """Its plane and flags are the mean of its own and of `transthalamic_yolov2`'s."""
    training = DetectorTraining(job)
    model = training.build(
        FasterRCNN,
        anchor_count=5,
        canvas_size=(224, 320),
        crop_size=_CROP_SIZE,
        outline=True,
        refine_rim=True,
        overview_width=128,
        neck_width=96,
        pooling=("max", "align"),
        cells=(5, 5),
        region_scale=1.5,
        head_widths=(256, 256),
        regions=32,
        sampled_regions=(20, 28),
        proposal_width=96,
        proposal_candidates=200,
        foreground_iou=0.6,
        candidates_per_class=16,
        vote=True,
        max_detections=30,
    )
    training.fit_stage(Schedule(2600, 8, 1e-3, 0.1), _from_imagenet(model, frozen_blocks=3))
    model = _frozen_up_to(training.pruned(model), frozen_blocks=3)
    training.fit_stage(Schedule(2400, 8, 5e-4, 0.15), model, stage="pruned")
    real_time = zoo.load(_REAL_TIME)
    additions = {"plane_network_size": real_time.settings.crop_size, "erase_markings": True}
    additions.update(regions=64, candidates_per_class=24)  # more than training needs
    return training.calibrate(_rebuilt(model, [("plane_network", real_time)], **additions))


def transthalamic_fast_rcnn(job: Job) -> FastRCNN:
    """The flagship without its proposal network. Only the box head moves, to learn looser proposals."""
    training = DetectorTraining(job)
    flagship = zoo.load(_FLAGSHIP, training.classes)
    shared: dict[str, Any] = {
        field.name: getattr(flagship.settings, field.name)
        for field in dataclasses.fields(FastRCNN.settings_type)
    }
    shared.update(regions=1200, region_iou=0.35, candidates_per_class=50)
    model = FastRCNN(**shared)
    transfer(flagship, model)
    model.freeze_for_tuning()
    model.plane_classifier.trainable = model.neck.trainable = False
    training.fit_stage(Schedule(200, 4, 4e-4, 0.0), model)
    return training.calibrate(model)


# The published configurations, each trained on its own. They find boxes in the whole frame, and need a GPU.

_PUBLISHED = Schedule(20_000, 2, 1e-4, 0.3)
_PUBLISHED_SIDE_PX = 960
_WITH_CHECKLIST: dict[str, Any] = {"crop_size": (160, 224), "view": "frame", "outline": True}


def faster_rcnn(job: Job, alternating: bool = False) -> FasterRCNN:
    training = DetectorTraining(job, _PUBLISHED_SIDE_PX)
    model = _from_imagenet(training.build(FasterRCNN, anchor_count=9, **_WITH_CHECKLIST))
    training.fit_stage(_PUBLISHED, model, alternating)
    return training.calibrate(model)


faster_rcnn_alternating = partial(faster_rcnn, alternating=True)


def fast_rcnn(job: Job) -> FastRCNN:
    training = DetectorTraining(job, _PUBLISHED_SIDE_PX)
    model = _from_imagenet(training.build(FastRCNN, **_WITH_CHECKLIST))
    training.fit_stage(_PUBLISHED, model)
    return training.calibrate(model)


def yolov2(job: Job) -> YOLOv2:
    """From random weights: timm has no Darknet-19."""
    training = DetectorTraining(job)
    model = training.build(YOLOv2, anchor_count=5, **_WITH_CHECKLIST)
    training.fit_stage(Schedule(20_000, 16, 1e-3, 1.0), model)
    return training.calibrate(model)
