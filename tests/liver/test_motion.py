import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfsono.data import abdomen_phantom
from tfsono.data.synthetic.motion import (
    HELD_OUT_KIND,
    KINDS,
    TRAINING_KINDS,
    mixed_lines,
    shifted_lines,
    simulate_motion,
)
from tfsono.data.synthetic.mr_appearance import OUTSIDE_ARTEFACTS, degrade, spoil_outside
from tfsono.errors import InputError

PHANTOM = abdomen_phantom(size=96)


def moved(kind, strength_mm, seed=0, pixels=PHANTOM.image, **options):
    rng = np.random.default_rng(seed)
    options.setdefault("neighbours", (0.5 * pixels, 1.2 * pixels))
    return simulate_motion(pixels, PHANTOM.spacing_mm, kind, strength_mm, rng, **options)


@given(st.sampled_from(KINDS), st.integers(8, 96), st.integers(8, 96), st.integers(0, 99))
def test_no_motion_gives_the_slice_back(kind, height, width, seed):
    pixels = PHANTOM.image[:height, :width]
    np.testing.assert_allclose(moved(kind, 0, seed, pixels), pixels, atol=0.01)


@pytest.mark.parametrize("axis", [0, 1])
def test_one_shift_for_every_line_moves_the_slice(axis):
    pixels = PHANTOM.image[:80]
    shifts = np.tile([3, -5], (pixels.shape[axis], 1))
    np.testing.assert_allclose(
        shifted_lines(pixels, shifts, axis), np.roll(pixels, (3, -5), (0, 1)), atol=0.05
    )


def test_a_shift_of_every_other_line_lays_ghosts_half_a_field_away():
    point = np.zeros((16, 16), np.float32)
    point[2, 5] = 1
    expected = np.zeros((16, 16))
    expected[np.ix_([2, 10], [5, 8])] = 0.5
    np.testing.assert_allclose(
        shifted_lines(point, np.tile([[0, 0], [0, 3]], (8, 1)), 0), expected, atol=1e-5
    )


def test_lines_that_swell_and_fade_lay_a_ghost_on_either_side():
    point = np.zeros((16, 24), np.float32)
    point[2, 5] = 1
    expected = point + 0.35 * (np.roll(point, 6, 1) + np.roll(point, -6, 1))
    gains = 1 + 0.7 * np.cos(2 * np.pi * np.arange(24) / 4)
    np.testing.assert_allclose(mixed_lines([point], [gains], 1), expected, atol=1e-5)


def test_through_plane_motion_brings_in_the_neighbours():
    marked = PHANTOM.image.copy()
    marked[48, 30] += 1e5
    assert moved("through-plane", 4, neighbours=(marked, marked))[48, 30] > 1e4
    np.testing.assert_allclose(
        moved("through-plane", 4, neighbours=(PHANTOM.image,) * 2), PHANTOM.image, atol=0.01
    )
    with pytest.raises(InputError, match="neighbours"):
        moved("through-plane", 4, neighbours=None)


@given(st.integers(0, 99))
def test_a_gasp_takes_only_fine_detail_from_the_neighbours(seed):
    blank, marked = np.zeros((2, 96, 96), np.float32)
    marked[48] = 1
    rng = np.random.default_rng(seed)
    column = simulate_motion(blank, (1.5, 1.5), "gasp", 8, rng, 0, (marked, marked))[:, 48]
    assert column.argmax() in range(40, 57) and column.max() > 0
    # Without the centre of k-space a line rings, and so is no longer confined to where it lay.
    assert np.sort(column)[:-5].sum() > 0.2 * column.sum()


@given(st.integers(0, 99))
def test_a_coarse_matrix_keeps_coarse_detail_and_drops_the_finest(seed):
    wave = np.cos(np.pi * (np.arange(64) + 0.5) / 64 * np.array([[8], [60]]))
    coarse, fine = (np.outer(one, one).astype(np.float32) for one in wave)
    found = degrade(3 + coarse + fine, 0.0, "coarse matrix", np.random.default_rng(seed))
    np.testing.assert_allclose(found, 3 + coarse, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_the_damage_grows_with_the_strength(kind):
    errors = [np.abs(moved(kind, strength) - PHANTOM.image).mean() for strength in (0.5, 2, 8)]
    assert 0 < errors[0] < errors[1] < errors[2]


@pytest.mark.parametrize("kind", KINDS)
def test_ghosts_lie_along_the_phase_axis(kind):
    blob = np.exp(-((np.indices((96, 96)) - 48) ** 2).sum(axis=0) / 18)  # a sharp edge would ring both ways
    down, across = (moved(kind, 4, pixels=blob, phase_axis=axis) for axis in (0, 1))
    assert down[:25].sum() > 10 * down[:, :25].sum()
    assert across[:, :25].sum() > 10 * across[:25].sum()


def test_the_held_out_kind_is_not_trained_on():
    assert HELD_OUT_KIND not in TRAINING_KINDS


@pytest.mark.parametrize("kind", KINDS)
def test_a_blank_slice_stays_blank(kind):
    assert not moved(kind, 5, pixels=np.zeros((32, 32))).any()


@pytest.mark.parametrize("artefact", OUTSIDE_ARTEFACTS)
def test_outside_artefacts_spare_the_liver(artefact):
    spoilt = spoil_outside(*PHANTOM, artefact, np.random.default_rng(0))
    np.testing.assert_array_equal(spoilt[PHANTOM.liver], PHANTOM.image[PHANTOM.liver])
    assert np.abs(spoilt - PHANTOM.image).max() > 50


@pytest.mark.parametrize(
    "arguments", [("sneeze", 1), ("drift", -1), ("drift", np.nan), ("drift", 1, 0, np.ones(9))]
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(InputError):
        moved(*arguments)
