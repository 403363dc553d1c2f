import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.planes.drawings import SHAPES, drawing, write_labelled
from tfsono.data import read_classes
from tfsono.data.synthetic.decoys import decoy, near_miss
from tfsono.training.plane_frames import PlaneFrames


@pytest.mark.parametrize("draw", [decoy, near_miss])
@given(
    seed=st.integers(0, 2**32), size=st.tuples(st.integers(1, 300), st.integers(1, 300)), blank=st.booleans()
)
def test_any_frame_gives_a_decoy_that_its_seed_repeats(draw, seed, size, blank):
    frame = drawing("ring", 0, size) * (not blank)
    first, second = (draw(frame, np.random.default_rng(seed)) for _ in range(2))
    assert first.dtype == np.uint8 and first.std() > 0
    np.testing.assert_array_equal(first, second)


def test_the_stream_holds_every_class_and_decoys_and_resumes_where_it_was(tmp_path):
    frames = PlaneFrames(read_classes(write_labelled(tmp_path, 6)), seed=0)
    decoys, classes = frames.decoys(2, np.random.default_rng(0)), [*SHAPES, "other"]
    whole = list(frames.batches(classes, decoys, 20, 0, 0).take(2).as_numpy_iterator())
    assert set(np.concatenate([labels for _, labels in whole])) == {0, 1, 2, 3}
    (resumed,) = frames.batches(classes, decoys, 20, 0, 1).take(1).as_numpy_iterator()
    np.testing.assert_array_equal(resumed[0], whole[1][0])
