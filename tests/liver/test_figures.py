import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from tfsono.evaluation.overlap import dice, dice_summary
from tfsono.evaluation.roc import (
    auc,
    confusion,
    cross_validated_answers,
    rates,
    roc_curve,
    roc_figures,
    youden_cutoff,
)


@st.composite
def scored(draw):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    truth = np.append(rng.random(draw(st.integers(4, 40))) < 0.4, [True, False])
    return truth, np.round(rng.random(len(truth)) + 0.5 * truth, 1)  # with ties


@given(scored())
def test_roc_figures_match_scikit_learn(case):
    truth, scores = case
    pairs = np.sign(scores[truth, None] - scores[~truth])
    assert auc(truth, scores) == pytest.approx((pairs.mean() + 1) / 2)
    false_rates, true_rates, _ = metrics.roc_curve(truth, scores, drop_intermediate=False)
    np.testing.assert_allclose(list(roc_curve(truth, scores).values()), [false_rates, true_rates], atol=1e-12)
    answers = scores > youden_cutoff(truth, scores)
    counts = [list(row.values()) for row in confusion(truth, answers).values()]
    assert counts == metrics.confusion_matrix(truth, answers).tolist()
    found = rates(truth, answers)
    assert found["sensitivity"] + found["specificity"] - 1 == pytest.approx(
        (true_rates - false_rates)[1:-1].max()
    )
    assert found["ppv"] == pytest.approx(metrics.precision_score(truth, answers))
    assert found["npv"] == pytest.approx(metrics.precision_score(~truth, ~answers))
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(truth, answers))


def test_the_cutoff_lies_in_the_middle_of_the_gap():
    assert youden_cutoff(np.array([False, False, True, True]), np.array([0, 0.2, 0.8, 1])) == pytest.approx(
        0.5
    )


def test_one_class_gives_no_figure():
    truth, scores = np.ones(3, bool), np.arange(3.0)
    assert np.isnan(auc(truth, scores)) and np.isnan(youden_cutoff(truth, scores))
    assert list(roc_figures(truth, scores, "abc", 0.5)["cutoffs"]) == ["the model's"]


def test_a_patient_has_no_say_in_their_own_cutoff():
    truth, scores = np.array([False, True, False, True]), np.array([0.0, 0.2, 0.6, 1.0])
    assert cross_validated_answers(truth, scores, "aabb").tolist() == [False, False, True, True]
    assert cross_validated_answers(truth, scores, "aaaa") is None


def test_dice_is_f1_over_all_slices():
    found, wanted = np.random.default_rng(0).random((2, 3, 8, 8)) < 0.4
    assert dice(found, wanted) == pytest.approx(metrics.f1_score(wanted.ravel(), found.ravel()))


def test_misses_count_and_empty_pairs_do_not():
    full, empty = np.ones((2, 2), bool), np.zeros((2, 2), bool)
    summary = dice_summary([full, empty, full, empty], [full, full, empty, empty], range(4))
    assert (summary["mean"], summary["worst"], summary["n"]) == (pytest.approx(1 / 3), 0, 3)
