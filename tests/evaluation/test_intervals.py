import numpy as np
import pytest

from tfsono.errors import InputError
from tfsono.evaluation.intervals import bootstrap_interval

VALUES = np.random.default_rng(0).normal(size=100)


def test_the_interval_of_a_mean_is_two_standard_errors_wide_each_way():
    interval = bootstrap_interval(lambda rows: VALUES[rows].mean(), [None] * 100)
    reach = 1.96 * VALUES.std() / 10
    np.testing.assert_allclose(interval, VALUES.mean() + np.array([0, -reach, reach]), atol=0.02)


def test_copies_of_a_patients_frame_do_not_narrow_it():
    copies = np.repeat(VALUES, 9)
    by_patient = bootstrap_interval(lambda rows: copies[rows].mean(), np.repeat(range(100), 9), resamples=200)
    alone = bootstrap_interval(lambda rows: VALUES[rows].mean(), range(100), resamples=200)
    np.testing.assert_allclose(by_patient, alone)


def test_undefined_figures_are_left_out_for_each_element():
    interval = bootstrap_interval(lambda rows: [1 if 0 in rows else np.nan, np.nan], "abc", resamples=50)
    np.testing.assert_array_equal(interval, [[1, np.nan]] * 3)


def test_one_patient_gives_no_bounds_and_none_is_an_error():
    np.testing.assert_array_equal(bootstrap_interval(len, "aaa"), [3, np.nan, np.nan])
    with pytest.raises(InputError, match="at least one row"):
        bootstrap_interval(len, [])
