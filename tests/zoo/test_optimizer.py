import keras
import numpy as np
import pytest
import tensorflow as tf

from tfsono.zoo.core.optimizer import FusedAdam


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"amsgrad": True, "beta_2": 0.5},
        {"weight_decay": 0.1, "clipnorm": 1.0},
        {"gradient_accumulation_steps": 2},
    ],
)
def test_fused_adam_equals_keras_adam_and_holds_the_same_state(options):
    gradients = np.random.default_rng(0).normal(size=(6, 2, 3)).astype("float32")
    results = []
    for optimizer in (keras.optimizers.Adam(0.1, **options), FusedAdam(0.1, **options)):
        weights = [keras.Variable(np.ones(3, "float32")) for _ in range(2)]
        for pair in gradients:
            optimizer.apply(tf.unstack(pair), weights)
        results.append(np.hstack([part.numpy() for part in (*weights, *optimizer.variables)]))
    np.testing.assert_allclose(*results, atol=1e-5)


def test_the_trunk_moves_at_its_share_of_the_rate():
    weights = [keras.Variable(0.0, name=name) for name in ("head", "trunk_conv")]
    FusedAdam(1.0, trunk_rate=0.1).apply([tf.constant(1.0)] * 2, weights)
    assert list(map(float, weights)) == pytest.approx([-1, -0.1], abs=1e-4)
