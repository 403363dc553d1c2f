"""Training by gradient descent, on one device or several."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from tfsono.errors import InputError
from tfsono.zoo.core.compiled_loss import check_loss
from tfsono.zoo.core.optimizer import FusedAdam
from tfsono.zoo.model import ZooModel

SCORED = "scored"  # beside the loss terms: the `(y_true, y_pred)` that compiled metrics get


class GradientModel(ZooModel):
    """A zoo model that `fit` trains by gradient descent. An architecture writes `loss_terms`.

    `compile(loss_weights=...)` weighs the terms, by name or in the order of `loss_names`. `sample_weight`
    is one number a frame.
    """

    loss_names: ClassVar[tuple[str, ...]]
    # If so, `loss_terms` gives `SCORED`, and a compiled loss as its first term.
    takes_loss_and_metrics: ClassVar[bool] = False
    default_loss_terms: ClassVar[tuple[str, ...]] = ()  # further terms that a compiled loss replaces
    takes_class_weight: ClassVar[bool] = False  # Keras makes it a sample weight, from each frame's class
    validation_metrics: ClassVar[tuple[str, ...]] = ()  # by name; higher is better
    no_target: ClassVar[int] = 0  # what the targets of a frame that does not count are filled with
    tuning_rate = 3e-4

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._evaluating = False
        self._term_weights = self._weights_of_terms(None, self.loss_names)
        logged = self.loss_names if len(self.loss_names) > 1 else ()
        self.term_trackers = [keras.metrics.Mean(name=f"{term}_loss") for term in logged]

    @property
    def term_weights(self) -> dict[str, float]:
        """The weight of each term in use, as `compile` last set it."""
        return dict(self._term_weights)

    def loss_terms(self, images: Any, targets: Any, training: bool) -> dict[str, Any]:
        """Each of `loss_names`, with one value a frame."""
        raise NotImplementedError

    def unpack(self, data: Any) -> tuple[Any, Any]:
        """Images and targets from one batch of a dataset."""
        return keras.utils.unpack_x_y_sample_weight(data)[:2]

    def update_validation_metrics(self, images: Any, targets: Any) -> None:
        """Feed `validation_metrics`, which are too costly to keep while training."""

    def tuning_optimizer(self) -> keras.Optimizer:
        return FusedAdam(self.tuning_rate, global_clipnorm=10.0)

    # What the user asks for

    def compile_for_tuning(self) -> None:
        self.compile(optimizer=self.tuning_optimizer(), metrics=list(self.default_metrics) or None)

    def compile(
        self,
        optimizer: Any = None,
        loss: Any = None,
        loss_weights: Any = None,
        metrics: Any = None,
        weighted_metrics: Any = None,
        **options: Any,
    ) -> None:
        """As in Keras. Without an optimizer, the model gets the one that `zoo.load` gives it."""
        if not self.takes_loss_and_metrics and (loss or metrics or weighted_metrics):
            raise InputError(
                f"{self.name} brings its own losses and metrics, and takes no others; loss_weights can "
                f"weigh its terms: {', '.join(self.loss_names)}"
            )
        if loss:
            check_loss(loss)
        names = tuple(name for name in self.loss_names if not (loss and name in self.default_loss_terms))
        self._term_weights = self._weights_of_terms(loss_weights, names)
        optimizer = optimizer or self.tuning_optimizer()
        super().compile(optimizer, loss, loss_weights, metrics, weighted_metrics, **options)
        self.loss = loss  # Keras would keep that of an earlier call

    @staticmethod
    def _weights_of_terms(given: Any, names: tuple[str, ...]) -> tuple[tuple[str, float], ...]:
        if given is None or isinstance(given, Mapping):
            by_name = {str(name).removesuffix("_loss"): weight for name, weight in (given or {}).items()}
            weights = list((dict.fromkeys(names, 1.0) | by_name).values())
        else:
            weights = np.ravel(given).tolist()
        usable = all(isinstance(weight, Real) and 0 <= float(weight) < math.inf for weight in weights)
        if len(weights) != len(names) or not usable:
            raise InputError(f"loss_weights is {given!r}; give numbers from 0 for {', '.join(names)}")
        return tuple(zip(names, map(float, weights), strict=True))

    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """As in Keras. The labels of tfsono's datasets are matched to `classes` by name."""
        options = self.fit_options(args, kwargs)
        options["class_weight"] = self.use_class_weight(options.get("class_weight"))
        if isinstance(options["x"], tf.data.Dataset):
            options.setdefault("shuffle", False)  # a dataset shuffles itself, and Keras would warn
        # Keras knows which way is better only for metrics given to `compile`.
        for callback in tf.nest.flatten(options.get("callbacks")):
            if (getattr(callback, "monitor", None) or "").removeprefix("val_") in self.validation_metrics:
                callback.mode = "max" if callback.mode == "auto" else callback.mode
        return super().fit(**options)

    def train_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, class_weight: Any = None, **options: Any
    ) -> Any:
        return super().train_on_batch(x, y, sample_weight, self.use_class_weight(class_weight), **options)

    def evaluate(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        self._evaluating = True
        try:
            return super().evaluate(self.matched(x), *args, **kwargs)
        finally:
            self._evaluating = False

    def test_on_batch(self, *args: Any, **kwargs: Any) -> Any:
        self._evaluating = True
        try:
            return super().test_on_batch(*args, **kwargs)
        finally:
            self._evaluating = False

    def use_class_weight(self, given: Mapping[Any, float] | None) -> dict[int, float] | None:
        """Check `class_weight`, and return what Keras is to turn into sample weights."""
        if given and not self.takes_class_weight:
            raise InputError(
                f"{self.name} takes no class_weight, since a frame holds several classes; use sample_weight"
            )
        return dict(enumerate(class_weights(given, self.classes))) if given else None

    # A step

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> tf.Tensor:
        """The batch's loss, for a training loop of one's own.

        Losses need more than the final answers, so it runs the network itself, and `y_pred` is not needed.
        """
        return self._batch_loss(self._run_batch((x, y, sample_weight), training))

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            losses = self._run_batch(data, training=True)
            loss = self.optimizer.scale_loss(self._batch_loss(losses))
        weights = self.trainable_weights
        gradients = tape.gradient(loss, [weight.value for weight in weights], unconnected_gradients="zero")
        self.optimizer.apply(gradients, weights)
        return self._logs(losses)

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        return self._logs(self._run_batch(data, training=False))

    def _run_batch(self, data: Any, training: bool) -> dict[str, tf.Tensor]:
        """Each frame's `loss` and its terms, under their names in the logs. It also feeds the metrics."""
        images, targets = self.unpack(data)
        frames = images["images"] if isinstance(images, Mapping) else images
        self._check_levels(frames)
        if len(frames.shape) == 3:  # grey frames without a channel axis, as `predict` takes them
            images = (
                {**images, "images": frames[..., None]} if isinstance(images, Mapping) else frames[..., None]
            )
        count = tf.shape(frames)[0]
        sample_weight = _one_a_frame(keras.utils.unpack_x_y_sample_weight(data)[2], count)
        if self.distribute_strategy.num_replicas_in_sync > 1:
            # A replica that got no frames runs on a blank one, as kernels need.
            images, targets = _at_least_one(images, 0), _at_least_one(targets, self.no_target)
        if not training:
            self.update_validation_metrics(images, targets)
        terms = tf.nest.map_structure(lambda part: part[:count], self.loss_terms(images, targets, training))
        if SCORED in terms:
            wanted, found = terms[SCORED]
            spread = tf.reshape(sample_weight, [-1, *[1] * (found.shape.rank - 2)])
            self.compute_metrics(images, wanted, found, tf.broadcast_to(spread, tf.shape(found)[:-1]))
        losses = {"loss": tf.zeros_like(sample_weight) + sum(self.losses)}  # a user's regularizers
        for name, weight in self._term_weights:
            term = sample_weight * terms[name]
            losses[f"{name}_loss"] = (
                tf.debugging.check_numerics(term, f"the {name} loss") if training else term
            )
            losses["loss"] += weight * losses[f"{name}_loss"] if weight else 0.0
        return losses

    def _check_levels(self, frames: Any) -> None:
        """`predict` refuses frames in 0..1, and a model that had learnt from them would be useless."""
        if self.input_dtype_name == "uint8" and tf.as_dtype(frames.dtype).is_floating:
            darkest, brightest = tf.reduce_min(frames), tf.reduce_max(frames)
            is_normalized = (darkest < 0) & (brightest < 16) | (brightest > 0) & (brightest <= 1)
            tf.debugging.Assert(~is_normalized, ["frames must be in 0..255, not normalised"])

    def _batch_loss(self, losses: dict[str, tf.Tensor]) -> tf.Tensor:
        # Replicas' gradients are summed, and their shares of a batch may differ.
        count = tf.cast(tf.size(losses["loss"]), tf.float32)
        return tf.reduce_sum(losses["loss"]) / tf.distribute.get_replica_context().all_reduce("sum", count)

    def _logs(self, losses: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        for tracker in self.metrics:
            if tracker.name in losses:
                tracker.update_state(losses[tracker.name])
        logs = self.get_metrics_result()
        # Across workers Keras averages logs along their first axis, which a scalar lacks.
        strategy = self.distribute_strategy
        across_workers = isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy) and (
            strategy.num_replicas_in_sync > len(strategy.extended.worker_devices)
        )
        return {name: value[None] for name, value in logs.items()} if across_workers else logs

    def get_metrics_result(self) -> dict[str, Any]:
        unfed = [
            *(() if self._evaluating else self.validation_metrics),
            *(f"{name}_loss" for name in self.default_loss_terms if self.loss),
        ]
        return {name: value for name, value in super().get_metrics_result().items() if name not in unfed}

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        # Keras's private hook. The layers are built already, and its probe batch fails across workers.
        if not self.optimizer.built:
            with self.distribute_strategy.scope():
                self.optimizer.build(self.trainable_weights)

    # Saving

    def get_compile_config(self) -> dict[str, Any]:
        config = super().get_compile_config()
        return config and {**config, "has_optimizer_state": self.optimizer.built}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras always expects optimizer state, and warns about a model that was saved before any `fit`.
        options = keras.saving.deserialize_keras_object(config)
        has_optimizer_state = options.pop("has_optimizer_state")
        # Format 1 files may hold options that had no effect when they were saved.
        if not self.takes_loss_and_metrics:
            options |= dict.fromkeys(("loss", "metrics", "weighted_metrics"))
        try:
            self.compile(**options)
        except InputError:
            self.compile(optimizer=options["optimizer"], metrics=options["metrics"])
        if has_optimizer_state:
            self.optimizer.build(self.trainable_weights)

    def compile_like(self, source: ZooModel) -> None:
        super().compile_like(source)
        if source.optimizer.built:
            self.optimizer.set_weights([variable.numpy() for variable in source.optimizer.variables])


def class_weights(given: Mapping[Any, float], classes: list[str]) -> list[float]:
    """One weight a class, from weights by name or index. A class that is left out weighs 1."""
    weights = dict.fromkeys(range(len(classes)), 1.0)
    for key, weight in given.items():
        index = classes.index(key) if key in classes else key
        if index not in weights or not 0 <= weight < math.inf:
            raise InputError(
                f"class_weight gives {weight} for {key!r}; give numbers from 0 for {', '.join(classes)}, "
                "by name or index"
            )
        weights[index] = float(weight)
    return list(weights.values())


def _one_a_frame(sample_weight: Any, count: tf.Tensor) -> tf.Tensor:
    if sample_weight is None:
        return tf.ones([count])
    parts = tf.nest.flatten(sample_weight)  # Keras repeats the weights for each key of the targets
    if any(side != 1 for part in parts for side in part.shape[1:]):
        raise InputError("sample_weight must be one number a frame")
    weights = tf.stack([tf.reshape(tf.cast(part, tf.float32), [count]) for part in parts])
    tf.debugging.Assert(tf.reduce_all(weights == weights[0]), ["sample_weight must be one number a frame"])
    return weights[0]


def _at_least_one(parts: Any, fill: int) -> Any:
    def padded(part: tf.Tensor) -> tf.Tensor:
        room = tf.maximum(1 - tf.shape(part), 0)
        whole = tf.pad(part, tf.stack([0 * room, room], axis=1), constant_values=tf.cast(fill, part.dtype))
        return tf.ensure_shape(whole, [None, *part.shape[1:]])

    return tf.nest.map_structure(padded, parts)
