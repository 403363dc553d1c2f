"""Giving a trained detector its close-up of the head. The detector's own weights stay as they are."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from tfsono import zoo
from tfsono.anatomy import PLANES
from tfsono.data.augment import Augmentation, warp_image
from tfsono.data.labels import LabelledFrame, plane_index
from tfsono.data.readers import read_image
from tfsono.layers import TurnedWindow
from tfsono.layers.image import windows
from tfsono.training import head_frames, imagenet
from tfsono.training.folding import transfer
from tfsono.training.logistic import fit_logistic
from tfsono.training.loop import fit_resumably
from tfsono.training.recipes import Job
from tfsono.zoo.detection.detector import Detector
from tfsono.zoo.head.close_up import REACH, build_network
from tfsono.zoo.model import leaf_layers

_SIZE = (128, 176)
_MARGIN = 1.5  # training windows are cut wider, so that turning one brings in no black
_FINDER_BATCHES = 100
_STEPS = 800
_BATCH_SIZE = 24
_AUGMENTATION = Augmentation(zoom=(0.83, 1.2), shift=0.035)


def with_close_up(detector: Detector, frames: Sequence[LabelledFrame], job: Job) -> Detector:
    """A copy whose plane logits are the mean of the detector's own and the close-up's."""
    model = type(detector).from_config(
        {**detector.get_config(), "close_up_size": _SIZE, "precision": detector.precision}
    )
    trained = dict(leaf_layers(detector))
    for name, layer in leaf_layers(model):
        if name in trained and layer is not model.plane_classifier:
            layer.set_weights(trained[name].get_weights())
    _fit_finder(model, frames, job)
    kernel, bias = _fit_network(model, [frame for frame in frames if plane_index(frame.plane) >= 0], job)
    own_kernel, own_bias = detector.plane_classifier.get_weights()
    model.plane_classifier.set_weights([np.vstack([own_kernel, kernel]) / 2, (own_bias + bias) / 2])
    return model


def _fit_finder(model: Detector, frames: Sequence[LabelledFrame], job: Job) -> None:
    """A logistic regression from each cell's features to whether `head_unet` calls it head."""
    outliner = zoo.load("head_unet", mirror=False)

    @tf.function(autograph=False)
    def cells(images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        canvas, placement = model.fit_to_canvas(images)
        features = model.features(canvas, training=False)
        grid = features.coarse.shape[1:3]
        described = tf.concat([tf.image.resize(x, grid) for x in (features.coarse, features.context)], -1)
        mask = tf.cast(outliner(images)["mask"], tf.float32)
        cover = windows.resample(mask, windows.coarser(placement, canvas.shape[1] / grid[0]), grid)
        return tf.reshape(described, [-1, described.shape[-1]])[::3], tf.reshape(cover, [-1])[::3] > 0.5

    stream = head_frames.training_stream(frames, model.classes, 8, job.seed, 0)
    batches = [cells(images) for images, _ in stream.take(min(job.steps or _FINDER_BATCHES, _FINDER_BATCHES))]
    features, is_head = (np.concatenate(part) for part in zip(*batches, strict=True))
    if not is_head.any():  # the default window is then the best there is
        features, is_head = np.vstack([features, features[:1]]), np.append(is_head, True)
    kernel, bias = fit_logistic(features, is_head, cost=0.01, iterations=300)
    near, far = (model.close_up.finder.get_layer(name) for name in ("near", "far"))
    near_kernel, far_kernel = np.split(kernel[None, None], [near.kernel.shape[2]], axis=2)
    near.set_weights([near_kernel, bias])
    far.set_weights([far_kernel, np.zeros(1)])


def _wide_windows(model: Detector, frames: Sequence[LabelledFrame]) -> list[np.ndarray]:
    window = TurnedWindow([round(side * _MARGIN) for side in _SIZE], REACH * _MARGIN)

    @tf.function(input_signature=[model.input_signature()], autograph=False)
    def cut(images: tf.Tensor) -> tf.Tensor:
        canvas, _ = model.fit_to_canvas(images)
        features = model.features(canvas, training=False)
        wide = window(canvas, model.close_up.head_cover(features.coarse, features.context))
        return tf.cast(tf.round(wide[0, ..., 0]), tf.uint8)

    return [cut(read_image(frame.image)[None, ..., None]).numpy() for frame in frames]


def _fit_network(model: Detector, frames: Sequence[LabelledFrame], job: Job) -> list[np.ndarray]:
    """Train the close-up's network from ImageNet, and return its own last layer."""
    wide = _wide_windows(model, frames)
    planes = np.eye(len(PLANES), dtype=np.float32)[[plane_index(frame.plane) for frame in frames]]
    middle = tuple(slice(round(side * (_MARGIN - 1) / 2), round(side * (_MARGIN + 1) / 2)) for side in _SIZE)

    def changed(window: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        moved = warp_image(window, _AUGMENTATION.draw_warp(window.shape, rng))[middle]
        return _AUGMENTATION.change_appearance(moved, rng)[..., None]

    def draw(step: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([job.seed, step])
        chosen = rng.integers(len(frames), size=_BATCH_SIZE)
        return np.array([changed(wide[index], rng) for index in chosen], np.float32), planes[chosen]

    def batch(step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        images, targets = tf.numpy_function(draw, [step], [tf.float32, tf.float32])
        return tf.ensure_shape(images, [None, *_SIZE, 1]), tf.ensure_shape(targets, [None, len(PLANES)])

    network = build_network(_SIZE, model.precision, batch_norm=True)
    imagenet.load_resnet18(network, freeze_stem=True)
    classifier = keras.layers.Dense(len(PLANES), kernel_initializer="zeros")
    fit_resumably(
        keras.Model(network.input, classifier(network.output)),
        lambda step: tf.data.Dataset.counter(step).map(batch).prefetch(2),
        steps=job.steps or _STEPS,
        peak_rate=2e-3,
        checkpoint=job.checkpoint("close-up"),
        loss=keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.1),
    )
    transfer(network, model.close_up.network)
    return classifier.get_weights()
