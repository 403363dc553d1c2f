"""Grading by a checklist: the skull is found first, and the detector sees a level crop of it."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfsono import boxes as box_ops
from tfsono import layers
from tfsono.anatomy import BRAIN_PLANES, FLAGS, REQUIRED_STRUCTURES, are_intracranial
from tfsono.errors import InputError
from tfsono.layers.head import measures
from tfsono.layers.head.skull import Skull
from tfsono.layers.image.sampling import grey_bytes
from tfsono.protocols import CRITERIA, MEASURES, Protocol
from tfsono.zoo.core.precision import precision_scope
from tfsono.zoo.detection.detector import Features, NetworkInput
from tfsono.zoo.head import rim, skull_finding
from tfsono.zoo.head.grading import GradingSettings, HeadGrading, summary_classifier
from tfsono.zoo.head.plane_network import CropClassifier
from tfsono.zoo.model import BackboneParts
from tfsono.zoo.segmentation.unet_network import unet_network

CROP_MARGIN = 1.12
VIEWS = ("auto", "head", "frame")
_UNCLEAR_CSP_SHARE = 0.4  # of its confidence is left to a cavum that an expert would not accept


@dataclasses.dataclass(frozen=True)
class ChecklistSettings(GradingSettings):
    """Without a `crop_size` there is no skull and no checklist.

    crop_size: the height and width of the level crop of the head.
    view: where boxes are sought. `"auto"` is `"head"` if every class lies within the skull, else `"frame"`.
    outline: refine the finder's ellipse with `head_unet`'s U-Net.
    refine_rim: refine that outline with its rim network.
    erase_markings: take callipers and lettering out of the crop.
    plane_network_size: the crop of a `CropClassifier`, if there is one.
    The others are the criteria's limits, on the columns of the output `measures`.
    """

    crop_size: Sequence[int] = ()
    view: str = "auto"
    outline: bool = False
    refine_rim: bool = False
    erase_markings: bool = False
    plane_network_size: Sequence[int] = ()
    min_brightness: float = 55.0
    min_sharpness: float = 0.2
    min_head_share: float = 0.5
    max_outside_share: float = 0.03
    max_tilt_degrees: float = 30.0
    max_midline_offset: float = 0.15


class Scene(NamedTuple):
    grey: tf.Tensor
    skull: Skull
    crop: tf.Tensor
    sighting: skull_finding.Sighting | None  # None where a training batch gave the skull


class HeadChecklist(HeadGrading):
    """With a `crop_size`, a detector also gives:

    - `skull` `(batch, 5)`, as `SkullUNet` does, and `midline` `(batch, 4)`, its ends' xy; 0 without a head;
    - `criteria` `(batch, 10)` over `criteria`: 1 if it holds, 0 if not, -1 if it cannot be judged;
    - `measures` `(batch, 6)` over `measures`, and `too_dark`, which tells the two faults of exposure apart;
    - `head` and `first_trimester`. Only a head that is past the first trimester can be `standard`.
    """

    criteria = CRITERIA
    measures = MEASURES
    input_keys = (*HeadGrading.input_keys, "skull")

    @property
    def finds_skull(self) -> bool:
        return bool(self.settings.crop_size)

    @property
    def detects_in_crop(self) -> bool:
        view = self.settings.view
        return self.finds_skull and (are_intracranial(self.classes) if view == "auto" else view == "head")

    @property
    def view_size(self) -> tuple[int, ...]:
        return tuple(self.settings.crop_size) if self.detects_in_crop else super().view_size

    def trunk_input_size(self) -> Sequence[int | None]:
        sees_two_sizes = self.finds_skull and not self.detects_in_crop
        return (None, None) if sees_two_sizes else super().trunk_input_size()

    def create_frame_heads(self) -> None:
        super().create_frame_heads()
        settings = self.settings
        if settings.view not in VIEWS:
            raise InputError(f"view {settings.view!r} is unknown; choose from {', '.join(VIEWS)}")
        if settings.refine_rim and not settings.outline:
            raise InputError("refine_rim needs outline")
        if not self.finds_skull:
            if settings.view == "head" or settings.outline or settings.plane_network_size:
                raise InputError("view='head', outline and plane_network_size need a crop_size")
            return
        if settings.close_up_size:
            raise InputError("a model with a crop_size takes plane_network_size, not close_up_size")
        self.flag_classifier = summary_classifier(len(FLAGS), self.overview.outputs[1].shape[1], "flags")
        self.skull_finder = skull_finding.SkullFinder()
        self.window = layers.SkullWindow(settings.crop_size, CROP_MARGIN, settings.erase_markings)
        if settings.outline:
            size = skull_finding.OUTLINE_SIZE
            self.outline_window = layers.SkullWindow(size, skull_finding.OUTLINE_MARGIN)
            with precision_scope(self.precision):
                self.outliner = unet_network(
                    size, skull_finding.OUTLINE_DEPTHS, skull_finding.OUTLINE_WIDTHS, 1
                )
                if settings.refine_rim:
                    self.rim = rim.rim_network()
        if settings.plane_network_size:
            window = layers.SkullWindow(settings.plane_network_size, CROP_MARGIN, settings.erase_markings)
            self.plane_network = CropClassifier(window, self.precision)
        self._freeze_skull_finding()

    def _skull_networks(self) -> list[keras.Model]:
        return [getattr(self, name) for name in ("skull_finder", "outliner", "rim") if hasattr(self, name)]

    def backbone_parts(self) -> BackboneParts:
        return super().backbone_parts()._replace(finders=self._skull_networks())

    def _freeze_skull_finding(self) -> None:
        """Boxes and planes give these no gradient, and weight decay must not wear them down."""
        for network in self._skull_networks():
            network.trainable = False

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "trainable":
            self._freeze_skull_finding()

    def under_plane_head(self) -> list[keras.Model]:
        second = [self.plane_network] if self.settings.plane_network_size else []
        return [*super().under_plane_head(), *second]

    def freeze_for_tuning(self) -> None:
        super().freeze_for_tuning()
        self._freeze_skull_finding()
        if self.finds_skull:
            self.flag_classifier.trainable = False

    def choose_canvas(self, inputs: Mapping[str, Any], training: bool) -> tuple[tf.Tensor, Any, Any]:
        if not self.finds_skull:
            return super().choose_canvas(inputs, training)
        grey = grey_bytes(inputs["images"])
        sighting = None if "skull" in inputs else self.skull_finder(grey)
        skull = self._refined(grey, sighting.skull) if sighting else Skull.from_rows(inputs["skull"])
        skull = tf.nest.map_structure(tf.stop_gradient, skull)
        cut = skull.jittered(0.03) if training else skull
        crop, placement = self.window(grey, cut)
        scene = Scene(grey, cut, crop, sighting)
        if not self.detects_in_crop:
            canvas, placement = self.fit_to_canvas(grey[..., None])
            return canvas, placement, scene
        return crop, placement._replace(box_angle=skull.angle), scene

    def _refined(self, grey: tf.Tensor, rough: Skull) -> Skull:
        if not self.settings.outline:
            return rough
        window, crop = self.outline_window(grey, rough)
        skull = skull_finding.outlined_skull(self.outliner(self.normalize(window))[0], crop)
        return rim.refined(self.rim, grey, skull)[0] if self.settings.refine_rim else skull

    def _frame_logits(self, scene: Scene, features: Features, training: bool) -> list[tf.Tensor]:
        """Of `PLANES` and of `FLAGS`."""
        of_head = features if self.detects_in_crop else self.features(scene.crop, training)
        summary = tf.cast(of_head.summary, tf.float32)
        logits = [self.plane_classifier(summary), self.flag_classifier(summary)]
        if not self.settings.plane_network_size:
            return logits
        second = self.plane_network(scene.grey, scene.skull)
        return [(own + other) / 2 for own, other in zip(logits, second, strict=True)]

    def graded(
        self, seen: NetworkInput, features: Features, boxes: tf.Tensor, scores: tf.Tensor, protocol: Protocol
    ) -> dict[str, tf.Tensor]:
        if not (self.finds_skull and self.output_state()):
            return super().graded(seen, features, boxes, scores, protocol)
        scene = seen.scene
        plane_logits, flag_logits = self._frame_logits(scene, features, training=False)
        head, first_trimester, clear_csp = tf.unstack(tf.sigmoid(flag_logits), axis=1)
        is_head, is_early = head >= 0.5, (head >= 0.5) & (first_trimester >= 0.5)
        # The boxes were learnt wherever a cavum can be made out. Only one that experts accept counts.
        is_csp = tf.constant([[float(name == "CSP")] for name in self.classes])
        scores *= 1 - is_csp * (1 - _UNCLEAR_CSP_SHARE) * (1 - clear_csp[:, None, None])
        if self.detects_in_crop:
            scores *= tf.cast(is_head, tf.float32)[:, None, None]
        best = tf.reduce_max(scores, axis=2)
        probabilities = self.plane_probabilities(plane_logits)
        outputs = self.ranked(seen, boxes, scores) | {
            "plane_probabilities": probabilities,
            "skull": tf.where(is_head[:, None], scene.skull.rows(), 0.0),
            "head": is_head,
            "first_trimester": is_early,
        }
        if not self.verdict.has_structures:
            return outputs
        surest = tf.gather(boxes, tf.argmax(scores, axis=2, output_type=tf.int32), batch_dims=2)
        landmarks = box_ops.centers(seen.placement.to_frame(self.verdict.of(surest, REQUIRED_STRUCTURES)))
        found = self.verdict.of(tf.cast(best >= self.verdict.thresholds, tf.float32), REQUIRED_STRUCTURES)
        midline, measured = _measured(scene, landmarks, found)
        holds = self._within_limits(measured)
        has_landmark = tf.reduce_max(found, axis=1) > 0
        holds["symmetry"] &= has_landmark
        clarity = self.clarity(scene.crop) * head
        outputs |= self.verdict(best, probabilities, clarity, protocol=protocol, checklist=holds)
        holds |= self.verdict.anatomy_criteria(best, probabilities, protocol)
        states = [tf.cast(holds[name], tf.int32) for name in CRITERIA]
        states[CRITERIA.index("symmetry")] -= tf.cast(~has_landmark, tf.int32)
        return outputs | {
            "standard": outputs["standard"] & is_head & ~is_early,
            "criteria": tf.where(is_head[:, None], tf.stack(states, axis=1), -1),
            "measures": tf.where(is_head[:, None], tf.stack([measured[name] for name in MEASURES], 1), 0.0),
            "too_dark": measured["brightness"] < self.settings.min_brightness,
            "midline": tf.where(is_head[:, None], midline, 0.0),
        }

    def _within_limits(self, measured: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        limits = self.settings
        is_bright = measured["brightness"] >= limits.min_brightness
        return {
            "exposure": is_bright & (measured["sharpness"] >= limits.min_sharpness),
            "magnification": measured["head_share"] > limits.min_head_share,
            "whole_skull": measured["outside_share"] <= limits.max_outside_share,
            "level": measured["tilt_degrees"] <= limits.max_tilt_degrees,
            "symmetry": measured["midline_offset"] <= limits.max_midline_offset,
        }

    def frame_losses(
        self, seen: NetworkInput, features: Features, targets: dict[str, tf.Tensor], training: bool
    ) -> dict[str, tf.Tensor]:
        if not self.finds_skull:
            return super().frame_losses(seen, features, targets, training)
        plane_logits, flag_logits = self._frame_logits(seen.scene, features, training)
        flags = targets["flags"] if "flags" in targets else self._implied_flags(targets)
        errors = tf.nn.sigmoid_cross_entropy_with_logits(
            0.02 + 0.96 * tf.cast(flags > 0, tf.float32), flag_logits
        )
        flag_loss = tf.reduce_sum(tf.where(flags >= 0, errors, 0.0), axis=1)
        return {"plane": self.plane_loss(plane_logits, targets, training) + flag_loss}

    def _implied_flags(self, targets: dict[str, tf.Tensor]) -> tf.Tensor:
        """`FLAGS` as far as planes and boxes tell them, -1 elsewhere, so that they follow a moving trunk."""
        labels = targets["labels"]
        plane = targets.get("plane", tf.fill(tf.shape(labels)[:1], -1))
        is_brain = (plane >= 0) & (plane < len(BRAIN_PLANES))
        csp = tf.fill(tf.shape(plane), -1)
        if "CSP" in self.classes:
            has_box = tf.reduce_any(labels == self.classes.index("CSP"), axis=1)
            csp = tf.where(is_brain, tf.cast(has_box, tf.int32), csp)
        head = tf.where(plane >= 0, tf.cast(is_brain, tf.int32), -1)
        return tf.stack([head, tf.where(is_brain, 0, -1), csp], axis=1)


def _measured(scene: Scene, landmarks: tf.Tensor, found: tf.Tensor) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
    """The midline's ends, and each of `MEASURES`."""
    skull, sighting = scene.skull, scene.sighting
    assert sighting is not None
    head_share, outside_share = measures.place_in_scan(skull, sighting.thumbnail, sighting.placement)
    angle = measures.midline_angle(skull, landmarks, found)
    ends = skull._replace(angle=angle).points(tf.constant([[[-1.0, 0.0], [1.0, 0.0]]]))
    return tf.reshape(ends, [-1, 4]), {
        "brightness": measures.brightness(scene.crop),
        "sharpness": measures.sharpness(scene.crop),
        "head_share": head_share,
        "outside_share": outside_share,
        "tilt_degrees": tf.abs(angle) * (180 / math.pi),
        "midline_offset": measures.midline_offset(skull, angle, landmarks, found),
    }
