"""What the classifiers of ultrasound planes share: the region of interest, and the answer `other`."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfsono.errors import InputError
from tfsono.layers import DecoyLikeness, Novelty, SectorCrop
from tfsono.layers.image.canvas import luminance
from tfsono.layers.planes.novelty import DecoyKind
from tfsono.layers.planes.sector_crop import frame_ends
from tfsono.zoo.core.classifier import Classifier
from tfsono.zoo.core.frames import batches
from tfsono.zoo.model import Settings

HEART_PLANES = ("3VC", "3VT", "A4C", "RVOT", "LVOT")
_JITTER = 0.08  # of a box's side, for each of its edges


@dataclasses.dataclass(frozen=True)
class PlaneSettings(Settings):
    """Attributes:
    region_size: the `(height, width)` that the region of interest is resized to.
    find_sector: off, each frame is its own region of interest.
    reach: see `SectorCrop`.
    decoy_kinds: see `DecoyLikeness`.
    erase_markings: take callipers and lettering out of the region.
    """

    classes: Sequence[str] = HEART_PLANES
    region_size: Sequence[int] = (256, 256)
    find_sector: bool = True
    reach: float = 1.7
    decoy_kinds: int = 1
    erase_markings: bool = False


class NoveltyFeatures(NamedTuple):
    """What an unfamiliar frame is told by: `(batch, length)` for `Novelty`, and for `DecoyLikeness`."""

    texture: Any
    layout: Any


class PlaneClassifier(Classifier):
    """Call: frames give `probabilities` `(batch, classes)`, `novelty` and `label`, both `(batch,)`.

    `label` indexes `classes`, and is -1, which reads `other`, where `novelty` is above 1: the frame is
    unlike the training frames. `novelty` is 0 until `fit_novelty`, and again after `fit`.
    """

    def create_layers(self) -> None:
        self.crop = SectorCrop(self.settings.region_size, self.settings.reach)
        self.novelty = Novelty(name="novelty")
        self.decoy_likeness = DecoyLikeness(self.settings.decoy_kinds, name="decoy_likeness")
        lengths = self.create_classifier()
        self.novelty.build((None, lengths.texture))
        self.decoy_likeness.build((None, lengths.layout))

    def create_classifier(self) -> NoveltyFeatures:
        """Make the layers after the crop, and return the lengths of a frame's novelty features."""
        raise NotImplementedError

    def classify(self, regions: tf.Tensor, training: bool) -> tuple[tf.Tensor, NoveltyFeatures]:
        """Probabilities and novelty features."""
        raise NotImplementedError

    def regions(self, images: tf.Tensor, jitter: tf.Tensor | None = None, whole: bool = False) -> tf.Tensor:
        """The regions of interest. `jitter`, `(batch, 4)` in -1..1, moves their edges for training."""
        grey = luminance(images)
        if self.settings.find_sector and not whole:
            boxes = self.find_regions(grey)
        else:
            boxes = tf.tile([[0.0, 0, 1, 1]], [tf.shape(grey)[0], 1]) * frame_ends(grey)
        if jitter is not None:
            boxes += _JITTER * jitter * tf.tile(boxes[:, 2:] - boxes[:, :2], [1, 2])
        # LiteRT's converter folds a novelty of 0 into a constant, which needs a known batch size.
        return tf.reshape(
            self.cut_regions(grey, boxes), [images.shape[0] or -1, *self.settings.region_size, 1]
        )

    def find_regions(self, grey: tf.Tensor) -> tf.Tensor:
        return self.crop.find(grey)

    def cut_regions(self, grey: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
        return self.crop.blank_corners(self.crop.cut(grey, boxes, self.settings.erase_markings))

    def probabilities(self, images: tf.Tensor, training: bool) -> tf.Tensor:
        jitter = tf.random.uniform([tf.shape(images)[0], 4], -1, 1) if training else None
        return self.classify(self.regions(images, jitter), training)[0]

    def call(
        self, images: tf.Tensor, training: bool = False, whole: bool = False, features: bool = False
    ) -> dict[str, tf.Tensor]:
        probabilities, described = self.classify(self.regions(images, whole=whole), training)
        novelty = tf.maximum(self.novelty(described.texture), self.decoy_likeness(described.layout))
        label = tf.where(novelty > 1, -1, tf.argmax(probabilities, axis=1, output_type=tf.int32))
        outputs = {"probabilities": probabilities, "label": label, "novelty": novelty}
        return outputs | (described._asdict() if features else {})

    def predict(self, x: Any, *args: Any, boxes: Any = None, **options: Any) -> dict[str, Any]:
        """`boxes`, one xyxy row a frame, are the caller's own regions of interest."""
        if boxes is not None:
            x, options = _inside(x, np.atleast_2d(boxes)), {**options, "whole": True}
        return super().predict(x, *args, **options)

    def fit_novelty(
        self,
        frames: Any,
        held_out: Any,
        decoys: Any = None,
        false_share: float = 0.01,
        kinds: Sequence[DecoyKind] = (),
    ) -> None:
        """Learn to answer `other`. Frames come in any form that `predict` takes.

        Args:
            frames: the training frames.
            held_out: frames of the same classes and other patients; a few hundred set a steady limit.
            decoys: examples of what to turn away, such as `tfsono.data.decoy` makes.
            false_share: about this share of `held_out` will be called `other`.
            kinds: further decoys that are told apart separately, each with a further false share.
        """
        own, others = (self.predict(x, features=True) for x in (frames, held_out))
        if decoys is not None:
            false_share /= 2
            kinds = [DecoyKind(decoys, false_share), *kinds]
        if kinds:
            unwanted = [
                kind._replace(decoys=self.predict(kind.decoys, features=True)["layout"]) for kind in kinds
            ]
            self.decoy_likeness.adapt_kinds(own["layout"], unwanted, others["layout"])
        else:
            self.decoy_likeness.forget()
        self.novelty.adapt(own["texture"], others["texture"], false_share)

    def forget_novelty(self) -> None:
        """Never answer `other`."""
        self.novelty.forget()
        self.decoy_likeness.forget()

    def copy(self, precision: str | None = None, **changes: Any) -> Any:
        twin = super().copy(precision, **changes)
        if not set(twin.classes) <= set(self.classes):
            twin.forget_novelty()  # a new class is unlike the old frames, and no less wanted
        return twin


def _inside(images: Any, boxes: np.ndarray) -> Iterator[np.ndarray]:
    count = 0
    for count, (frame,) in enumerate(batches(images, 1, "uint8"), start=1):
        if count > len(boxes) or boxes.shape[1:] != (4,) or not np.isfinite(boxes).all():
            break
        left, top, right, bottom = np.rint(boxes[count - 1]).astype(int).clip(0)
        region = frame[top:bottom, left:right]
        if not region.size:
            raise InputError(f"frame {count - 1}: the box {boxes[count - 1].tolist()} holds none of it")
        yield region
    else:
        if count == len(boxes):
            return
    raise InputError("boxes must have one finite (x0, y0, x1, y1) row a frame")
