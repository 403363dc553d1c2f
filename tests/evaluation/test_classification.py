import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfsono.evaluation.classification import figures
from tfsono.layers.classical.folds import held_out_folds


def test_a_case_worked_by_hand():
    """One frame is called `other`, and one is given a class that has no frames."""
    found = figures(np.array([0, 0, 0, 1, 1]), np.array([0, 0, -1, 0, 2]), "abc", ["one patient"] * 5)
    assert [list(row.values()) for row in found["confusion"].values()] == [
        [2, 0, 0, 1],
        [1, 0, 1, 0],
        [0] * 4,
    ]
    np.testing.assert_allclose(
        [list(row.values()) for row in found["classes"].values()],
        [[3, 2 / 3, 2 / 3, 2 / 3], [2, 0, 0, 0], [0, np.nan, np.nan, np.nan]],
    )
    assert [row["value"] for row in found["overall"].values()] == pytest.approx([0.4, 1 / 3, 1 / 3, 1 / 3])


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 6)), min_size=1, max_size=30))
def test_folds_keep_groups_whole_however_few_the_rows(rows):
    labels, groups = np.transpose(rows)
    folds = held_out_folds(labels, groups, 3)
    assert set(folds) <= {0, 1, 2}
    assert all(len(set(folds[groups == group])) == 1 for group in groups)


def test_folds_spread_each_class():
    labels = np.repeat([0, 1], [9, 3])
    assert np.bincount(held_out_folds(labels, None, 3) + 3 * labels).tolist() == [3, 3, 3, 1, 1, 1]
