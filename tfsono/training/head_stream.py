"""The endless, augmented batches that the fetal head detectors learn from."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from sklearn.cluster import KMeans

from tfsono import boxes as box_ops
from tfsono.anatomy import MEASURING_PLANE, PLANES
from tfsono.data.augment import warp_boxes, warp_image
from tfsono.data.canvas import CommonShape
from tfsono.data.readers import read_image
from tfsono.data.stream import batch_stream
from tfsono.data.synthetic.markings import random_outline
from tfsono.ellipses import Ellipse
from tfsono.training.head_augment import APPEARANCE, no_anatomy, spoilt
from tfsono.training.head_frames import HeadFrame
from tfsono.zoo.head.checklist import CROP_MARGIN
from tfsono.zoo.head.skull_unet import SkullUNet

_CACHE_BYTES = 2 * 2**30
_OTHER = PLANES.index("other")
# By plane. The rarer planes are shown more often than they occur, and the easy other organs less.
_SHARES = {0: 0.32, 1: 0.23, 2: 0.17, _OTHER: 0.12, MEASURING_PLANE: 0.09, -1: 0.04}
_MOST_REPEATS = 2.5
_GENERATED_SHARE = 0.03
_WHOLE_FRAME = dataclasses.replace(APPEARANCE, rotation_degrees=25, upside_down_probability=0.35)
# The crop takes out every other change of pose, and the model jitters the crop itself.
_FLIPS = dataclasses.replace(_WHOLE_FRAME, rotation_degrees=0, zoom=(1, 1), stretch=0, shift=0)


class HeadStream:
    """Frames held at up to `max_side` pixels a side, each with the skull that `outliner` sees in it."""

    def __init__(self, frames: Sequence[HeadFrame], outliner: SkullUNet, max_side: int) -> None:
        self.frames = frames
        self._shape = CommonShape([frame.boxed.size for frame in frames], max_side)
        self._load = self._shape.loader([frame.boxed.image for frame in frames], read_image, _CACHE_BYTES)
        self._skulls = found_skulls(outliner, map(self._load, range(len(frames))))
        counts = Counter(frame.plane for frame in frames)
        total = sum(_SHARES[plane] for plane in counts)
        repeats = {plane: _SHARES[plane] / total * len(frames) / count for plane, count in counts.items()}
        # Frames with boxes are never passed over for want of a plane.
        weights = [max(repeats[one.plane], bool(one.boxed.names) and one.plane < 0) for one in frames]
        self._cumulative = np.cumsum(np.minimum(weights, _MOST_REPEATS))

    def _boxes(self, index: int) -> np.ndarray:
        boxed = self.frames[index].boxed
        return boxed.boxes * np.tile(np.divide(self._shape.scaled_size(boxed.size), boxed.size)[::-1], 2)

    def anchors(self, view_size: Sequence[int], in_crop: bool, count: int) -> list[list[float]]:
        """Typical `(width, height)` of the boxes where the detector sees them."""

        def extent(index: int) -> Any:
            if in_crop:
                return 2 * CROP_MARGIN * np.array(self._skulls[index][2:4])
            return self._shape.scaled_size(self.frames[index].boxed.size)[::-1]

        shares = [box_ops.sizes(self._boxes(index)) / extent(index) for index in range(len(self.frames))]
        return fit_anchors(np.vstack(shares) * view_size[::-1], count)

    def batches(
        self, classes: Sequence[str], in_crop: bool, batch_size: int, seed: int, start_batch: int
    ) -> tf.data.Dataset:
        pose, size = _FLIPS if in_crop else _WHOLE_FRAME, self._shape.shape[:2]
        most_boxes = max(len(frame.boxed.names) for frame in self.frames)
        knows_other = any(frame.plane == _OTHER for frame in self.frames)

        def draw(_: int, rng: np.random.Generator) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
            index = int(np.searchsorted(self._cumulative, rng.random() * self._cumulative[-1]))
            frame, image = self.frames[index], self._shape.pad(self._load(index))[..., 0]
            names = [classes.index(name) if name in classes else -1 for name in frame.boxed.names]
            if rng.random() < _GENERATED_SHARE:
                image, names = no_anatomy(image, rng), [-1] * len(names)
                frame = HeadFrame(frame.boxed, _OTHER if knows_other else -1, head=0)
            warp = pose.draw_warp(size, rng)
            skull = self._skulls[index].warped(warp)
            if frame.head == 0 and rng.random() < 0.4:  # where there is no head, a finder may look anywhere
                skull = random_outline(size, rng)
            moved, is_visible = warp_boxes(self._boxes(index), warp, size)
            boxes, labels = np.zeros((most_boxes, 4), np.float32), np.full(most_boxes, -1, np.int32)
            boxes[: len(names)] = moved
            labels[: len(names)] = np.where(is_visible & ~np.array(frame.boxed.crowd, bool), names, -1)
            image = APPEARANCE.change_appearance(
                spoilt(warp_image(image, warp), skull, rng, 0.025), rng, skull
            )
            flags = np.array([frame.head, frame.first_trimester, frame.clear_csp], np.int32)
            return (
                {"images": image[..., None], "skull": np.array(skull, np.float32)},
                {"boxes": boxes, "labels": labels, "plane": np.array(frame.plane, np.int32), "flags": flags},
            )

        return batch_stream(
            draw,
            batch_size,
            batch_size=batch_size,
            shuffle=False,
            seed=seed,
            repeat=True,
            start_batch=start_batch,
        )


def found_skulls(outliner: SkullUNet, images: Iterable[np.ndarray]) -> list[Ellipse]:
    """The likeliest ellipse in each grey frame, even one without a head."""
    find = tf.function(
        lambda batch: outliner.skulls(batch)[0].rows()[0],
        input_signature=[outliner.input_signature()],
        autograph=False,
    )
    return [Ellipse(*find(image[None, ..., None]).numpy().tolist()) for image in images]


def fit_anchors(sizes: np.ndarray, count: int) -> list[list[float]]:
    """`count` typical `(width, height)` among `sizes`, smallest first: k-means on their logarithms."""
    clusters = KMeans(min(count, len(sizes)), n_init=4, random_state=0).fit(np.log(sizes))
    return sorted(np.exp(clusters.cluster_centers_).round(1).tolist(), key=np.prod)
