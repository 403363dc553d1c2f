"""Liver MRI quality in one model: a U-Net finds the liver, and its patches vote."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import tensorflow as tf

from tfsono.anatomy import SLICE_LABELS, SLICE_VERDICTS
from tfsono.errors import InputError
from tfsono.layers.base import register
from tfsono.layers.head.presence import Presence
from tfsono.layers.image import windows
from tfsono.layers.image.canvas import Placement
from tfsono.layers.image.local_contrast import window_mean
from tfsono.layers.liver.body import TYPICAL_RADIUS_MM
from tfsono.layers.liver.ghosts import REACH_PX, GhostScore
from tfsono.layers.liver.slice_verdict import SliceVerdict
from tfsono.zoo.core.gradient import GradientModel
from tfsono.zoo.core.precision import precision_scope
from tfsono.zoo.liver.patch_classifier import (
    PATCH_PX,
    STRIDE_PX,
    PatchClassifier,
    patch_network,
    patch_shares,
    patch_terms,
)
from tfsono.zoo.liver.spacing import with_spacing
from tfsono.zoo.model import BackboneParts, Settings
from tfsono.zoo.segmentation.unet import UNet, UNetSettings, mask_of

PIXEL_MM = 1.5  # of the patches
RIM_PX = 2  # of the liver is blanked too, since the outline may be that far off
_GHOST_ONSET = 7.0  # a slice without ghosts seldom scores more
_UNET_SETTINGS = ("canvas_size", "depths", "widths")


@dataclasses.dataclass(frozen=True)
class LiverSettings(Settings):
    """The joined model's options.

    classes: of the patches. All count against a slice but "diagnostic", or else the first other name.
    canvas_size, depths, widths: the U-Net's.
    patch_width: the patch classifier's `width`.
    window_size: the `(height, width)` around the liver that patches come from, in pixels of 1.5 mm.
    min_share: the share of a patch's pixels that must be liver.
    min_patches: with fewer such patches a slice is not assessable.
    ghost_weight: each point of a high `GhostScore` adds this to every patch's non-diagnostic log odds.
    ghost_corroboration: see `GhostScore`.
    sure_ghost_score: above 0, a slice that reaches this score is judged on however few patches.
    checks_view: whether a picture that is no axial MR slice is turned away.
    """

    classes: Sequence[str] = SLICE_LABELS
    canvas_size: Sequence[int] = UNetSettings.canvas_size
    depths: Sequence[int] = UNetSettings.depths
    widths: Sequence[int] = UNetSettings.widths
    patch_width: int = 16
    window_size: Sequence[int] = (160, 192)
    min_share: float = 0.8
    min_patches: int = 10
    ghost_weight: float = 0.0
    ghost_corroboration: float = 0.0
    sure_ghost_score: float = 0.0
    checks_view: bool = False


class _Patches(NamedTuple):
    mask: tf.Tensor
    logits: tf.Tensor
    counted: tf.Tensor
    placement: Placement  # of each slice in the window
    evidence: dict[str, tf.Tensor]  # about each slice as a whole


@register
class LiverQuality(GradientModel):
    """Call: axial T2 slices of any intensity scale, with the patient's front up and their right on the left.

    `predict({"images": slices, "spacing_mm": (between rows, between columns)})` works in physical size; the
    spacing may also be `(batch, 2)`. Without it, or where it is 0, the body is taken to be of typical size.
    `fit` takes slices and class indices, and trains the patch classifier alone.

    Returns:
        mask: uint8 `(batch, height, width)`, 1 in the liver.
        patch_map: the same shape; the mean non-diagnostic probability of the patches over each liver pixel.
        nd_share: the share of non-diagnostic patches; -1 if the slice is not assessable.
        verdict: an index into `verdicts`.
        liver_pixels, patch_count: how much the verdict rests on.
        ghost_score: with `ghost_weight`; about 5 without discrete ghosts or a double image.
        axial_probability: with `checks_view`; below a half the picture is no axial MR slice, and has no mask.
    """

    settings_type = LiverSettings
    task = "slice_quality"
    verdicts = SLICE_VERDICTS
    loss_names = ("class",)
    takes_loss_and_metrics = takes_class_weight = True
    input_dtype_name = "float32"
    optional_inputs = ("spacing_mm",)
    frame_sized_outputs = ("mask", "patch_map")
    class_layers = {"network/classes": (0, 1)}  # noqa: RUF012

    def create_layers(self) -> None:
        settings = self.settings
        shape = {name: getattr(settings, name) for name in _UNET_SETTINGS}
        self.segmenter = UNet(self.precision, "segmenter", classes=["liver"], view="body", **shape)
        with precision_scope(self.precision):
            self.network = patch_network(settings.patch_width, len(self.classes))
        self.slice_verdict = SliceVerdict(settings.min_patches, name="verdict")
        self.ghost_score = GhostScore(settings.ghost_corroboration) if settings.ghost_weight else None
        if settings.checks_view:
            features = 2 * sum(output.shape[-1] for output in self.segmenter.network.outputs[1:])
            self.view_check = Presence(features, 1, name="view_check")

    @classmethod
    def joining(cls, segmenter: UNet, patches: PatchClassifier, **settings: Any) -> Self:
        """The two trained models as one. Its cut-off and its view check are yet to be fitted."""
        model = cls(
            name="liver_quality",
            classes=patches.classes,
            patch_width=patches.settings.width,
            **{name: getattr(segmenter.settings, name) for name in _UNET_SETTINGS},
            **settings,
        )
        model.segmenter.network.set_weights(segmenter.network.get_weights())
        model.network.set_weights(patches.network.get_weights())
        return model

    @property
    def metrics(self) -> list[Any]:
        # The U-Net is not trained here, so its losses stay out of the logs.
        return [metric for metric in super().metrics if metric not in self.segmenter.term_trackers]

    @property
    def cutoff(self) -> float:
        """The share of non-diagnostic patches above which a slice is non-diagnostic."""
        return float(self.slice_verdict.cutoff.numpy())

    @cutoff.setter
    def cutoff(self, share: float) -> None:
        if not 0 <= share <= 1:
            raise InputError(f"the cut-off is {share}; give a share from 0 to 1")
        self.slice_verdict.cutoff.assign(share)

    def freeze_for_tuning(self) -> None:
        self.segmenter.trainable = self.network.get_layer("norm").trainable = False

    def backbone_parts(self) -> BackboneParts:
        return self.segmenter.backbone_parts()

    def input_signature(self) -> dict[str, tf.TensorSpec]:
        spacing = tf.TensorSpec([None, 2], tf.float32, name="spacing_mm")
        return {"images": super().input_signature(), "spacing_mm": spacing}

    def input_batches(self, x: Any, batch_size: int) -> Iterator[dict[str, np.ndarray]]:
        return with_spacing(x, batch_size)

    def _patches(self, inputs: Any, training: bool) -> _Patches:
        given = inputs if isinstance(inputs, Mapping) else {"images": inputs}
        images, size = given["images"], self.settings.window_size
        outline, evidence = self.segmenter.last_pass(images), {}
        liver_logits = outline.logits
        if self.settings.checks_view:
            evidence["axial_probability"] = self.view_check(outline.features)[:, 0]
            is_axial = tf.cast(evidence["axial_probability"] >= 0.5, tf.float32)
            liver_logits *= is_axial[:, None, None, None]
        mask = mask_of(liver_logits, outline.placement, images)
        liver, body = tf.cast(mask, tf.float32), self.segmenter.find_body(images)
        stated_mm = tf.cast(given.get("spacing_mm", tf.zeros([1, 2])), tf.float32)[:, ::-1]
        spacing_mm = tf.where(stated_mm > 0, stated_mm, TYPICAL_RADIUS_MM / body.radius_px)
        scale = spacing_mm / PIXEL_MM
        # Whole steps of the patch grid, so that a slightly different outline leaves the patches in place.
        centre_xy = tf.round(windows.moments(liver)[0] * scale / STRIDE_PX) * STRIDE_PX / scale
        placement = windows.centred_on(centre_xy, scale, size)
        region = tf.cast(windows.resample(liver, placement, size) > 0.5, tf.float32)
        padded = tf.pad(region, [[0, 0], [RIM_PX] * 2, [RIM_PX] * 2])[..., None]
        core = tf.cast(window_mean(padded, 2 * RIM_PX + 1) > 0.99, tf.float32)
        pixels = windows.resample(body.levels, placement, size)[..., None] * core
        counted = patch_shares(region) >= self.settings.min_share
        if self.ghost_score and not training:
            wider = Placement(placement.scale, placement.shift + REACH_PX)
            surroundings = windows.resample(body.levels, wider, [side + 2 * REACH_PX for side in size])
            evidence["ghost_score"] = self.ghost_score(core[..., 0], surroundings)
        logits = self.network(tf.stop_gradient(pixels), training=training)
        return _Patches(mask, logits, counted, placement, evidence)

    def call(self, inputs: Any, training: bool = False) -> dict[str, tf.Tensor]:
        mask, logits, counted, placement, evidence = self._patches(inputs, training)
        ranks = [(name != SLICE_LABELS[0], name == SLICE_LABELS[1]) for name in self.classes]
        good = ranks.index(min(ranks))
        has_ghosts = None
        if "ghost_score" in evidence:
            if self.settings.sure_ghost_score:
                has_ghosts = evidence["ghost_score"] >= self.settings.sure_ghost_score
            log_odds = self.settings.ghost_weight * tf.nn.relu(evidence["ghost_score"] - _GHOST_ONSET)
            logits -= log_odds[:, None, None, None] * tf.one_hot(good, len(self.classes))
        nd_probabilities = 1 - tf.nn.softmax(logits)[..., good]
        cells = _mean_over_cells(nd_probabilities, tf.cast(counted, tf.float32))
        patch_map = windows.restore(cells, windows.coarser(placement, STRIDE_PX), tf.shape(mask)[1:])
        return {
            "mask": mask,
            "patch_map": tf.clip_by_value(patch_map, 0.0, tf.cast(mask, tf.float32)),
            "liver_pixels": tf.reduce_sum(tf.cast(mask, tf.int32), (1, 2)),
            **self.slice_verdict(nd_probabilities, counted, has_ghosts),
            **evidence,
        }

    def loss_terms(self, images: Any, targets: tf.Tensor, training: bool) -> dict[str, tf.Tensor]:
        patches = self._patches(images, training)
        return patch_terms(patches.logits, tf.cast(patches.counted, tf.float32), targets, self.loss)


def _mean_over_cells(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """For each 4x4 cell of the window, the weighted mean of the patches that cover it."""
    side = PATCH_PX // STRIDE_PX

    def spread(patches: tf.Tensor) -> tf.Tensor:
        return window_mean(tf.pad(patches, [[0, 0], [side - 1] * 2, [side - 1] * 2])[..., None], side)[..., 0]

    return tf.math.divide_no_nan(spread(values * weights), spread(weights))
