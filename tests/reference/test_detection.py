"""docs/references.md lists the intended differences, which these cases stay clear of."""

import numpy as np
import tensorflow as tf

from tfsono import layers, losses
from tfsono.serving.warmup import write_warmup


def test_roi_max_pooling_equals_keras_cv_where_cells_divide_evenly(ask):
    features = np.random.default_rng(0).normal(size=(1, 16, 16, 3)).astype("float32")
    boxes = np.array([[[0, 0, 16, 16], [2, 4, 10, 8], [8, 6, 14, 16]]], "float32")
    ours = layers.ROIMaxPooling((2, 2), stride=1)(features, boxes)
    np.testing.assert_array_equal(ours, ask("roi_pooler", features=features, boxes=boxes).reshape(ours.shape))


def test_anchors_equal_keras_cv(ask):
    sides, ratios = np.array([32.0, 64.0]), np.array([0.5, 1.0, 2.0])
    sizes = [(side * ratio**0.5, side / ratio**0.5) for side in sides for ratio in ratios]
    ours = layers.Anchors(sizes, stride=16)(tf.zeros((1, 4, 6, 1)))
    theirs = ask("anchors", sides=sides, ratios=ratios, image=np.zeros((64, 96, 3), "float32"))
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_suppression_keeps_what_keras_cv_keeps(ask):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 60, (1, 60, 2))
    boxes = np.concatenate([corners, corners + rng.uniform(15, 40, (1, 60, 2))], -1).astype("float32")
    scores = rng.uniform(0.1, 1, (1, 60)).astype("float32")
    ours = layers.NonMaxSuppression(0.4, 60)(boxes, scores)[1].numpy()
    theirs = ask("suppression", boxes=boxes, scores=scores)
    np.testing.assert_array_equal(ours[ours > 0], theirs[theirs > 0])


def test_smooth_l1_equals_keras_cv(ask):
    errors = np.random.default_rng(0).normal(0, 2, (50, 4)).astype("float32")
    np.testing.assert_allclose(
        np.mean(losses.smooth_l1(errors), axis=-1), ask("smooth_l1", errors=errors), rtol=1e-5
    )


def test_warmup_requests_parse_with_servings_own_messages(ask, tmp_path):
    write_warmup(
        tmp_path, {"serving_default": {"images": [b"x" * 200]}, "arrays": {"images": np.uint8([[1, 2]])}}
    )
    parsed = ask("warmup_requests", path=str(tmp_path / "assets.extra" / "tf_serving_warmup_requests"))
    assert parsed.tolist() == [f"serving_default {[b'x' * 200]}", "arrays [[1, 2]]"]
