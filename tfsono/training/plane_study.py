"""The heart paper's study on any labelled frames: its methods and its two sweeps, in folds by patient."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from sklearn.model_selection import StratifiedGroupKFold
from tqdm import tqdm

from tfsono import layers
from tfsono.data import ClassifiedFrame
from tfsono.data.labels.splits import patients_of
from tfsono.data.readers import read_image
from tfsono.errors import InputError
from tfsono.evaluation.classification import figures
from tfsono.training.planes import fit_network
from tfsono.zoo.core.frames import batches
from tfsono.zoo.planes.heart_planes import FEATURES, HeartPlanes, fused
from tfsono.zoo.planes.plane_networks import PlaneNetwork, ResNet18, SonoNet
from tfsono.zoo.planes.view_names import matching_class

CELL_SIZES = range(20, 31, 2)
VOCABULARIES = range(50, 601, 50)
FEATURE_SETS = {
    "LBP": ("lbp",),
    "HOG": ("hog",),
    "words": ("words",),
    "LBP+HOG": ("lbp", "hog"),
    "LBP+HOG+words": FEATURES,
}
NETWORKS: dict[str, type[PlaneNetwork]] = {"ResNet18": ResNet18, "SonoNet32": SonoNet}
_BATCH_SIZE = 16
_VOCABULARY_FRAMES = 256

Trial = tuple[str, str, Callable[[], np.ndarray]]  # the part of the study, its name, and its predictions


class Study:
    """Each method's held-out prediction for every frame. What needs no fitting is computed once.

    As in the source, the pipeline sees each frame once, with no mirrored or turned views.
    """

    def __init__(
        self, frames: Sequence[ClassifiedFrame], classes: Sequence[str], folds: int = 5, **settings: Any
    ) -> None:
        self.frames = frames
        self.pipeline = HeartPlanes(classes=classes, **settings)
        self.truth = np.array([self.pipeline.classes.index(frame.label) for frame in frames])
        self.patients = np.array(patients_of(frames))
        if not 2 <= folds <= min(len(set(self.patients)), np.bincount(self.truth).max()):
            raise InputError(f"{len(set(self.patients))} patients' frames cannot be cut into {folds} folds")
        splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=self.pipeline.settings.seed)
        self.folds = list(splitter.split(self.truth, self.truth, self.patients))
        smooth = tf.function(
            lambda images: self.pipeline.diffusion(self.pipeline.regions(images)),
            [self.pipeline.input_signature()],
            autograph=False,
        )
        stills = batches((read_image(frame.image) for frame in frames), _BATCH_SIZE, "uint8")
        self.regions = np.concatenate([smooth(batch) for batch in stills])
        self._unfitted, self._words = cache(self._compute_unfitted), cache(self._fit_words)
        self.classical = cache(self._cross_validate)

    def _compute_unfitted(self, layer: type[keras.Layer], *arguments: int) -> np.ndarray:
        return _mapped(layer(*arguments), self.regions)

    def _fit_words(self, descriptor: str, words: int, fold: int) -> np.ndarray:
        settings = self.pipeline.settings
        if descriptor == "surf":
            descriptors = self._unfitted(layers.SURF)
        else:
            descriptors = self._unfitted(layers.DenseSIFT, settings.descriptor_bin_size)
        sample = np.random.default_rng(settings.seed).permutation(self.folds[fold][0])[:_VOCABULARY_FRAMES]
        bag = layers.BagOfWords(words, settings.seed)
        bag.adapt(descriptors[sample])
        return _mapped(bag, descriptors)

    def _cross_validate(
        self, features: tuple[str, ...], cell_size: int, words: int, descriptor: str
    ) -> np.ndarray:
        predicted = np.empty_like(self.truth)
        pca_config, svm_config = self.pipeline.pca.get_config(), self.pipeline.svm.get_config()
        for fold, (train, test) in enumerate(self.folds):
            makers: dict[str, Callable[[], np.ndarray]] = {
                "lbp": partial(self._unfitted, layers.LocalBinaryPattern, cell_size),
                "hog": partial(self._unfitted, layers.HistogramOfGradients, cell_size),
                "words": partial(self._words, descriptor, words, fold),
            }
            rows = fused({name: makers[name]() for name in features}).numpy()
            pca, svm = layers.PCA.from_config(pca_config), layers.SVM.from_config(svm_config)
            pca.adapt(rows[train])
            svm.adapt(pca(rows[train]), self.truth[train], self.patients[train])
            predicted[test] = np.argmax(svm(pca(rows[test])), axis=1)
        return predicted

    def network(self, build: Callable[..., PlaneNetwork], steps: int, is_trained: bool = False) -> np.ndarray:
        predicted = np.empty_like(self.truth)
        for train, test in self.folds:
            with tempfile.TemporaryDirectory() as folder:
                model = fit_network(
                    build(classes=self.pipeline.classes),
                    [self.frames[row] for row in train],
                    steps,
                    Path(folder, "fold.weights.h5"),
                    self.pipeline.settings.seed,
                    is_trained,
                )
            predicted[test] = model.predict(read_image(self.frames[row].image) for row in test)["label"]
        return predicted

    def untuned(self, model: PlaneNetwork) -> np.ndarray:
        """The likeliest of the study's classes, which `model` must all know."""
        narrowed = model.copy(classes=self.pipeline.classes)
        return narrowed.predict(read_image(frame.image) for frame in self.frames)["probabilities"].argmax(
            axis=1
        )

    def _network_trials(
        self, steps: int, half_size: bool, trained: Mapping[str, PlaneNetwork]
    ) -> Iterator[Trial]:
        for name, network in NETWORKS.items() if steps else ():
            yield "methods", name, partial(self.network, _half_size(network) if half_size else network, steps)
        for name, model in trained.items():
            unknown = [view for view in self.pipeline.classes if not matching_class(view, model.classes)]
            if unknown and not steps:
                raise InputError(f"{name} does not know {', '.join(unknown)}; tune it, with --steps above 0")
            if not unknown:
                yield "methods", name, partial(self.untuned, model)
            if steps:
                yield "methods", f"{name}, tuned", partial(self.network, model.copy, steps, is_trained=True)

    def _classical_trials(self, surf: bool, sweeps: bool) -> Iterator[Trial]:
        settings = self.pipeline.settings
        cell_size, words, descriptor = settings.cell_size, settings.words, settings.descriptor
        for name, features in FEATURE_SETS.items():
            yield "methods", name, partial(self.classical, features, cell_size, words, descriptor)
            if surf and "words" in features:
                yield "methods", f"{name} (SURF)", partial(self.classical, features, cell_size, words, "surf")
        for size in CELL_SIZES if sweeps else ():
            yield "cell_size", str(size), partial(self.classical, FEATURES, size, words, descriptor)
        for size in VOCABULARIES if sweeps else ():
            yield "words", str(size), partial(self.classical, FEATURES, cell_size, size, descriptor)

    def run(
        self,
        network_steps: int,
        surf: bool = False,
        sweeps: bool = True,
        half_size: bool = False,
        trained: Mapping[str, PlaneNetwork] | None = None,
    ) -> dict[str, dict[str, Any]]:
        """Each trial's figures, under `methods`, `cell_size` and `words`.

        Args:
            network_steps: for each network and fold. With 0, no network is trained.
            half_size: give ResNet18 and SonoNet32 regions of half the height and width.
            trained: further networks by name. Each is tuned, and scored as it is if it knows every class.
        """
        # The networks come first, so that a failed download of ImageNet weights costs no work.
        trials = [
            *self._network_trials(network_steps, half_size, trained or {}),
            *self._classical_trials(surf, sweeps),
        ]
        results: dict[str, dict[str, Any]] = {}
        for part, name, predict in tqdm(trials, disable=None):
            scores = figures(self.truth, predict(), self.pipeline.classes, self.patients.tolist())
            results.setdefault(part, {})[name] = scores
        return results


def _half_size(network: type[PlaneNetwork]) -> Callable[..., PlaneNetwork]:
    height, width = network.settings_type.region_size
    return partial(network, region_size=(height // 2, width // 2))


def _mapped(layer: keras.Layer, inputs: np.ndarray) -> np.ndarray:
    traced = tf.function(layer, [tf.TensorSpec([None, *inputs.shape[1:]])], autograph=False)
    return np.concatenate(
        [traced(inputs[row : row + _BATCH_SIZE]) for row in range(0, len(inputs), _BATCH_SIZE)]
    )
