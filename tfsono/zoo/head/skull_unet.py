"""Outlining the fetal skull: a finder cuts a level crop, a U-Net segments it, and the rim is made exact."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfsono import layers
from tfsono.layers.base import register
from tfsono.layers.head.skull import Crop, Skull, moments
from tfsono.layers.image.sampling import cell_places, grey_bytes
from tfsono.zoo.backbones.resnet_blocks import PREFIX
from tfsono.zoo.core.gradient import SCORED
from tfsono.zoo.core.precision import precision_scope
from tfsono.zoo.head import rim, skull_finding
from tfsono.zoo.model import BackboneParts
from tfsono.zoo.segmentation.unet import UNet, UNetSettings

HEAD = "head"
_OWN_CROP_SHARE = 0.3  # of training crops are the finder's own; the others are jittered about the truth


@dataclasses.dataclass(frozen=True)
class SkullUNetSettings(UNetSettings):
    """Attributes:
    refine_rim: correct the U-Net's ellipse with `rim_network`, which also has a say in `presence`.
    min_presence: below it, a frame gets no ellipse.
    """

    classes: Sequence[str] = (HEAD,)
    canvas_size: Sequence[int] = skull_finding.OUTLINE_SIZE
    depths: Sequence[int] = skull_finding.OUTLINE_DEPTHS
    widths: Sequence[int] = skull_finding.OUTLINE_WIDTHS
    view: str = "close_up"
    refine_rim: bool = False
    min_presence: float = 0.9


@register
class SkullUNet(UNet):
    """Call: frames give `skull`, `presence` and `mask`.

    - `skull` `(batch, 5)`: the outer ellipse's centre x and y, semi-major and semi-minor axis in the input's
      pixels, and its angle in degrees clockwise. It is 0 where there is no head.
    - `presence` `(batch, 1)`: the probability that there is a head.
    - `mask`: the filled ellipse.

    `fit` takes masks, empty where there is no head, or `{"skull": ..., "head": ...}` with 0 or 1 for each
    frame's `head`. For classes other than `["head"]` it is a plain `UNet`, which sees the whole frame.
    """

    settings_type = SkullUNetSettings
    loss_names = ("pixel", "dice", "finder", "presence")

    def create_layers(self) -> None:
        super().create_layers()
        self.skull_finder = skull_finding.SkullFinder()
        self.window = layers.SkullWindow(self.settings.canvas_size, skull_finding.OUTLINE_MARGIN)
        self.head_presence = keras.layers.Dense(1, kernel_initializer="zeros", name="head_presence")
        self.head_presence.build((None, sum(output.shape[-1] for output in self.network.outputs[1:])))
        if self.settings.refine_rim:
            with precision_scope(self.precision):
                self.rim = rim.rim_network()

    def freeze_for_tuning(self) -> None:
        super().freeze_for_tuning()
        # Users' frames all show heads, which would teach these that everything is one.
        self.skull_finder.trainable = self.head_presence.trainable = False
        for layer in self.rim.layers if self.settings.refine_rim else ():
            layer.trainable = not layer.name.startswith((PREFIX, "presence"))

    def backbone_parts(self) -> BackboneParts:
        def level_crop(images: tf.Tensor) -> tf.Tensor:
            grey = grey_bytes(images)
            return self.contrast(self.window(grey, self.skull_finder(grey).skull)[0])

        plain = super().backbone_parts()
        return (
            BackboneParts(level_crop, plain.trunk, [self.skull_finder]) if self.classes == [HEAD] else plain
        )

    def _outline(self, grey: tf.Tensor, rough: Skull) -> tuple[tf.Tensor, Crop, tf.Tensor]:
        """The crop's logits, its place, and the logit of its showing a head."""
        window, crop = self.window(grey, rough)
        canvas = self.contrast(window)
        logits, *stages = self.network(canvas)
        if self.settings.mirror:
            logits = (logits + self.network(canvas[:, :, ::-1])[0][:, :, ::-1]) / 2
        features = [tf.reduce_mean(tf.cast(stage, tf.float32), axis=(1, 2)) for stage in stages]
        return logits, crop, self.head_presence(tf.concat(features, axis=1))

    def skulls(self, images: tf.Tensor) -> tuple[Skull, tf.Tensor]:
        """The likeliest ellipse in each frame, even one without a head, and the probability of a head."""
        grey = grey_bytes(images)
        logits, crop, presence = self._outline(grey, self.skull_finder(grey).skull)
        skull = skull_finding.outlined_skull(logits, crop)
        if not self.settings.refine_rim:
            return skull, tf.sigmoid(presence)
        skull, rim_presence = rim.refined(self.rim, grey, skull)
        return skull, tf.sigmoid((presence + rim_presence) / 2)

    def call(self, images: tf.Tensor, training: bool = False) -> dict[str, tf.Tensor]:
        if self.classes != [HEAD]:
            return super().call(images, training)
        skull, presence = self.skulls(images)
        is_head = presence >= self.settings.min_presence
        mask = tf.cast(_filled(skull, tf.shape(images)[1:3]) & is_head[..., None], tf.uint8)
        return {"mask": mask, "presence": presence, "skull": tf.where(is_head, skull.rows(), 0.0)}

    def loss_terms(self, images: Any, targets: Any, training: bool) -> dict[str, tf.Tensor]:
        if self.classes != [HEAD]:
            terms = super().loss_terms(images, targets, training)
            return dict.fromkeys(self.loss_names, 0 * terms["dice"]) | terms
        grey = grey_bytes(images)
        truth, is_head = _truth(targets, grey)
        is_outlined = truth.semi_axes[:, 1] > 0
        sighting = self.skull_finder(grey)
        rough = tf.stop_gradient(sighting.skull.rows())
        if training:
            is_own = ~is_outlined | (tf.random.uniform(tf.shape(is_head)) < _OWN_CROP_SHARE)
            rough = tf.where(is_own[:, None], rough, truth.jittered(0.03).rows())
        logits, crop, presence = self._outline(grey, Skull.from_rows(rough))
        places, cell_area = skull_finding.cells_in_frame(logits, crop)
        cells_a_radius = tf.sqrt(tf.reduce_prod(truth.semi_axes, axis=1) / cell_area)[:, None]
        wanted = tf.clip_by_value((1 - truth.radii(places)) * cells_a_radius + 0.5, 0.0, 1.0)
        on_mask = self.mask_terms(tf.reshape(wanted, [-1, *logits.shape[1:]]), logits, training)
        terms = {
            "pixel": (1 if self.loss else 3) * on_mask["pixel"],
            "dice": _outline_error(skull_finding.cover_of(logits), wanted),
            "finder": skull_finding.finder_loss(sighting, truth),
        }
        if self.settings.refine_rim:
            near = (
                truth.jittered(rim.TRAINING_JITTER)
                if training
                else skull_finding.outlined_skull(logits, crop)
            )
            offsets = self.rim(rim.strip_of(grey, near))[:, :-1]
            # As a share of the radius, its error is on the scale of the rest of this term.
            terms["dice"] += rim.OFFSET_UNIT * rim.offset_loss(rim.true_offsets(near, truth), offsets)
        return {name: tf.where(is_outlined, term, 0.0) for name, term in terms.items()} | {
            "presence": 0.3 * tf.nn.sigmoid_cross_entropy_with_logits(is_head, presence[:, 0]),
            SCORED: on_mask[SCORED],
        }


def _outline_error(cover: tf.Tensor, wanted: tf.Tensor) -> tf.Tensor:
    """1 - Dice, plus the area's relative error, which is what the circumference hangs on."""
    both = tf.reduce_sum(cover + wanted, axis=1) + 1
    return (
        tf.reduce_sum(tf.abs(cover - wanted), axis=1) + tf.abs(tf.reduce_sum(cover - wanted, axis=1))
    ) / both


def _truth(targets: Any, grey: tf.Tensor) -> tuple[Skull, tf.Tensor]:
    """Each frame's ellipse, of size 0 where it has none, and whether it shows a head."""
    if isinstance(targets, Mapping):
        return Skull.from_rows(targets["skull"]), tf.cast(targets["head"], tf.float32)
    side = 128  # cells; moments need no more
    mask = tf.reshape(tf.cast(targets > 0, tf.float32), tf.concat([tf.shape(grey), [1]], axis=0))
    cover = tf.reshape(tf.image.resize(mask, (side, side), "area"), [-1, side * side])
    cell = tf.cast(tf.shape(grey)[2:0:-1], tf.float32) / side
    centre, spread, cells = moments(cover, cell_places(side, side) * cell)
    return Skull.from_moments(centre, spread, cells * cell[0] * cell[1]), tf.sign(cells)


def _filled(skull: Skull, size: tf.Tensor) -> tf.Tensor:
    """bool `(batch, height, width)`: the pixels whose centres lie inside, from each row's chord."""
    x, y = (
        tf.range(tf.cast(size[1 - axis], tf.float32)) + 0.5 - skull.centre[:, axis, None] for axis in (0, 1)
    )
    major, minor = tf.split(skull.semi_axes**2, 2, axis=1)
    cos, sin = tf.cos(skull.angle)[:, None], tf.sin(skull.angle)[:, None]
    reach = major * sin * sin + minor * cos * cos  # half the height, squared
    middle = y * (major - minor) * sin * cos / reach
    return (
        tf.square(x[:, None] - middle[..., None]) <= (major * minor * (reach - y * y) / reach**2)[..., None]
    )
