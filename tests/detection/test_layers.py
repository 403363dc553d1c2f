import math

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco
from scipy.ndimage import map_coordinates

from tfsono import boxes as box_ops
from tfsono import layers, losses

seeds = st.integers(0, 10_000)


def random_boxes(rng, shape, extent=60, side=30):
    corners = rng.uniform(0, extent, (*shape, 2))
    return np.concatenate([corners, corners + rng.uniform(1, side, (*shape, 2))], -1).astype("float32")


@given(seeds)
def test_iou_equals_pycocotools(seed):
    first, second = random_boxes(np.random.default_rng(seed), (2, 7))
    as_xywh = [
        np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).astype(float) for boxes in (first, second)
    ]
    np.testing.assert_allclose(box_ops.iou(first, second), coco.iou(*as_xywh, [0] * 7), atol=1e-5)


@given(seeds)
def test_decode_undoes_encode(seed):
    boxes, references = random_boxes(np.random.default_rng(seed), (2, 5))
    np.testing.assert_allclose(
        box_ops.decode(box_ops.encode(boxes, references), references), boxes, atol=1e-3
    )


def test_huge_offsets_decode_to_finite_boxes():
    assert np.isfinite(box_ops.decode(tf.fill((1, 4), 1e4), tf.constant([[0.0, 0, 10, 10]]))).all()


def test_losses_by_hand():
    np.testing.assert_allclose(losses.smooth_l1(tf.constant([-3, -0.5, 0, 1])), [2.5, 0.125, 0, 0.5])
    np.testing.assert_allclose(losses.focal([True, False], tf.zeros(2)), [math.log(2) / 4] * 2, rtol=1e-6)


def pool_by_loop(features, box, cells, stride):
    rows, columns = features.shape[:2]
    x0, y0 = min(int(box[0] / stride), columns - 1), min(int(box[1] / stride), rows - 1)
    region = features[
        y0 : max(y0 + 1, math.ceil(box[3] / stride)), x0 : max(x0 + 1, math.ceil(box[2] / stride))
    ]

    def span(cell, axis):
        length = region.shape[axis]
        return slice(cell * length // cells[axis], math.ceil((cell + 1) * length / cells[axis]))

    return [
        [region[span(i, 0), span(j, 1)].max(axis=(0, 1)) for j in range(cells[1])] for i in range(cells[0])
    ]


@given(seeds, st.integers(1, 33), st.integers(1, 33), st.integers(1, 7), st.integers(1, 7))
def test_roi_max_pooling_equals_the_plain_loop(seed, rows, columns, cell_rows, cell_columns):
    rng, cells = np.random.default_rng(seed), (cell_rows, cell_columns)
    features = rng.normal(size=(2, rows, columns, 2)).astype("float32")
    boxes = random_boxes(rng, (2, 4), extent=2 * columns, side=130)
    boxes[:, 0] = (0, 0, 4 * columns, 4 * rows)
    wanted = [[pool_by_loop(features[frame], box, cells, 4) for box in boxes[frame]] for frame in range(2)]
    np.testing.assert_array_equal(layers.ROIMaxPooling(cells, 4)(features, boxes), wanted)


@pytest.mark.parametrize("ties", [False, True])
def test_roi_max_pooling_sends_each_cells_gradient_to_its_maximum(ties):
    values = (
        np.ones((1, 9, 12, 1)) if ties else np.random.default_rng(0).permutation(108).reshape(1, 9, 12, 1)
    )
    features, boxes = tf.constant(values, tf.float32), np.float32([[[0, 0, 12, 9], [3, 2, 10, 7]]])
    with tf.GradientTape() as tape:
        tape.watch(features)
        pooled = layers.ROIMaxPooling((2, 3), 1)(features, boxes)
    gradient = tape.gradient(pooled, features).numpy()
    assert gradient.sum() == 12
    if not ties:
        np.testing.assert_array_equal(gradient, np.bincount(np.int32(pooled).ravel(), minlength=108)[values])


@given(seeds)
def test_roi_align_equals_scipys_bilinear_samples(seed):
    rng = np.random.default_rng(seed)
    features, box = rng.normal(size=(9, 11)).astype("float32"), random_boxes(rng, ())
    ys, xs = (np.interp((np.arange(n) + 0.5) / n, [0, 1], box[i::2] / 8) - 0.5 for i, n in ((1, 6), (0, 4)))
    samples = map_coordinates(features, np.meshgrid(ys, xs, indexing="ij"), order=1, mode="nearest")
    got = layers.ROIAlign((3, 2), 8)(features[None, ..., None], box[None, None])
    np.testing.assert_allclose(got[0, 0, ..., 0], samples.reshape(3, 2, 2, 2).mean(axis=(1, 3)), atol=1e-4)


@given(seeds, st.floats(0.1, 0.8))
def test_suppression_equals_tensorflows_kernel(seed, threshold):
    rng = np.random.default_rng(seed)
    boxes, scores = random_boxes(rng, (2, 80), extent=30), rng.uniform(0.01, 1, (2, 80)).astype("float32")
    kept_boxes, kept_scores = (x.numpy() for x in layers.NonMaxSuppression(threshold, 80)(boxes, scores))
    for i in range(2):
        wanted = tf.image.non_max_suppression(boxes[i], scores[i], 80, threshold).numpy()
        np.testing.assert_array_equal(kept_boxes[i][kept_scores[i] > 0], boxes[i][wanted])


def test_voting_moves_a_box_toward_its_twin_only():
    boxes = np.float32([[[0, 0, 10, 10], [1, 0, 11, 10], [50, 50, 60, 60]]])
    voted, scores = layers.NonMaxSuppression(0.3, 3, vote=True)(boxes, np.float32([[0.9, 0.8, 0.7]]))
    np.testing.assert_allclose(scores[0], [0.9, 0, 0.7])
    assert 0.2 < voted[0, 0, 0] < 0.5
    np.testing.assert_allclose(voted[0, 2], boxes[0, 2], rtol=1e-6)


def test_anchors_by_hand():
    anchors = layers.Anchors([(4, 2), (16, 16)], stride=16)(tf.zeros((1, 1, 2, 1)))
    np.testing.assert_array_equal(anchors, [[6, 7, 10, 9], [0, 0, 16, 16], [22, 7, 26, 9], [16, 0, 32, 16]])


def test_proposals_are_clipped_and_tiny_or_repeated_ones_dropped():
    anchors = np.float32([[-5, -5, 10, 10], [0, 0, 10, 11], [20, 20, 21, 30], [30, 30, 50, 50]])
    boxes, scores = layers.Proposals((40, 40), 3, 4)(
        np.float32([[0.9, 0.8, 0.95, 0.5]]), tf.zeros((1, 4, 4)), anchors
    )
    np.testing.assert_allclose(scores[0], [0.9, 0.5, 0])
    np.testing.assert_array_equal(boxes[0, :2], [[0, 0, 10, 10], [30, 30, 40, 40]])


def test_sampling_takes_matches_forced_matches_and_the_hardest_background():
    candidates = np.float32(
        [[[0, 0, 10, 10], [0, 0, 10, 20], [40, 40, 60, 60], [80, 0, 90, 9], [80, 20, 90, 29]]]
    )
    truth, labels = np.float32([[[0, 0, 10, 10], [45, 49, 55, 51], [80, 20, 90, 29]]]), np.int32([[3, 1, -1]])
    sample = layers.TargetSampler(0.7, 0.3, 3, 1, forced=1)(
        candidates, np.float32([[0.1, 0.9, 0.1, 0.2, 0.6]]), truth, labels
    )
    assert dict(zip(sample.index[sample.used].numpy(), sample.labels[sample.used].numpy(), strict=True)) == {
        0: 3,
        2: 1,
        4: -1,
    }


@pytest.mark.parametrize(
    "layer",
    [
        lambda: layers.FitToCanvas((8, 12), 1.1),
        lambda: layers.ROIMaxPooling((2, 3), 8),
        lambda: layers.ROIAlign((2, 3), 8, 3),
        lambda: layers.Anchors([(1, 2)], 4),
        lambda: layers.Proposals((8, 8), 3, 9),
        lambda: layers.HeadVerdict(["T"]),
    ],
)
def test_layers_rebuild_from_their_config(layer):
    original = layer()
    rebuilt = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(original))
    assert type(rebuilt) is type(original) and rebuilt.get_config() == original.get_config()
