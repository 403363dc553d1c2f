"""What every model of the zoo can do: predict on any frames, check its data, change classes, save."""

import dataclasses
import inspect
import json
import pkgutil
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from tfsono.data.labels import check_disjoint
from tfsono.data.provenance import origins
from tfsono.errors import InputError
from tfsono.files import PathLike, atomic_path
from tfsono.zoo.core.class_order import moved_weights, relabelled
from tfsono.zoo.core.frames import MAX_PIXELS_A_CALL, batches, collected
from tfsono.zoo.core.precision import PRECISIONS, host_precision, precision_scope
from tfsono.zoo.core.setting_checks import check_settings
from tfsono.zoo.core.steps import first_steps
from tfsono.zoo.core.summary import described
from tfsono.zoo.core.weight_hash import WeightHash

FORMAT_VERSION = 1
_FIT_ARGUMENTS = tuple(inspect.signature(keras.Model.fit).parameters)[1:]


@dataclasses.dataclass(frozen=True)
class Settings:
    """An architecture's options, as plain JSON values. Each architecture extends it."""

    classes: Sequence[str] = ()


class BackboneParts(NamedTuple):
    prepare: Callable[[tf.Tensor], tf.Tensor]  # from raw frames to the trunk's input
    trunk: keras.Model  # from that to its stages' maps, finest first
    finders: Sequence[keras.Layer] = ()  # the layers with weights that `prepare` uses


def leaf_layers(model: keras.Model, prefix: str = "") -> Iterator[tuple[str, keras.Layer]]:
    """Every layer that holds weights, under a name that is the same in every process."""
    for layer in model.layers:
        if isinstance(layer, keras.Model):
            yield from leaf_layers(layer, f"{prefix}{layer.name}/")
        elif layer.weights:
            yield prefix + layer.name, layer


class ZooModel(keras.Model):
    """A Keras model that takes raw frames and gives final answers, so that no two ways to run it disagree.

    An architecture derives from `core.gradient.GradientModel` or `core.adapted.AdaptedModel`, sets
    `settings_type` and `task`, and writes `create_layers` and `call`. Its layers with weights have fixed
    names, which are the keys of the shipped weight files.

    Args:
        precision: `"float32"` or `"mixed_bfloat16"`; by default the faster on this machine. It is not saved.
        **settings: fields of `settings_type`.
    """

    settings_type: ClassVar[type[Settings]]
    task: ClassVar[str]
    input_dtype_name: ClassVar[str] = "uint8"
    default_metrics: ClassVar[tuple[str, ...]] = ()
    optional_inputs: ClassVar[tuple[str, ...]] = ()  # of `input_signature`; zeros stand for "not given"
    frame_sized_outputs: ClassVar[tuple[str, ...]] = ()  # `(batch, height, width, ...)`, such as a mask
    # Layers or weights whose last axis runs over classes: (leading slots, slots a class).
    class_layers: ClassVar[dict[str, tuple[int, int]]] = {}
    frames_per_call = 8
    pixels_per_call = MAX_PIXELS_A_CALL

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
        if not isinstance(names, list | tuple | np.ndarray) or not len(names) or len(set(names)) < len(names):
            raise InputError(f"classes must be a list of different names, not {names!r}")
        check_settings(self.settings)
        self.precision = precision or host_precision()
        self._source = (self.name, "", b"")  # a file's name and short hash, and the state that it gave
        self._hash_weights = WeightHash()
        # Under XLA these models are slower on a CPU, unmeasured on a GPU, and blind to a non-finite loss.
        self.supports_jit = False
        # A plain function's cache is invisible to Keras, which would try to save a dictionary.
        traces: dict[Hashable, Callable[..., Any]] = {}
        self._traces = lambda: traces
        with precision_scope("float32"):
            self.create_layers()
        self.built = True

    def create_layers(self) -> None:
        """Make and build every layer. Convolutions go inside `precision_scope(self.precision)`."""
        raise NotImplementedError

    def compile_for_tuning(self) -> None:
        """Compile as `zoo.load` and `zoo.build` do."""
        self.compile()

    def freeze_for_tuning(self) -> None:
        """Freeze what a small labelled set should not move."""

    def backbone_parts(self) -> BackboneParts:
        """What `zoo.backbone` is made of."""
        raise InputError(
            f"{self.name} has no convolutional trunk; choose a network, such as fetal_planes_cnn"
        )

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

    def summary(self, *args: Any, **kwargs: Any) -> None:
        described(self, self.input_signature()).summary(*args, **kwargs)

    # Identity

    @property
    def identity(self) -> str:
        """`name@hash` of the file that the model came from; `name@unsaved` if it now differs from that.

        It is worked out from every weight and setting, which takes some milliseconds: read it once a run.
        """
        name, short_hash, state = self._source
        return f"{name}@{short_hash if short_hash and state == self._state() else 'unsaved'}"

    def mark_source(self, name: str, short_hash: str) -> None:
        """Note that the model is now as this file has it."""
        self.output_state()  # which brings what an old file stored up to date
        self._source = (name, short_hash, self._state())

    def _state(self) -> bytes:
        weights = self._hash_weights([weight.value for weight in self.weights])
        return json.dumps(dataclasses.asdict(self.settings), default=str).encode() + weights

    # Prediction

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        steps: int | None = None,
        callbacks: Any = None,
        **options: Any,
    ) -> dict[str, Any]:
        """The answers for a batch array, a list of frames of any sizes, or a dataset.

        Each frame's result is what it would be alone. An output whose size follows the frame's is a
        list when sizes differ. `options`, such as `pass_mark`, go to `call`.
        """
        traced, parts = self.traced(**options), []
        inputs = self.input_batches(first_steps(x, steps, batch_size), batch_size or self.frames_per_call)
        callbacks = self.callback_list(callbacks, verbose, epochs=1, steps=None)
        self.stop_predicting = False
        callbacks.on_predict_begin()
        for step, batch in enumerate(inputs):
            callbacks.on_predict_batch_begin(step)
            parts.append({key: value.numpy() for key, value in traced(batch).items()})
            callbacks.on_predict_batch_end(step, {"outputs": parts[-1]})
            if self.stop_predicting:
                break
        callbacks.on_predict_end()
        return collected(parts)

    def predict_on_batch(self, x: Any) -> dict[str, Any]:
        return self.predict(x)

    def callback_list(self, callbacks: Any, verbose: Any, **params: Any) -> keras.callbacks.CallbackList:
        """For the loops that tfsono runs itself. They show progress only when asked: "auto" is silent."""
        if isinstance(callbacks, keras.callbacks.CallbackList):
            return callbacks
        verbose = 0 if verbose in ("auto", None) else verbose
        return keras.callbacks.CallbackList(
            callbacks, add_progbar=bool(verbose), model=self, verbose=verbose, **{"epochs": 1, **params}
        )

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

    # Checks on datasets

    def fit_options(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The arguments of `fit` by name, with its datasets `matched`, and known to share no patient."""
        if unknown := set(kwargs) - set(_FIT_ARGUMENTS[len(args) :]):
            raise InputError(f"the `fit` of {self.name} takes no {', '.join(sorted(unknown))}")
        options = dict(zip(_FIT_ARGUMENTS[: len(args)], args, strict=True)) | kwargs
        sides = {side: options.get(side) for side in ("x", "validation_data")}
        check_disjoint(*([one for part in origins(data) for one in part.records] for data in sides.values()))
        return options | {side: self.matched(data) for side, data in sides.items()}

    def matched(self, data: Any) -> Any:
        """A dataset that derives from tfsono's, with its labels as indices into `classes`; else `data`."""
        orders = {part.classes for part in origins(data) if hasattr(part, "classes")}
        if len(orders) > 1:
            raise InputError(
                "the joined datasets list different classes; make each with classes=model.classes"
            )
        indices = self.class_indices(*orders) if orders else []
        is_same = indices == list(range(len(self.classes)))
        return data if is_same or not indices else relabelled(data, indices, len(self.classes))

    def class_indices(self, names: Sequence[str]) -> list[int]:
        """Where each of a dataset's classes stands among the model's."""
        known = [name.casefold() for name in self.classes]
        if not all(name.casefold() in known for name in names):
            raise InputError(
                f"the dataset's classes are {list(names)} and the model's {self.classes}; "
                "make the dataset with classes=model.classes, or load the model with classes=[...]"
            )
        return [known.index(name.casefold()) for name in names]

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
        twin._source = self._source
        old_weights = self.named_weights()
        for name, weight in twin.named_weights().items():
            layout = self.class_layers.get(name) or self.class_layers.get(name.rpartition("/")[0])
            value = old_weights[name].numpy() if name in old_weights else None
            if layout and value is not None:
                value = moved_weights(value, self.classes, weight.numpy(), twin.classes, *layout)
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

    def compile_like(self, source: Self) -> None:
        """Take over how a model with the same trainable weights is compiled, and its optimizer's state."""
        self.compile_from_config(source.get_compile_config())

    def export(self, filepath: PathLike, format: str = "tf_saved_model", verbose: bool | None = None) -> Path:
        """Write the SavedModel of `tfsono.serving.export` at `filepath` itself, in no version folder."""
        if format != "tf_saved_model":
            raise InputError(f"format {format!r} is not offered; for LiteRT use tfsono.serving.export_litert")
        target = Path(filepath)
        if target.is_dir() and not any(target.iterdir()):
            target.rmdir()
        if target.exists():
            raise InputError(
                f"{target}: already exists; tfsono.serving.export writes a folder's next version"
            )
        # By name, since `serving` builds on this module.
        export = pkgutil.resolve_name("tfsono.serving:export")
        with atomic_path(target) as draft:
            export(self, draft.with_name(f"{draft.name}-versions")).rename(draft)
        if verbose:
            print(f"Saved artifact at '{target}'.")
        return target

    def get_build_config(self) -> None:
        """There is none: the constructor builds the model."""
