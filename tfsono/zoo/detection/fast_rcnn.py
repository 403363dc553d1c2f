"""Fast R-CNN (Girshick, 2015). The defaults are the published configuration."""

import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from tfsono.zoo.detection.detector import Features
from tfsono.zoo.detection.region_detector import RegionDetector, RegionSettings
from tfsono.zoo.detection.selective_search import propose, with_proposals


@dataclasses.dataclass(frozen=True)
class FastRCNNSettings(RegionSettings):
    regions: int = 2000


class FastRCNNDetector(RegionDetector):
    """Classifies and refines outside proposals. See `Detector` for the outputs.

    `predict` and `fit` run selective search, unless they get `{"images": ..., "proposals": ...}`, with xyxy
    `(batch, n, 4)` in the frames' pixels and zeros as padding. A direct call and an export need that form.
    """

    settings_type: ClassVar[type] = FastRCNNSettings
    loss_names: ClassVar[tuple[str, ...]] = ("class", "box")
    frames_per_call = 2

    def input_signature(self) -> dict[str, tf.TensorSpec]:
        return {
            "images": super().input_signature(),
            "proposals": tf.TensorSpec([None, None, 4], tf.float32, name="proposals"),
        }

    def propose(self, images: np.ndarray) -> np.ndarray:
        """Selective search on a uint8 batch."""
        return propose(images, self.settings.regions)

    def input_batches(self, x: Any, batch_size: int) -> Iterator[dict[str, np.ndarray]]:
        return with_proposals(x, batch_size, self.settings.regions)

    def unpack(self, data: Any) -> tuple[Any, dict[str, tf.Tensor]]:
        inputs, targets = super().unpack(data)
        if "proposals" not in inputs:
            found = tf.numpy_function(
                self.propose, [tf.cast(inputs["images"], tf.uint8)], tf.float32, stateful=False
            )
            inputs["proposals"] = tf.ensure_shape(found, [None, self.settings.regions, 4])
        return inputs, targets

    def candidates(self, features: Features, proposals: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        return self.region_candidates(self.maps(features)[1], *self.given_regions(proposals))

    def detection_losses(
        self,
        features: Features,
        proposals: tf.Tensor | None,
        boxes: tf.Tensor,
        labels: tf.Tensor,
        training: bool,
    ) -> dict[str, tf.Tensor]:
        poolable = self.maps(features, training)[1]
        regions, real = self.given_regions(proposals)
        # Outside proposals have no objectness, so the head's own mistakes say which background is hard.
        _, scores = self.region_candidates(tf.stop_gradient(poolable), regions, real)
        return self.region_losses(
            poolable, regions, real * (1e-6 + tf.reduce_max(scores, axis=1)), boxes, labels
        )
