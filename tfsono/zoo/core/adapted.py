"""Fitting without gradients, behind Keras's `compile`, `fit` and `evaluate`."""

from collections.abc import Mapping
from typing import Any, NoReturn

import keras

from tfsono.errors import InputError
from tfsono.zoo.model import ZooModel


class AdaptedModel(ZooModel):
    """A zoo model that `fit` solves for outright. An architecture writes `adapt` and `measure`."""

    def adapt(self, x: Any, y: Any, steps: int | None, groups: Any) -> Mapping[str, Any]:
        """Fit every weight afresh, and return figures, `loss` first, on frames held out in turn."""
        raise NotImplementedError

    def measure(self, x: Any, y: Any, steps: int | None) -> Mapping[str, Any]:
        """Figures on these frames, `loss` first."""
        raise NotImplementedError

    def compile_for_tuning(self) -> None:
        self.compile(metrics=list(self.default_metrics) or None)

    def compile(self, optimizer: Any = None, loss: Any = None, **options: Any) -> None:
        """There is no optimizer or loss to choose. A classifier takes `metrics`, for `evaluate`."""
        metrics = options.pop("metrics", None) if self.default_metrics else None
        self._refuse("compile", {"optimizer": optimizer, "loss": loss, **options})
        super().compile(optimizer=None, metrics=metrics)

    def fit(self, *args: Any, groups: Any = None, **kwargs: Any) -> keras.callbacks.History:
        """As in Keras, but the first epoch solves the problem, so that later ones have nothing to change.

        Args:
            groups: one a frame and in order, such as patients. A group's frames are held out together.
        """
        options = self.fit_options(args, kwargs)
        refused = ("sample_weight", "class_weight", "validation_split")
        self._refuse("fit", {name: options.get(name) for name in refused})
        if options.get("validation_freq", 1) != 1:
            self._refuse("fit", {"validation_freq": True})
        epochs = range(options.get("initial_epoch", 0), options.get("epochs", 1))
        callbacks = self.callback_list(
            options.get("callbacks"), options.get("verbose"), add_history=True, epochs=epochs.stop, steps=1
        )
        self.stop_training, logs = False, dict[str, float]()
        callbacks.on_train_begin()
        for epoch in epochs:
            callbacks.on_epoch_begin(epoch)
            callbacks.on_train_batch_begin(0)
            logs = logs or self._fit_and_validate(options, groups, callbacks)
            callbacks.on_train_batch_end(0, dict(logs))
            callbacks.on_epoch_end(epoch, dict(logs))
            if self.stop_training:
                break
        callbacks.on_train_end(logs)
        return self.history

    def _fit_and_validate(self, options: dict[str, Any], groups: Any, callbacks: Any) -> dict[str, float]:
        figures = dict(self.adapt(options["x"], options.get("y"), options.get("steps_per_epoch"), groups))
        if (data := options.get("validation_data")) is not None:
            x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
            self._refuse("fit", {"sample_weight": sample_weight})
            measured = self._measured(x, y, options.get("validation_steps"), callbacks)
            figures |= {f"val_{name}": value for name, value in measured.items()}
        return {name: float(value) for name, value in figures.items()}

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
    ) -> Any:
        """As in Keras. The figures are the same for any `batch_size`."""
        self._refuse("evaluate", {"sample_weight": sample_weight})
        logs = self._measured(self.matched(x), y, steps, self.callback_list(callbacks, verbose, steps=1))
        return logs if return_dict else list(logs.values()) if len(logs) > 1 else logs["loss"]

    def _measured(self, x: Any, y: Any, steps: int | None, callbacks: Any) -> dict[str, float]:
        callbacks.on_test_begin()
        self.reset_metrics()
        logs = {name: float(value) for name, value in self.measure(x, y, steps).items()}
        callbacks.on_test_end(logs)
        return logs

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        return self.evaluate(x, y, sample_weight=sample_weight, return_dict=return_dict)

    def train_on_batch(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError(f"{self.name} is fitted to all its frames at once, without gradients; use `fit`")

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Format 1 files also name an optimizer, which was never used.
        metrics = keras.saving.deserialize_keras_object(config["metrics"]) if self.default_metrics else None
        self.compile(metrics=metrics)

    def _refuse(self, method: str, options: Mapping[str, Any]) -> None:
        if given := [name for name, value in options.items() if not _is_unset(value)]:
            raise InputError(
                f"{self.name} is fitted without gradients, and its `{method}` takes no {', '.join(given)}"
            )


def _is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, int | float) and not value)
