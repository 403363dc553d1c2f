import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn import decomposition
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_blobs
from sklearn.metrics import pairwise_distances_argmin
from sklearn.model_selection import PredefinedSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from tests.planes.drawings import SHAPES, drawings
from tfsono import InputError, layers
from tfsono.layers.classical import svm_fitting
from tfsono.layers.classical.folds import held_out_folds
from tfsono.layers.planes.novelty import DecoyKind


def blobs(classes, count=150, spread=3.0):
    rows, labels = make_blobs(
        count, 5, centers=classes, cluster_std=spread, center_box=(-4, 4), random_state=1
    )
    return rows.astype(np.float32), labels


@pytest.mark.parametrize("whiten", [False, True])
def test_pca_matches_scikit_learn(whiten):
    rows, _ = blobs(3)
    layer = layers.PCA(3, whiten)
    layer.adapt(tf.data.Dataset.from_tensor_slices(rows).batch(32))
    np.testing.assert_allclose(
        layer(rows), decomposition.PCA(3, whiten=whiten).fit_transform(rows), atol=1e-3
    )


def test_pca_pads_what_few_rows_cannot_give():
    rows, _ = blobs(3, count=3)
    layer = layers.PCA(4, whiten=True)
    layer.adapt(rows)
    assert layer(rows).numpy().any(axis=0).tolist() == [True, True, False, False]


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("classes", [2, 4])
def test_svm_scores_and_probabilities_match_scikit_learn(kernel, classes):
    rows, labels = blobs(classes)
    layer = layers.SVM(classes, kernel, cost=0.5)
    layer.adapt(rows, labels)
    reference = OneVsRestClassifier(SVC(C=0.5, kernel=kernel, gamma=1 / (5 * rows.var())))
    wanted = reference.fit(rows, labels).decision_function(rows).reshape(len(rows), -1)
    np.testing.assert_allclose(layer.scores(rows)[:, -wanted.shape[1] :], wanted, atol=1e-2)
    folds = PredefinedSplit(held_out_folds(labels, None, 3))
    calibrated = CalibratedClassifierCV(reference, cv=folds, ensemble=False).fit(rows, labels)
    np.testing.assert_allclose(layer(rows), calibrated.predict_proba(rows), atol=1e-2)


def test_svm_is_the_same_without_a_shared_kernel_matrix(monkeypatch):
    rows, labels = blobs(3)
    shared, own = layers.SVM(3), layers.SVM(3)
    shared.adapt(rows, labels)
    monkeypatch.setattr(svm_fitting, "_MAX_GRAM_ROWS", 10)
    own.adapt(tf.data.Dataset.from_tensor_slices((rows, labels)).batch(16))
    np.testing.assert_allclose(own(rows), shared(rows), atol=2e-3)


def test_svm_with_too_little_room_keeps_its_answers():
    rows, labels = blobs(3, count=400)
    roomy, tight = layers.SVM(3), layers.SVM(3, max_support=100)
    for layer in (roomy, tight):
        layer.adapt(rows, labels)
    assert roomy.coefficients.numpy().any(axis=1).sum() > 150
    assert np.mean(np.argmax(tight(rows), 1) == np.argmax(roomy(rows), 1)) > 0.97


def test_copies_of_a_row_do_not_inflate_the_held_out_accuracy():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(60, 20)).repeat(3, axis=0), rng.integers(2, size=60).repeat(3)
    held_out = layers.SVM(2, cost=100).adapt(rows, labels, groups=np.arange(60).repeat(3))
    assert np.mean(held_out.argmax(axis=1) == labels) < 0.7


def test_svm_never_predicts_a_class_that_it_has_not_seen():
    rows, labels = blobs(2, count=4, spread=0.1)
    layer = layers.SVM(3)
    layer.adapt(rows, 2 * labels)
    assert np.argmax(layer(rows), axis=1).tolist() == (2 * labels).tolist()
    assert layer(1000 * rows).numpy()[:, 1].max() < 1e-6


@pytest.mark.parametrize(
    ("rows", "labels", "words"),
    [
        ([[0], [1]], [1, 1], "one class"),
        ([[0], [1]], [0, 2], "class index"),
        ([[0], [np.nan]], [0, 1], "NaN"),
    ],
)
def test_svm_refuses_bad_data(rows, labels, words):
    with pytest.raises(InputError, match=words):
        layers.SVM(2).adapt(rows, labels)


def test_words_are_counted_by_nearest_centre_without_padding():
    descriptors = blobs(4, count=1200)[0].reshape(6, 200, 5)
    descriptors[0, 50:] = descriptors[1] = 0
    layer = layers.BagOfWords(4)
    layer.adapt(tf.data.Dataset.from_tensor_slices(descriptors).batch(1))
    for rows, shares in zip(descriptors, layer(descriptors), strict=True):
        nearest = pairwise_distances_argmin(rows, layer.vocabulary.numpy())[rows.any(axis=1)]
        np.testing.assert_allclose(
            shares, np.bincount(nearest, minlength=4) / max(len(nearest), 1), atol=1e-6
        )


def test_a_vocabulary_larger_than_its_data_keeps_each_descriptor_as_a_word():
    descriptors = np.eye(3, dtype=np.float32)[None, [0, 0, 1, 2]]
    layer = layers.BagOfWords(5)
    layer.adapt(descriptors)
    assert sorted(layer(descriptors).numpy()[0]) == [0, 0, 0.25, 0.25, 0.5]


def test_alarms_pass_the_asked_share_of_familiar_rows_and_catch_strangers():
    rng = np.random.default_rng(0)
    train, held_out, decoys, near_misses = rng.normal(size=(4, 400, 30)).astype(np.float32)
    decoys[:, 0] += 4
    near_misses[:, 0] += 4
    distance, likeness = layers.Novelty(), layers.DecoyLikeness()
    assert not distance(train).numpy().any()
    distance.adapt(train, held_out, 0.05)
    likeness.adapt(train, decoys, held_out, 0.05)
    for alarm, strangers in ((distance, 2 * held_out), (likeness, near_misses)):
        assert np.mean(alarm(held_out) > 1) == pytest.approx(0.05, abs=0.005)
        assert np.mean(alarm(strangers) > 1) > 0.95


def test_classical_layers_sit_beside_a_cnn_train_and_reload(tmp_path):
    frames, names = drawings(24)
    frames, labels = frames[..., None], np.array([SHAPES.index(name) for name in names])
    front = keras.Sequential(
        [keras.Input((None, None, 1)), layers.SectorCrop((48, 48)), layers.AnisotropicDiffusion(2)]
    )
    descriptor, words = layers.DenseSIFT(8, 4), layers.BagOfWords(8)
    pca, svm = layers.PCA(6, whiten=True), layers.SVM(3, "linear", balanced=True)
    words.adapt(descriptor(front(frames)))
    pca.adapt(layers.HistogramOfGradients(12)(front(frames)))
    svm.adapt(pca(layers.HistogramOfGradients(12)(front(frames))), labels)

    images = keras.Input((None, None, 1))
    region = front(images)
    classical = keras.Sequential([layers.HistogramOfGradients(12), pca, svm])(region)
    learnt = keras.layers.GlobalAveragePooling2D()(keras.layers.Conv2D(2, 3)(region / 255))
    joined = [classical, learnt, words(descriptor(region)), layers.LocalBinaryPattern(48)(region)]
    model = keras.Model(images, keras.layers.Dense(3, "softmax")(keras.layers.Concatenate()(joined)))
    before = svm.coefficients.numpy()
    model.compile("sgd", "sparse_categorical_crossentropy")
    model.train_on_batch(frames, labels)
    np.testing.assert_array_equal(svm.coefficients.numpy(), before)
    model.save(tmp_path / "mixed.keras")
    np.testing.assert_allclose(
        keras.saving.load_model(tmp_path / "mixed.keras")(frames), model(frames), atol=1e-6
    )


def test_each_kind_of_decoy_has_its_own_direction_and_limit():
    train, held_out, left, right = np.random.default_rng(0).normal(size=(4, 400, 10)).astype(np.float32)
    left[:, 0] -= 6
    right[:, 0] += 6  # no one plane has both on one side
    likeness = layers.DecoyLikeness(kinds=3)
    likeness.adapt_kinds(train, [DecoyKind(left, 0.02), DecoyKind(right, 0.05)], held_out)
    assert np.mean(likeness(held_out) > 1) == pytest.approx(0.07, abs=0.005)
    assert np.min(likeness(np.vstack([left, right]))) > 1
