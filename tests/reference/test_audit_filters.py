import numpy as np

from tfsono import layers
from tfsono.data.thigh_phantoms import thigh_scan

IMAGES = np.stack([thigh_scan(seed, True).image[100:220, 90:250] for seed in range(2)])[..., None].astype(
    "float32"
)


def test_the_speckle_filter_is_the_mean_and_median_filters_of_tensorflow_addons(ask):
    mean, square = np.split(ask("mean_filter", images=np.concatenate([IMAGES, IMAGES**2]), size=11), 2)
    excess = square - mean**2 - 3 * mean
    wanted = np.where(
        excess < 0, ask("mean_filter", images=IMAGES, size=5), ask("median_filter", images=IMAGES)
    )
    is_clear = np.abs(excess) > 0.1  # of float32's rounding
    assert 0.1 < np.mean(excess < 0) < 0.9
    np.testing.assert_allclose(
        layers.AdaptiveSpeckleFilter()(IMAGES).numpy()[is_clear], wanted[is_clear], atol=1e-2
    )


def test_between_the_tails_equalising_follows_tensorflow_addons(ask):
    image = np.random.default_rng(0).triangular(0, 90, 255, (1, 400, 400, 1)).round().astype("float32")
    ours = layers.StretchEqualize()(image).numpy()
    is_middle = (ours > 0) & (ours < 255)
    # Ours gives a level its middle rank over 1..254, and theirs its lowest rank over 0..255.
    theirs = ask("equalize", images=image[is_middle].reshape(1, 1, -1, 1)).ravel()
    np.testing.assert_allclose(ours[is_middle], theirs, atol=3)
