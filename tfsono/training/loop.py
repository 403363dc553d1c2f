"""A training run that can be stopped at any time and goes on where it was."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from tqdm import tqdm

from tfsono.files import atomic_path
from tfsono.zoo.core.optimizer import FusedAdam

_STEPS_A_CHECKPOINT = 100
_STEPS_A_VALIDATION = 800


def fit_resumably(
    model: keras.Model,
    batches_from: Callable[[int], tf.data.Dataset],
    *,
    steps: int,
    peak_rate: float,
    checkpoint: Path,
    trunk_rate: float = 1.0,
    validation: tf.data.Dataset | None = None,
    loss: Callable[..., Any] | None = None,
    loss_weights: dict[str, float] | None = None,
) -> keras.callbacks.History:
    """Train with Adam, a short warm-up and cosine decay, from `checkpoint` (`*.weights.h5`) if it exists.

    `batches_from(step)` gives the endless stream of batches from that step on. Progress goes to stderr.
    """
    warmup_steps = max(1, steps // 25)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, max(1, steps - warmup_steps), warmup_target=peak_rate, warmup_steps=warmup_steps
    )
    model.compile(
        optimizer=FusedAdam(schedule, trunk_rate, beta_2=0.99), loss=loss, loss_weights=loss_weights
    )
    model.optimizer.build(model.trainable_weights)
    if checkpoint.exists():
        model.load_weights(checkpoint)
    done = int(model.optimizer.iterations)
    if done >= steps:
        return keras.callbacks.History()
    with tqdm(total=steps, initial=done, unit="step", disable=None) as bar:

        def after_step(batch: int, logs: dict[str, Any]) -> None:
            bar.update()
            step = done + batch + 1
            if step % _STEPS_A_CHECKPOINT and step < steps:
                return
            with atomic_path(checkpoint, overwrite=True) as draft:
                model.save_weights(draft)
            if validation is not None and (step == steps or step % _STEPS_A_VALIDATION == 0):
                scores = model.evaluate(validation, verbose=0, return_dict=True)
                logs = logs | {f"val_{name}": value for name, value in scores.items()}
            bar.write(
                f"step {step}: " + ", ".join(f"{name} {value:.3f}" for name, value in logs.items()),
                sys.stderr,
            )
            model.reset_metrics()

        def resume(*_: Any) -> None:
            if done:  # `fit` has just cleared what a model counts over a run, such as the planes it has seen
                model.load_weights(checkpoint)

        callback = keras.callbacks.LambdaCallback(on_epoch_begin=resume, on_train_batch_end=after_step)
        return model.fit(
            batches_from(done).take(steps - done), shuffle=False, verbose=0, callbacks=[callback]
        )
