"""Fast R-CNN (Girshick, 2015). The defaults are the published configuration."""

import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from tfsono.zoo.detection.detector import Features, as_mapping
from tfsono.zoo.detection.region_detector import RegionDetector, RegionSettings
from tfsono.zoo.detection.selective_search import RememberedSearch, propose, selective_search, with_proposals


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

    def matched(self, data: Any) -> Any:
        """With proposals too, so that selective search runs once a frame, and outside the training step."""
        count = self.settings.regions
        if hasattr(data, "with_proposals"):  # tfsono's own, which can carry them through its augmentation
            data = data.with_proposals(selective_search, count)
        elif isinstance(data, tf.data.Dataset):
            data = _with_searched(data, RememberedSearch(count))
        elif isinstance(data, tuple):
            data = (self.matched(data[0]), *data[1:])
        elif isinstance(data, np.ndarray | tf.Tensor):
            data = {"images": data, "proposals": self.propose(np.asarray(data))}
        return super().matched(data)

    def unpack(self, data: Any) -> tuple[Any, dict[str, tf.Tensor]]:
        inputs, targets = super().unpack(data)
        return _searched(inputs, RememberedSearch(self.settings.regions)), targets  # of a lone batch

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


def _searched(inputs: Any, search: RememberedSearch) -> Any:
    given = as_mapping(inputs)
    if "proposals" in given:
        return inputs
    images = given["images"].to_tensor() if isinstance(given["images"], tf.RaggedTensor) else given["images"]
    found = tf.numpy_function(search, [images], tf.float32, stateful=False)
    return {**given, "proposals": tf.ensure_shape(found, [None, search.count, 4])}


def _with_searched(dataset: tf.data.Dataset, search: RememberedSearch) -> tf.data.Dataset:
    if isinstance(dataset.element_spec, tuple):
        return dataset.map(lambda inputs, *targets: (_searched(inputs, search), *targets)).prefetch(2)
    return dataset.map(lambda inputs: _searched(inputs, search)).prefetch(2)
