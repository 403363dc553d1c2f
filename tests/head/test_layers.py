import itertools

import numpy as np
import tensorflow as tf
from scipy.ndimage import gaussian_filter

from tfsono import layers
from tfsono.anatomy import PLANES, STRUCTURES


def test_clarity_falls_with_darkness_blur_and_shadow():
    frame = np.random.default_rng(0).uniform(0, 80, (64, 64))
    shadowed = frame * (np.abs(np.arange(64) - 32) > 6)
    frames = np.float32([frame, frame / 3, gaussian_filter(frame, 2), shadowed, frame * 0])[..., None]
    clear, *spoilt, blank = layers.Clarity()(frames).numpy()
    assert clear > 0.9 and max(spoilt) < 0.85 * clear and blank == 0


def test_the_verdict_layer_follows_the_rule_in_every_case():
    cases = list(itertools.product(range(4), itertools.product([False, True], repeat=5)))
    confidence = np.float32([np.where(found, 0.5, 0.49) for _, found in cases])
    planes = np.eye(4, dtype="float32")[[plane for plane, _ in cases]]
    for pass_mark in (2, 4, 5):
        out = layers.HeadVerdict(STRUCTURES)(confidence, planes, tf.ones(len(cases)), pass_mark=pass_mark)
        wanted = [
            PLANES[plane] == "transthalamic" and found[1] and found[3] and sum(found) >= pass_mark
            for plane, found in cases
        ]
        assert out["standard"].numpy().tolist() == wanted
        assert sum(wanted) == {2: 8, 4: 4, 5: 1}[pass_mark]
        assert out["score"].numpy().tolist() == [sum(found) for _, found in cases]


def test_priors_drop_impossible_layouts_and_keep_both_hemispheres():
    layout = {  # centre, score, and whether it can be there; the thalami are 40 wide
        "T": [((100, 100), 0.99, True), ((200, 100), 0.6, False), ((0, 0), 0, False)],
        "CSP": [((135, 100), 0.9, True), ((140, 80), 0.8, False), ((300, 100), 0.7, False)],
        "TV": [((100, 160), 0.9, False), ((102, 100), 0.8, True), ((0, 0), 0, False)],
        "CP": [((70, 130), 0.8, True), ((130, 130), 0.75, False), ((70, 70), 0.7, True)],
        "new": [((100, 100), 0.9, True), ((400, 0), 0.8, True), ((0, 400), 0.7, True)],
    }
    centers, scores, possible = (
        np.float32([[[row[i] for row in rows] for rows in layout.values()]]) for i in range(3)
    )
    kept = layers.AnatomicalPriors(list(layout))(np.concatenate([centers - 20, centers + 20], -1), scores)
    np.testing.assert_array_equal(kept, scores * possible)


def test_completeness_is_that_of_the_weakest_structure_that_the_rule_needs():
    #             LS    T    CP   CSP   TV; every threshold is 0.5
    confidence = [
        [0.9, 0.9, 0.5, 0.9, 0.0],
        [0.9, 0.4, 0.9, 0.9, 0.9],
        [0.9, 0.9, 0.3, 0.9, 0.1],
        [1, 1, 1, 0.2, 1],
    ]
    got = layers.HeadVerdict(STRUCTURES).completeness(tf.constant(confidence))
    np.testing.assert_allclose(got, [1, 0.6, 0.2, 0], atol=1e-6)
