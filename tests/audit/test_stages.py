import cv2
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, stats
from sklearn.datasets import make_circles
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from tfsono import layers
from tfsono.assess.episodes import Tracker
from tfsono.data.thigh_phantoms import thigh_scan
from tfsono.layers.audit import point_features as features
from tfsono.layers.audit.best_point import neighbours_mean
from tfsono.layers.audit.contours import find_objects, find_outline
from tfsono.layers.audit.point_expert import CANDIDATES, passes_three_filters
from tfsono.zoo.audit.fitting import resampled
from tfsono.zoo.audit.points import best_gm


@settings(max_examples=10)
@given(st.integers(0, 99), st.integers(6, 40), st.integers(6, 40))
def test_the_speckle_filter_matches_scipy(seed, height, width):
    image = np.random.default_rng(seed).integers(70, 130, (height, width)).astype(float)
    mean, square = (ndimage.uniform_filter(values, 11, mode="mirror") for values in (image, image**2))
    excess = square - mean**2 - 3 * mean
    wanted = np.where(
        excess < 0,
        ndimage.uniform_filter(image, 5, mode="mirror"),
        ndimage.median_filter(image, 3, mode="mirror"),
    )
    found = layers.AdaptiveSpeckleFilter()(image[None, ..., None]).numpy()[0, ..., 0]
    np.testing.assert_allclose(found[np.abs(excess) > 0.1], wanted[np.abs(excess) > 0.1], atol=1e-3)


@pytest.mark.parametrize("ratio", [1, 6])
def test_the_speckle_ratio_is_measured_away_from_edges_and_black(ratio):
    levels = np.kron([[0, 60], [140, 90]], np.ones((60, 60)))
    image = ratio * np.random.default_rng(0).poisson(levels / ratio)  # variance / mean is `ratio`
    layer = layers.AdaptiveSpeckleFilter()
    layer.adapt(image[None, ..., None])
    assert float(layer.ratio) == pytest.approx(ratio, rel=0.15)


def test_tails_saturate_and_the_rest_is_equalised_frame_by_frame():
    ramp = np.arange(100.0).reshape(10, 10, 1)
    plain, squeezed, flat = (
        layers.StretchEqualize()(np.stack([ramp, ramp + 90, 0 * ramp + 7])).numpy().reshape(3, -1)
    )
    np.testing.assert_allclose(
        plain, np.r_[[0] * 10, 1 + 253 * (np.arange(80) + 0.5) / 80, [255] * 10], atol=0.5
    )
    np.testing.assert_array_equal(squeezed, plain)
    assert not flat.any()


def blank():
    return np.zeros((200, 240), np.uint8)


def test_gaps_are_closed_and_specks_dropped():
    image = blank()
    image[20:40, 20:60], image[20:40, 38:42], image[100:105, 100:105], image[150:156, 100:105] = (
        81,
        80,
        255,
        255,
    )
    objects = find_objects(image)
    assert (objects[20:40, 20:60].all(), objects[100:105].any(), objects.sum()) == (True, False, 800 + 30)


@pytest.mark.parametrize("radius", [20, 40, 80])
def test_a_circles_curvature_is_one_over_its_radius(radius):
    disc = cv2.circle(blank(), (120, 100), radius, 255, -1)
    assert find_outline(disc, 99).curvature.mean() == pytest.approx(1 / radius, rel=0.08)
    hole = find_outline(255 - disc, 99)
    assert hole.curvature[hole.samples.lengths == hole.samples.lengths.min()].mean() < 0


def test_points_are_a_squares_corners_and_a_wide_circle_has_none():
    square = cv2.rectangle(blank(), (60, 50), (160, 150), 255, -1)
    assert sorted(find_outline(square, 99).points.tolist()) == [[60, 50], [60, 150], [160, 50], [160, 150]]
    assert not len(find_outline(cv2.circle(blank(), (120, 100), 80, 255, -1), 99).points)
    assert not len(find_outline(blank(), 99).points)


def test_all_245_features_of_a_drawn_corner():
    image = blank() + 20
    image[100:160, 100:200] = 120  # the object, with a corner at (100, 100)
    image[30:40, 80:120] = 240  # a bone above it
    stretched = np.select([image == 240, image == 120], [255, 150]).astype(np.uint8)
    outline = find_outline(stretched, 99)
    row = features.point_features(image, image, stretched, outline)[outline.points.tolist().index([100, 100])]
    parts = {name: row[columns] for name, columns in features.FEATURE_SETS.items()}
    texture = dict(zip(features.TEX_NAMES, parts["TEX"], strict=True))
    region = image[70:130, 70:130]
    wanted = {
        "region_mean": region.mean(),
        "region_variance": region.var(),
        "object_mean": 120,
        "object_variance": 0,
        "background_mean": 20,
        "background_variance": 0,
        "area_ratio": 1 / 3,
        "contour_gradient": 300,
        "strong_run": 150,
        "bone_brightness": 240,
        "bone_area": 400,
        "parallel_length": 0,
        "parallel_count": 0,
        "height": 0.5,
    }
    assert texture == pytest.approx(wanted, rel=0.01)
    assert parts["CURV"].argmax() == 15
    np.testing.assert_allclose(parts["SAM_S"], region.reshape(10, 6, 10, 6).mean(axis=(1, 3)).ravel())
    np.testing.assert_allclose(
        parts["SAM_L"], image[10:190, 10:190].reshape(10, 18, 10, 18).mean(axis=(1, 3)).ravel(), rtol=1e-6
    )


def test_parallel_lines_are_counted_and_a_crossing_one_is_not():
    across, down = np.zeros((2, 200, 240), np.int16)
    down[90, 80:120] = down[110, 90:120] = across[70:130, 140] = down[190, 80:120] = 200
    length, count = features.parallel_lines(across, down, np.array([[100, 100], [100, 180]]), 60)
    assert count.tolist() == [2, 0]
    assert length == pytest.approx([70, 0], abs=0.5)


def test_the_rough_stage_runs_in_tf_data_and_every_texture_value_varies():
    scans = [thigh_scan(seed, True) for seed in range(6)]
    speckle, stretch, points = (
        layers.AdaptiveSpeckleFilter(),
        layers.StretchEqualize(),
        layers.InterestPoints(),
    )

    def rough(images):
        filtered = speckle(images)
        return points(images, filtered, stretch(filtered))

    images = np.float32([scan.image for scan in scans])[..., None]
    (found,) = tf.data.Dataset.from_tensors(images).map(rough).as_numpy_iterator()
    for scan, places, real in zip(scans, found["points"], found["found"], strict=True):
        assert ((places[real] >= scan.boxes[0, :2]) & (places[real] <= scan.boxes[0, 2:])).all(axis=1).any()
    assert (found["features"][found["found"]][:, features.FEATURE_SETS["TEX"]].std(axis=0) > 0).all()


def test_the_three_filters_keep_only_what_all_three_rank_high():
    rng = np.random.default_rng(0)
    labels = np.arange(600) % 2
    shifts = np.array([3, 2, 0, 0.4, 0.3, 0.2])
    rows = rng.normal(size=(600, 6)) + labels[:, None] * shifts
    rows[:, 2] *= 1 + 9 * labels  # tells the class, but not along a line: Pearson's r misses it
    assert passes_three_filters(rows, labels).tolist() == [True, True, False, False, False, False]


def test_the_networks_learn_a_ring_and_backpropagation_matches_scikit_learn():
    rows, labels = make_circles(200, noise=0.05, factor=0.4, random_state=0)
    rows = rows.astype(np.float32)
    rbf, backprop = layers.RBFNetwork(16), layers.BackpropNetwork(8, penalty=0.1, iterations=500)
    for network in (rbf, backprop):
        network.adapt(rows, labels)
        assert (np.argmax(network(rows), axis=1) == labels).all()
    reference = MLPClassifier((8,), "tanh", solver="lbfgs", alpha=0.1, max_iter=500, random_state=0).fit(
        rows, labels
    )
    np.testing.assert_allclose(backprop(rows), reference.predict_proba(rows), atol=1e-4)


def test_a_candidates_parameters_reach_its_classifier():
    rows, labels = make_circles(120, noise=0.2, factor=0.4, random_state=0)
    expert = layers.PointExpert(2)
    expert.adapt(rows.astype(np.float32), labels, CANDIDATES.index(("svm", {"width": 0.5, "cost": 1.0})))
    reduced = expert.reduced(rows.astype(np.float32)).numpy()
    reference = SVC(C=1.0, gamma=1 / (0.5 * 2 * reduced.var())).fit(reduced, labels)
    np.testing.assert_allclose(
        expert.svm.scores(reduced)[:, 1], reference.decision_function(reduced), atol=1e-2
    )
    np.testing.assert_allclose(expert(rows), expert.svm(reduced)[:, 1], atol=1e-5)


def test_positives_are_doubled_and_negatives_halved():
    inside = np.arange(110) < 10
    rows = resampled(inside, np.ones(110, bool), 1000, np.random.default_rng(0))
    counts = np.bincount(rows, minlength=110)
    assert (counts[:10].tolist(), counts[10:].sum(), counts[10:].max()) == ([2] * 10, 50, 1)


@given(*[st.lists(st.integers(0, 6), min_size=1, max_size=12)] * 2)
def test_the_best_gm_is_that_of_trying_every_cut_off(positives, negatives):
    def gm(cutoff):
        return stats.gmean(
            [np.mean(np.greater(positives, cutoff)), np.mean(np.less_equal(negatives, cutoff))]
        )

    (best,), (cutoff,) = best_gm(np.c_[positives], np.c_[negatives])
    assert best == pytest.approx(max(map(gm, range(7))))
    assert best == 0 or gm(cutoff) == pytest.approx(best)


def test_the_best_point_decides_and_neighbours_can_outvote_a_lone_one():
    points = np.float32([[[10, 10], [200, 200], [205, 200], [200, 205], [0, 0]]])
    scores = np.float32([0.9, 0.8, 0.8, 0.8, 1.0])[None, :, None].repeat(4, axis=2)
    found = np.array([[True] * 4 + [False]])
    layer = layers.BestPoint()
    layer.threshold.assign(0.5)
    inputs = scores, neighbours_mean(scores, points, found, 20.0), points, found
    assert layer(*inputs)["point"].numpy().tolist() == [[10, 10]]
    layer.support.assign(0.5)
    assert layer(*inputs)["point"].numpy().tolist() == [[200, 200]]
    nothing = layer(*inputs[:3], found & False)
    assert (bool(nothing["present"]), nothing["point"].numpy().tolist()) == (False, [[-1, -1]])


def episodes_of(sightings):
    tracker = Tracker(0.5)
    for frame, confidence, x in sightings:
        tracker.add(frame, confidence, (x, 100), 360)
    return [(episode.first_frame, episode.last_frame) for episode in tracker.episodes]


def test_an_episode_needs_sightings_that_agree_in_time_and_place():
    assert episodes_of([(5, 1.0, 50)]) == []
    assert episodes_of([(frame, 1.0, 50) for frame in range(0, 200, 10)]) == []
    assert episodes_of([(frame, 1.0, 100 * (frame % 3)) for frame in range(8)]) == []
    assert episodes_of([(frame, 0.52, 50) for frame in range(10)]) == []
    steady = [(frame, 0.9, 50 + frame) for frame in (3, 4, 5, 9, 10, 11, 40, 41, 42, 43, 44, 45, 46)]
    assert episodes_of(steady) == [(3, 11), (40, 46)]
