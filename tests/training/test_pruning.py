import keras
import numpy as np

from tfsono.training.pruning import prune


def stack(*widths):
    x = pixels = keras.Input((8, 8, 1))
    for width in widths:
        x = keras.layers.Conv2D(width, 3, padding="same", activation="relu")(x)
    return keras.Model(pixels, x)


def test_filters_that_are_copies_silent_or_unread_go_without_a_trace():
    keras.utils.set_random_seed(0)
    wide, narrow = stack(7, 5, 4), stack(4, 5, 4)
    (kernel, bias), (following, _) = (layer.get_weights() for layer in wide.layers[1:3])
    kernel[..., 0], bias[1], following[:, :, 2] = 3 * kernel[..., 5], -100, 0
    wide.layers[1].set_weights([kernel, bias])
    wide.layers[2].kernel.assign(following)
    seen, unseen = np.random.default_rng(0).normal(size=(2, 16, 8, 8, 1)).astype(np.float32)
    prune(wide, narrow, np.split(seen, 2))
    assert np.max(wide(unseen)) > 0.1
    np.testing.assert_allclose(narrow(unseen), wide(unseen), atol=1e-4)
