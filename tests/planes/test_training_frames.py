from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.planes.drawings import SHAPES, SMALL, drawing, write_labelled
from tfsono import zoo
from tfsono.data import read_classes
from tfsono.data.synthetic.decoys import decoy, detailed_heart, no_ultrasound
from tfsono.training.plane_frames import PlaneFrames
from tfsono.training.plane_other import DECOY_KINDS, fit_other
from tfsono.training.planes import fit_pipeline


@pytest.mark.parametrize("draw", [decoy, detailed_heart, no_ultrasound])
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
    shares = np.concatenate([targets for _, targets in whole])
    assert set(shares.argmax(axis=1)) == {0, 1, 2, 3} and shares.max(axis=1).min() < 0.9
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-6)
    (resumed,) = frames.batches(classes, decoys, 20, 0, 1).take(1).as_numpy_iterator()
    np.testing.assert_array_equal(resumed[0], whole[1][0])


def test_a_model_learns_other_from_decoys_and_from_frames_of_that_label(tmp_path):
    records = read_classes(write_labelled(tmp_path, 36))
    records = [replace(record, label="other") if record.label == "cross" else record for record in records]
    model = zoo.build("heart_planes", ["bar", "ring"], **SMALL, decoy_kinds=DECOY_KINDS, views=1)
    fit_pipeline(model, records[:24])
    fit_other(model, PlaneFrames(records[:24], seed=0), records[24:], seed=0)
    checks = np.kron(np.indices((9, 12)).sum(axis=0) % 2 * 255, np.ones((10, 10))).astype(np.uint8)
    frames = [drawing("bar", 50), drawing("ring", 50), drawing("cross", 50), checks]
    assert model.predict(frames)["label"].tolist() == [0, 1, -1, -1]
