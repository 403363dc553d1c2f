"""U-Net segmentation of frames of any size."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfsono.errors import InputError
from tfsono.layers.base import register
from tfsono.layers.head.presence import Presence
from tfsono.layers.image import windows
from tfsono.layers.image.canvas import FitToCanvas, Placement, luminance
from tfsono.layers.image.contrast import ContrastNormalization
from tfsono.layers.liver.body import FindBody
from tfsono.zoo.backbones.resnet_blocks import PREFIX
from tfsono.zoo.core.precision import precision_scope
from tfsono.zoo.model import BackboneParts, Settings
from tfsono.zoo.segmentation.segmenter import Segmenter
from tfsono.zoo.segmentation.unet_network import DEEPEST_STRIDE, unet_network

VIEWS = ("frame", "close_up", "body")
_BODY_RADII_ACROSS = 3.4  # the canvas's width, in the body's root mean square radius
_TISSUE_GREY = 64.0  # so that fluid, at four times the tissue level, is white
_CLOSE_UP_FILL = 0.76  # the share of the canvas's width or height that the object spans
_MAX_CLOSE_UP = 6.0  # times the whole frame's magnification
_MIN_PRESENCE = 0.5  # lower finds a few more heads, and measures abdomens too
_CLOSE_UP_TRAINING_SHARE = 0.7


@dataclasses.dataclass(frozen=True)
class UNetSettings(Settings):
    """A U-Net's options.

    canvas_size: the `(height, width)` that the network sees; multiples of 32.
    depths: residual blocks at strides 4, 8 and 16.
    widths: channels at strides 32, 16, 8, 4 and 2, on the way up. With fewer, the outline is smoother.
    view: `"frame"` fits the frame to the canvas. `"close_up"` then looks again, closely, at the one object
        that it found. `"body"` is for MR slices: float intensities of any scale, and the body fitted to it.
    mirror: average the last pass with that of the mirror image, for anatomy that has no left and right.
    """

    classes: Sequence[str] = ("foreground",)
    canvas_size: Sequence[int] = (160, 192)
    depths: Sequence[int] = (2, 2, 2)
    widths: Sequence[int] = (128, 96, 64, 32, 16)
    view: str = "frame"
    mirror: bool = False


class NetworkOutput(NamedTuple):
    logits: tf.Tensor  # (batch, rows, columns, classes)
    placement: Placement  # of each frame on the logits' grid
    features: tf.Tensor  # (batch, n), for `Presence`


@register
class UNet(Segmenter):
    """Call: frames give `mask`, uint8 `(batch, height, width)`: 0 for background, i + 1 for `classes[i]`.

    With the close-up view there is also `presence` `(batch, classes)`: the probability that the outlined
    thing is of that class. Below a half it is left out of the mask. `fit` takes frames and such masks.
    """

    settings_type = UNetSettings
    class_layers = {"network/classes": (0, 1), "presence": (0, 1)}  # noqa: RUF012

    @property
    def input_dtype_name(self) -> str:  # type: ignore[override]
        return "float32" if self.settings.view == "body" else "uint8"

    def create_layers(self) -> None:
        settings = self.settings
        if settings.view not in VIEWS:
            raise InputError(f"view {settings.view!r} is unknown; choose from {', '.join(VIEWS)}")
        if any(side % DEEPEST_STRIDE for side in settings.canvas_size):
            raise InputError(f"canvas_size {settings.canvas_size} must be multiples of {DEEPEST_STRIDE}")
        if len(settings.depths) != 3 or not 2 <= len(settings.widths) <= 5:
            raise InputError("a U-Net takes three depths, and two to five widths")
        self.find_body, self.contrast = FindBody(), ContrastNormalization()
        self.fit_to_canvas = FitToCanvas(settings.canvas_size, max_stretch=1.0)
        with precision_scope(self.precision):
            self.network = unet_network(
                settings.canvas_size, settings.depths, settings.widths, len(self.classes)
            )
        if settings.view == "close_up":
            features = 2 * sum(output.shape[-1] for output in self.network.outputs[1:])
            self.presence = Presence(features, len(self.classes), name="presence")

    def freeze_for_tuning(self) -> None:
        for layer in self.network.layers:
            layer.trainable = not layer.name.startswith(PREFIX)

    def backbone_parts(self) -> BackboneParts:
        trunk = keras.Model(self.network.input, self.network.outputs[1:], name="trunk")
        return BackboneParts(lambda images: self._canvas(*self._overview(images)), trunk)

    def call(self, images: tf.Tensor, training: bool = False) -> dict[str, tf.Tensor]:
        output, outputs = self.last_pass(images), {}
        logits = output.logits
        if self.settings.view == "close_up":
            outputs["presence"] = self.presence(output.features)
            logits *= tf.cast(outputs["presence"] >= _MIN_PRESENCE, tf.float32)[:, None, None]
        return {"mask": mask_of(logits, output.placement, images), **outputs}

    def last_pass(self, images: tf.Tensor) -> NetworkOutput:
        """The network's answer on the view that the mask is made from."""
        grey, placement = self._overview(images)
        if self.settings.view == "close_up":
            first = self._segment(grey, placement, mirror=False)
            centre_xy, deviation = _main_blob(tf.nn.relu(tf.tanh(tf.reduce_max(first.logits, axis=-1))))
            centre_xy = windows.frame_point(first.placement, centre_xy)
            placement = self._close_up(centre_xy, deviation / first.placement.scale, placement)
        return self._segment(grey, placement, self.settings.mirror)

    def _overview(self, images: tf.Tensor) -> tuple[tf.Tensor, Placement]:
        """Grey levels in 0..255, and each frame's first place on the canvas."""
        if self.settings.view != "body":
            return luminance(images), self.fit_to_canvas(images)[1]
        body, size = self.find_body(images), self.settings.canvas_size
        scale = size[1] / (_BODY_RADII_ACROSS * body.radius_px)
        return tf.minimum(_TISSUE_GREY * body.levels, 255.0), windows.centred_on(body.centre_xy, scale, size)

    def _close_up(self, centre_xy: tf.Tensor, deviation: tf.Tensor, overview: Placement) -> Placement:
        """The view that an object fills; the overview where there is none."""
        size = self.settings.canvas_size
        span = 4 * deviation + 1e-6  # that of a filled ellipse
        scale = _CLOSE_UP_FILL * tf.reduce_min(tf.constant(size[::-1], tf.float32) / span, 1, keepdims=True)
        close = windows.centred_on(centre_xy, tf.minimum(scale, _MAX_CLOSE_UP * overview.scale), size)
        return _either(tf.reduce_min(deviation, 1, keepdims=True) > 0, close, overview)

    def _canvas(self, grey: tf.Tensor, placement: Placement) -> tf.Tensor:
        return self.contrast(windows.resample(grey, placement, self.settings.canvas_size)[..., None])

    def _segment(self, grey: tf.Tensor, placement: Placement, mirror: bool) -> NetworkOutput:
        canvas = self._canvas(grey, placement)
        logits, *stages = self.network(tf.concat([canvas, canvas[:, :, ::-1]], 0) if mirror else canvas)
        features = tf.concat([_pooled(stage, logits) for stage in stages], 1)
        if mirror:
            plain, mirrored = tf.split(logits, 2)
            logits, features = (plain + mirrored[:, :, ::-1]) / 2, tf.add_n(tf.split(features, 2)) / 2
        return NetworkOutput(logits, windows.coarser(placement, canvas.shape[1] / logits.shape[1]), features)

    def loss_terms(self, images: Any, targets: tf.Tensor, training: bool) -> dict[str, tf.Tensor]:
        size = self.settings.canvas_size
        mask = tf.reshape(tf.cast(targets, tf.float32), tf.shape(images)[:3])
        # With one class any marking is that class, as in masks of 0 and 255.
        mask = tf.sign(mask) if len(self.classes) == 1 else mask
        grey, placement = self._overview(images)
        placement = _jittered(placement, size, zoom=(0.7, 1.2)) if training else placement
        if self.settings.view == "close_up":
            close = self._close_up(*windows.moments(tf.sign(mask)), placement)
            if training:
                is_close = tf.random.uniform([tf.shape(mask)[0], 1]) < _CLOSE_UP_TRAINING_SHARE
                close = _either(is_close, _jittered(close, size, zoom=(0.87, 1.12)), placement)
            placement = close
        planes = [tf.cast(mask == index + 1, tf.float32) for index in range(len(self.classes))]
        wanted = tf.stack([windows.resample(plane, placement, size) for plane in planes], -1)
        logits = tf.image.resize(self.network(self._canvas(grey, placement), training=training)[0], size)
        return self.mask_terms(wanted, logits, training)


def mask_of(logits: tf.Tensor, placement: Placement, images: tf.Tensor) -> tf.Tensor:
    """At the size of `images`: 1 more than the index of the highest positive logit, or 0."""
    mask, best = tf.zeros(tf.shape(images)[:3]), 0.0  # LiteRT cannot select among uint8
    for index in range(logits.shape[-1]):
        scores = windows.restore(logits[..., index], placement, tf.shape(images)[1:3])
        mask, best = tf.where(scores > best, index + 1.0, mask), tf.maximum(scores, best)
    return tf.cast(mask, tf.uint8)


def _either(condition: tf.Tensor, chosen: Placement, other: Placement) -> Placement:
    return Placement(*(tf.where(condition, one, two) for one, two in zip(chosen, other, strict=True)))


def _jittered(placement: Placement, size: Sequence[int], zoom: tuple[float, float]) -> Placement:
    """The views undo any shift or zoom of a training frame, so these are drawn here."""
    count, extent = tf.shape(placement.scale)[0], tf.constant(size[::-1], tf.float32)
    centre_xy = windows.frame_point(placement, extent * tf.random.uniform([count, 2], 0.45, 0.55))
    return windows.centred_on(centre_xy, placement.scale * tf.random.uniform([count, 1], *zoom), size)


def _main_blob(weights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`windows.moments`, after letting go of what lies far from the bulk."""
    centre_xy, deviation = windows.moments(weights)
    rows, columns = (tf.range(float(length)) + 0.5 for length in weights.shape[1:])
    grid = tf.stack(tf.meshgrid(columns, rows), -1)
    for _ in range(4):
        distance = tf.norm((grid - centre_xy[:, None, None]) / (deviation[:, None, None] + 0.1), axis=-1)
        centre_xy, deviation = windows.moments(weights * tf.clip_by_value(3 * (2.6 - distance), 0.0, 1.0))
    return centre_xy, deviation


def _pooled(stage: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """A stage's mean features inside the outline, and over the whole canvas."""
    stage = tf.cast(stage, tf.float32)
    inside = tf.image.resize(tf.sigmoid(tf.reduce_max(logits, -1, keepdims=True)), stage.shape[1:3])
    mean_inside = tf.reduce_sum(stage * inside, (1, 2)) / (tf.reduce_sum(inside, (1, 2)) + 1)
    return tf.concat([mean_inside, tf.reduce_mean(stage, (1, 2))], 1)
