"""The classical pipeline: diffusion, then LBP, HOG and visual words, then PCA and an SVM.

After "An Effective Machine-Learning Based Feature Extraction/Recognition Model for Fetal Heart Defect
Detection from 2D Ultrasonic Imageries". docs/heart.md lists the departures.
"""

import dataclasses
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from tfsono import layers
from tfsono.errors import InputError
from tfsono.layers.base import register
from tfsono.layers.classical.lbp import BIN_COUNT
from tfsono.zoo.core.adapted import AdaptedModel
from tfsono.zoo.core.labelled import labelled_batches
from tfsono.zoo.planes.plane_classifier import NoveltyFeatures, PlaneClassifier, PlaneSettings

FEATURES = ("lbp", "hog", "words")
DESCRIPTORS = ("sift", "surf")
_MAX_ROWS = 9000  # views are cut back to stay under this, since the SVM's cost grows with its square
_VOCABULARY_FRAMES = 500
_TURN_RADIANS = 0.2


@dataclasses.dataclass(frozen=True)
class HeartPlanesSettings(PlaneSettings):
    """Attributes:
    features: which of `"lbp"`, `"hog"` and `"words"` are fused.
    descriptor: `"sift"`, or the source's `"surf"`, which needs the `surf` extra and cannot be exported.
    diffusion_iterations, conductance: see `AnisotropicDiffusion`.
    kernel, cost, gamma, max_support: see `SVM`.
    views: how often each frame is shown to `fit`: as it is, mirrored, then turned and cut a little
        differently. 1 is the source's method.
    """

    features: Sequence[str] = FEATURES
    descriptor: str = "sift"
    diffusion_iterations: int = 3
    conductance: float = 20.0
    cell_size: int = 30
    words: int = 400
    descriptor_bin_size: int = 24
    components: int = 192
    kernel: str = "rbf"
    cost: float = 3.0
    gamma: float | None = None
    max_support: int = 4096
    views: int = 4
    seed: int = 0


def fused(parts: Mapping[str, Any]) -> tf.Tensor:
    """One vector a frame, in which each feature has unit length. Word shares are compared by their roots."""
    vectors = [tf.sqrt(part) if name == "words" else part for name, part in parts.items()]
    return tf.concat([tf.math.l2_normalize(vector, axis=1) for vector in vectors], axis=1)


@register
class HeartPlanes(PlaneClassifier, AdaptedModel):
    """Sorts frames into planes, or into normal and abnormal. `fit` takes seconds and no gradients."""

    settings_type = HeartPlanesSettings
    class_layers: ClassVar = dict.fromkeys(("svm/0", "svm/1", "svm/2"), (0, 1))

    def create_classifier(self) -> NoveltyFeatures:
        settings = self.settings
        if not len(settings.features) or not set(settings.features) <= set(FEATURES):
            raise InputError(f"features must be a list of {', '.join(FEATURES)}, not {settings.features!r}")
        if settings.descriptor not in DESCRIPTORS or settings.views < 1:
            raise InputError(f"descriptor must be {' or '.join(DESCRIPTORS)}, and views 1 or more")
        self.diffusion = layers.AnisotropicDiffusion(settings.diffusion_iterations, settings.conductance)
        self.lbp = layers.LocalBinaryPattern(settings.cell_size)
        self.hog = layers.HistogramOfGradients(settings.cell_size)
        is_surf = settings.descriptor == "surf"
        self.descriptor = layers.SURF() if is_surf else layers.DenseSIFT(settings.descriptor_bin_size)
        self.bag_of_words = layers.BagOfWords(settings.words, settings.seed, name="bag_of_words")
        self.pca = layers.PCA(settings.components, seed=settings.seed, name="pca")
        self.svm = layers.SVM(
            len(self.classes),
            settings.kernel,
            settings.cost,
            settings.gamma,
            balanced=True,
            max_support=settings.max_support,
            name="svm",
        )
        region = keras.KerasTensor((None, *settings.region_size, 1))
        lengths = {name: part.shape[1] for name, part in self.feature_parts(region).items()}
        self.pca.build((None, sum(lengths.values())))
        self.svm.build((None, settings.components))
        layout_length = lengths.get("hog", 0) + lengths.get("words", 0)
        return NoveltyFeatures(
            2 * BIN_COUNT if "lbp" in lengths else settings.components, layout_length or settings.components
        )

    def feature_parts(self, regions: tf.Tensor) -> dict[str, tf.Tensor]:
        smooth = self.diffusion(regions)
        makers: dict[str, Callable[[tf.Tensor], tf.Tensor]] = {
            "lbp": self.lbp,
            "hog": self.hog,
            "words": lambda pixels: self.bag_of_words(self.descriptor(pixels)),
        }
        return {name: makers[name](smooth) for name in self.settings.features}

    def classify(self, regions: tf.Tensor, training: bool) -> tuple[tf.Tensor, NoveltyFeatures]:
        parts = self.feature_parts(regions)
        components = self.pca(fused(parts))
        shapes = {name: part for name, part in parts.items() if name != "lbp"}
        texture = _near_and_far(parts["lbp"]) if "lbp" in parts else components
        return self.svm(components), NoveltyFeatures(texture, fused(shapes) if shapes else components)

    def export_obstacle(self) -> str | None:
        if self.settings.descriptor == "surf" and "words" in self.settings.features:
            return 'SURF runs in Python, which TF Serving lacks; train with descriptor="sift" to export'
        return None

    def adapt(self, x: Any, y: Any, steps: int | None, groups: Any) -> dict[str, Any]:
        """Fit the vocabulary, the PCA and the SVM, on frames and labels or on a dataset of both.

        Labels are class names or indices. `loss` and `accuracy` are on frames held out in turn from the SVM.
        """

        def read() -> Iterable[tuple[np.ndarray, np.ndarray]]:
            return labelled_batches(x, y, self.classes, self.frames_per_call, steps)

        counts = np.bincount(np.concatenate([labels for _, labels in read()]), minlength=len(self.classes))
        self._check_counts(counts)
        groups = np.arange(counts.sum()) if groups is None else np.asarray(groups)
        if groups.shape != (counts.sum(),):
            raise InputError(f"groups has shape {groups.shape}; give one for each of {counts.sum()} frames")
        self.forget_novelty()
        if "words" in self.settings.features:
            self._fit_vocabulary(read(), _VOCABULARY_FRAMES / counts.sum())
        views = int(np.clip(_MAX_ROWS // counts.sum(), 1, self.settings.views))
        rows, labels, frames = self._view_features(read(), views)
        self.pca.adapt(rows)
        held_out = self.svm.adapt(self.pca(rows), labels, groups[frames])
        return {
            "loss": -np.log(held_out[np.arange(len(labels)), labels].clip(1e-7)).mean(),
            "accuracy": np.mean(held_out.argmax(axis=1) == labels),
        }

    def measure(self, x: Any, y: Any, steps: int | None) -> dict[str, Any]:
        losses = []
        for images, labels in labelled_batches(x, y, self.classes, self.frames_per_call, steps):
            probabilities = self.predict(images)["probabilities"]
            losses.append(keras.losses.sparse_categorical_crossentropy(labels, probabilities))
            figures = self.compute_metrics(images, tf.constant(labels), tf.constant(probabilities))
        return figures | {"loss": np.concatenate(losses).mean()}

    def _check_counts(self, counts: np.ndarray) -> None:
        if np.count_nonzero(counts) < 2:
            raise InputError(f"the frames show fewer than two of the classes {', '.join(self.classes)}")
        if absent := [name for name, count in zip(self.classes, counts, strict=True) if not count]:
            warnings.warn(
                f"no frame is of class {', '.join(absent)}: it will never be predicted", stacklevel=3
            )

    def _fit_vocabulary(self, batches: Iterable[tuple[np.ndarray, np.ndarray]], share: float) -> None:
        rng = np.random.default_rng(self.settings.seed)

        @tf.function(input_signature=[self.input_signature(), tf.TensorSpec((), tf.bool)], autograph=False)
        def describe(images: tf.Tensor, mirror: tf.Tensor) -> tf.Tensor:
            regions = self.regions(images)
            return self.descriptor(self.diffusion(tf.where(mirror, tf.reverse(regions, [2]), regions)))

        chosen = (images[rng.random(len(images)) < share] for images, _ in batches)
        self.bag_of_words.adapt(
            describe(images, self.settings.views > 1 and index % 2 == 1)
            for index, images in enumerate(chosen)
            if len(images)
        )

    def _view_features(
        self, batches: Iterable[tuple[np.ndarray, np.ndarray]], views: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The fused features of every view, with its label and the index of its frame."""
        rng = np.random.default_rng(self.settings.seed)
        region = tf.TensorSpec([None, *self.settings.region_size, 1])
        cut = tf.function(self.regions, [self.input_signature(), tf.TensorSpec([None, 4])], autograph=False)
        turn = tf.function(_turned, [region, tf.TensorSpec([None])], autograph=False)
        describe = tf.function(lambda regions: fused(self.feature_parts(regions)), [region], autograph=False)
        rows, labels, frames, done = [], [], [], 0
        for images, batch_labels in batches:
            count = len(images)
            upright = cut(images, np.zeros((count, 4), np.float32))
            for view in range(views):
                regions = upright
                if view >= 2:
                    chance = rng.uniform(-1, 1, (count, 5)).astype(np.float32)
                    regions = turn(cut(images, chance[:, :4]), _TURN_RADIANS * chance[:, 4])
                rows.append(describe(tf.reverse(regions, [2]) if view % 2 else regions).numpy())
                labels.append(batch_labels)
                frames.append(done + np.arange(count))
            done += count
        return np.concatenate(rows), np.concatenate(labels), np.concatenate(frames)


def _near_and_far(lbp: tf.Tensor) -> tf.Tensor:
    """The patterns of the region's upper and lower half: speckle widens with depth in ultrasound alone."""
    cells = tf.reshape(lbp, [-1, lbp.shape[1] // BIN_COUNT, BIN_COUNT])
    half = (cells.shape[1] + 1) // 2
    return tf.sqrt(tf.concat([tf.reduce_mean(cells[:, :half], 1), tf.reduce_mean(cells[:, -half:], 1)], 1))


def _turned(regions: tf.Tensor, radians: tf.Tensor) -> tf.Tensor:
    """Each region turned about its centre."""
    x, y = (regions.shape[2] - 1) / 2, (regions.shape[1] - 1) / 2
    cos, sin, zero = tf.cos(radians), tf.sin(radians), tf.zeros_like(radians)
    transforms = tf.stack([cos, -sin, x - cos * x + sin * y, sin, cos, y - sin * x - cos * y, zero, zero], 1)
    return keras.ops.image.affine_transform(regions, transforms, data_format="channels_last")
