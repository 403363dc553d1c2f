"""What every model of the zoo can do: predict on any frames, fit, change classes, save."""

import dataclasses
import json
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from tfsono.data.labels import check_disjoint
from tfsono.errors import InputError
from tfsono.zoo.core.frames import MAX_PIXELS_A_CALL, batches, collected
from tfsono.zoo.core.optimizer import FusedAdam
from tfsono.zoo.core.precision import PRECISIONS, host_precision, precision_scope

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Settings:
    """An architecture's options, as plain JSON values. Each architecture extends it."""

    classes: Sequence[str] = ()


def leaf_layers(model: keras.Model, prefix: str = "") -> Iterator[tuple[str, keras.Layer]]:
    """Every layer that holds weights, under a name that is the same in every process."""
    for layer in model.layers:
        if isinstance(layer, keras.Model):
            yield from leaf_layers(layer, f"{prefix}{layer.name}/")
        elif layer.weights:
            yield prefix + layer.name, layer


class ZooModel(keras.Model):
    """A Keras model that takes raw frames and gives final answers, so that no two ways to run it disagree.

    An architecture sets `settings_type` and `task`, and writes `create_layers`, `call` and `loss_terms`.
    Its layers with weights have fixed names, which are the keys of the shipped weight files.

    Args:
        precision: `"float32"` or `"mixed_bfloat16"`; by default the faster on this machine. It is not saved.
        **settings: fields of `settings_type`.
    """

    settings_type: ClassVar[type[Settings]]
    task: ClassVar[str]
    input_dtype_name: ClassVar[str] = "uint8"
    loss_names: ClassVar[tuple[str, ...]] = ()
    validation_metrics: ClassVar[tuple[str, ...]] = ()  # by name; higher is better
    optional_inputs: ClassVar[tuple[str, ...]] = ()  # of `input_signature`; zeros stand for "not given"
    frame_sized_outputs: ClassVar[tuple[str, ...]] = ()  # `(batch, height, width, ...)`, such as a mask
    # Layers or weights whose last axis runs over classes: (leading slots, slots a class).
    class_layers: ClassVar[dict[str, tuple[int, int]]] = {}
    no_target: ClassVar[int] = 0  # what the targets of a frame that does not count are filled with
    frames_per_call = 8
    pixels_per_call = MAX_PIXELS_A_CALL
    tuning_rate = 3e-4

    def __init__(self, precision: str | None = None, name: str | None = None, **settings: Any) -> None:
        super().__init__(name=name, dtype="float32")
        if precision not in (None, *PRECISIONS):
            raise InputError(f"precision {precision!r} is unknown; choose from {', '.join(PRECISIONS)}")
        known = [field.name for field in dataclasses.fields(self.settings_type)]
        if unknown := set(settings) - set(known):
            raise InputError(
                f"{self.name} has no setting {', '.join(sorted(unknown))}; it has {', '.join(known)}"
            )
        self.settings: Any = self.settings_type(**settings)
        names = self.settings.classes
        if isinstance(names, str) or not len(names) or len(set(names)) < len(names):
            raise InputError(f"classes must be a list of different names, not {names!r}")
        self.precision = precision or host_precision()
        self.identity = f"{self.name}@unsaved"  # name and short hash of the file that it came from
        # Under XLA these models are slower on a CPU, unmeasured on a GPU, and blind to a non-finite loss.
        self.supports_jit = False
        self._evaluating = False
        self.active_losses = self.loss_names  # a schedule may train on some of them
        self.term_trackers = [keras.metrics.Mean(name=f"{term}_loss") for term in self.loss_names]
        # A plain function's cache is invisible to Keras, which would try to save a dictionary.
        traces: dict[Hashable, Callable[..., Any]] = {}
        self._traces = lambda: traces
        with precision_scope("float32"):
            self.create_layers()
        self.built = True

    def create_layers(self) -> None:
        """Make and build every layer. Convolutions go inside `precision_scope(self.precision)`."""
        raise NotImplementedError

    def loss_terms(self, images: Any, targets: Any, training: bool) -> dict[str, tf.Tensor]:
        """Each of `loss_names`, with one value a frame."""
        raise NotImplementedError

    def unpack(self, data: Any) -> tuple[Any, Any]:
        """Images and targets from one batch of a dataset."""
        images, targets, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
        if sample_weight is not None:
            raise InputError(
                "zoo models take no sample or class weights; repeat frames in the dataset instead"
            )
        return images, targets

    def update_validation_metrics(self, images: Any, targets: Any) -> None:
        """Feed `validation_metrics`, which are too costly to keep while training."""

    def freeze_for_tuning(self) -> None:
        """Freeze what a small labelled set should not move."""

    def export_obstacle(self) -> str | None:
        """Why stock operations cannot express this model, if they cannot."""
        return None

    def exportable_parts(self) -> dict[str, Any]:
        """Concrete functions, by name, for the parts on either side of an `export_obstacle`."""
        return {}

    def output_state(self) -> Hashable:
        """Whatever decides the set of outputs; `predict` is traced again when it changes."""
        return None

    @property
    def classes(self) -> list[str]:
        return list(self.settings.classes)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        # TensorFlow skips an assignment that changes nothing, which would leave frozen parts frozen.
        if name == "trainable":
            for layer in (*self.layers, *(leaf for _, leaf in leaf_layers(self))):
                layer.trainable = value

    def tuning_optimizer(self) -> keras.Optimizer:
        return FusedAdam(self.tuning_rate, global_clipnorm=10.0)

    def compile_for_tuning(self) -> None:
        self.compile(optimizer=self.tuning_optimizer())

    # Prediction

    def predict(
        self, x: Any, batch_size: int | None = None, verbose: Any = 0, **options: Any
    ) -> dict[str, Any]:
        """The answers for a batch array, a list of frames of any sizes, or a dataset.

        Each frame's result is what it would be alone. An output whose size follows the frame's is a
        list when sizes differ. `options`, such as `pass_mark`, go to `call`.
        """
        traced = self.traced(**options)
        inputs = self.input_batches(x, batch_size or self.frames_per_call)
        return collected({key: value.numpy() for key, value in traced(batch).items()} for batch in inputs)

    def input_batches(self, x: Any, batch_size: int) -> Iterator[Any]:
        """What `predict` was given, as batches that fit `input_signature`."""
        return batches(x, batch_size, self.input_dtype_name, self.pixels_per_call)

    def input_signature(self) -> Any:
        return tf.TensorSpec([None, None, None, None], self.input_dtype_name, name="images")

    def traced(self, **options: Any) -> tf.types.experimental.PolymorphicFunction:
        """`call` as one graph for frames of every size. Keras's own `predict` retraces on new sizes."""
        key, traces = (self.output_state(), *sorted(options.items())), self._traces()
        if key not in traces:
            traces[key] = tf.function(
                lambda inputs: self(inputs, training=False, **options),
                input_signature=[self.input_signature()],
                autograph=False,
            )
        return traces[key]

    # Training

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        images, targets, count = self._unpack_for_replica(data)
        with tf.GradientTape() as tape:
            terms = self.loss_terms(images, targets, training=True)
            muted = set(self.loss_names) - set(self.active_losses)
            terms = {
                name: (tf.zeros_like(term) if name in muted else term)[:count] for name, term in terms.items()
            }
            checked = [tf.debugging.check_numerics(term, f"the {name} loss") for name, term in terms.items()]
            # Replicas' gradients are summed, and their shares of a batch may differ.
            frames = tf.distribute.get_replica_context().all_reduce("sum", tf.cast(count, tf.float32))
            loss = self.optimizer.scale_loss(tf.reduce_sum(checked) / frames)
        weights = self.trainable_weights
        gradients = tape.gradient(loss, [weight.value for weight in weights], unconnected_gradients="zero")
        self.optimizer.apply(gradients, weights)
        return self._logs(terms)

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        images, targets, count = self._unpack_for_replica(data)
        self.update_validation_metrics(images, targets)
        terms = self.loss_terms(images, targets, training=False)
        return self._logs({name: term[:count] for name, term in terms.items()})

    def _unpack_for_replica(self, data: Any) -> tuple[Any, Any, tf.Tensor]:
        """Also the number of frames. A replica that got none runs on a blank one, as kernels need."""
        batch = self.unpack(data)
        count = tf.shape(tf.nest.flatten(batch)[0])[0]
        if self.distribute_strategy.num_replicas_in_sync > 1:
            images, targets = batch
            batch = (_at_least_one(images, 0), _at_least_one(targets, self.no_target))
        return *batch, count

    def _logs(self, terms: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        values = {
            "loss": tf.add_n(list(terms.values())),
            **{f"{name}_loss": term for name, term in terms.items()},
        }
        for tracker in self.metrics:
            if tracker.name in values:
                tracker.update_state(values[tracker.name])
        logs = self.get_metrics_result()
        # Across workers Keras averages logs along their first axis, which a scalar lacks.
        strategy = self.distribute_strategy
        across_workers = isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy) and (
            strategy.num_replicas_in_sync > len(strategy.extended.worker_devices)
        )
        return {name: value[None] for name, value in logs.items()} if across_workers else logs

    def get_metrics_result(self) -> dict[str, Any]:
        if self._evaluating or not self.validation_metrics:
            return super().get_metrics_result()
        return {
            metric.name: metric.result()
            for metric in self.metrics
            if metric.name not in self.validation_metrics
        }

    def mark_unsaved(self) -> None:
        """The weights are no longer those of the file that `identity` names."""
        self.identity = self.identity.partition("@")[0] + "@unsaved"

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        self.mark_unsaved()
        if isinstance(x, tf.data.Dataset):
            kwargs.setdefault("shuffle", False)  # a dataset shuffles itself, and Keras would warn
        if list(getattr(x, "classes", self.classes)) != self.classes:
            raise InputError(
                f"the dataset's classes are {list(x.classes)} and the model's {self.classes}; "
                "make the dataset with classes=model.classes, or load the model with classes=[...]"
            )
        check_disjoint(*(getattr(part, "records", ()) for part in (x, kwargs.get("validation_data"))))
        # Keras knows which way is better only for metrics given to `compile`.
        for callback in tf.nest.flatten(kwargs.get("callbacks")):
            if getattr(callback, "monitor", "").removeprefix("val_") in self.validation_metrics:
                callback.mode = "max" if callback.mode == "auto" else callback.mode
        return super().fit(x, *args, **kwargs)

    def evaluate(self, *args: Any, **kwargs: Any) -> Any:
        self._evaluating = True
        try:
            return super().evaluate(*args, **kwargs)
        finally:
            self._evaluating = False

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        # The layers are built already, and Keras's probe batch fails under MultiWorkerMirroredStrategy.
        if self.optimizer is not None and not self.optimizer.built:
            with self.distribute_strategy.scope():
                self.optimizer.build(self.trainable_weights)

    # Copying and saving

    def named_weights(self) -> dict[str, keras.Variable]:
        return {
            f"{name}/{index}": weight
            for name, layer in leaf_layers(self)
            for index, weight in enumerate(layer.weights)
        }

    def copy(self, precision: str | None = None, **changes: Any) -> Self:
        """An uncompiled copy with other settings. Of other `classes`, the shared ones keep their weights."""
        twin = type(self).from_config(
            {**self.get_config(), **changes, "precision": precision or self.precision}
        )
        twin.identity = self.identity
        old_weights = self.named_weights()
        for name, weight in twin.named_weights().items():
            layout = self.class_layers.get(name) or self.class_layers.get(name.rpartition("/")[0])
            value = old_weights[name].numpy() if name in old_weights else None
            if layout and value is not None:
                value = _moved(value, self.classes, weight.numpy(), twin.classes, *layout)
            if value is None or value.shape != tuple(weight.shape):
                raise InputError(
                    f"these settings change the shape of {name}; use `zoo.build` for a new network"
                )
            weight.assign(value)
        return twin

    def get_config(self) -> dict[str, Any]:
        return {
            **json.loads(json.dumps(dataclasses.asdict(self.settings))),
            "name": self.name,
            "format_version": FORMAT_VERSION,
            "frozen": [name for name, layer in leaf_layers(self) if not layer.trainable],
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        settings = dict(config)
        if settings.pop("format_version") > FORMAT_VERSION:
            raise InputError("this model was saved by a newer tfsono; upgrade to open it")
        frozen = set(settings.pop("frozen", ()))
        model = cls(**settings)
        for name, layer in leaf_layers(model):
            layer.trainable = name not in frozen
        for part in model.layers:
            if isinstance(part, keras.Model) and not part.trainable_weights:
                part.trainable = False  # so that setting it to True thaws its layers
        return model

    def get_compile_config(self) -> dict[str, Any]:
        config = super().get_compile_config()
        return config and {
            **config,
            "has_optimizer_state": self.optimizer is not None and self.optimizer.built,
        }

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras always expects optimizer state, and warns about a model that was saved before any `fit`.
        options = keras.saving.deserialize_keras_object(config)
        has_optimizer_state = options.pop("has_optimizer_state")
        self.compile(**options)
        if has_optimizer_state:
            self.optimizer.build(self.trainable_weights)

    def get_build_config(self) -> None:
        """There is none: the constructor builds the model."""


def _at_least_one(parts: Any, fill: int) -> Any:
    def padded(part: tf.Tensor) -> tf.Tensor:
        room = tf.maximum(1 - tf.shape(part), 0)
        whole = tf.pad(part, tf.stack([0 * room, room], axis=1), constant_values=tf.cast(fill, part.dtype))
        return tf.ensure_shape(whole, [None, *part.shape[1:]])

    return tf.nest.map_structure(padded, parts)


def _moved(
    old: np.ndarray, old_classes: list[str], new: np.ndarray, new_classes: list[str], leading: int, width: int
) -> np.ndarray:
    """`new`, with the slots of the classes that it shares with `old` taken from there."""
    source = old.reshape(-1, leading + width * len(old_classes))
    target = new.reshape(-1, leading + width * len(new_classes)).copy()
    target[:, :leading] = source[:, :leading]
    for index, name in enumerate(new_classes):
        if name in old_classes:
            start = leading + width * old_classes.index(name)
            target[:, leading + width * index : leading + width * (index + 1)] = source[
                :, start : start + width
            ]
    return target.reshape(new.shape)
