import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tfsono.errors import InputError
from tfsono.evaluation.average_precision import Detections, Truth, match_detections

NUM_CLASSES = 3
BOX, ELSEWHERE = [0, 0, 10, 10], [50, 50, 60, 60]
seeds = st.integers(0, 2**32)


def random_scenes(seed, tied_scores=True):
    """Boxes on a coarse grid, so that overlaps tie, and sit on the thresholds."""
    rng = np.random.default_rng(seed)
    truths, detections = [], []
    for _ in range(6):
        corners = rng.integers(0, 5, (8, 2)) * 8
        boxes = np.hstack([corners, corners + rng.choice([16, 32, 40, 96, 128], (8, 1))])
        labels = rng.integers(NUM_CLASSES, size=8)
        true_count, picks = rng.integers(8), rng.integers(8, size=rng.integers(1, 20))
        truths.append(Truth(boxes[:true_count], labels[:true_count], rng.random(true_count) < 0.2))
        scores = rng.random(len(picks)).round(1 if tied_scores else 12)
        detections.append(
            Detections(boxes[picks] + 4 * rng.integers(-1, 2, (len(picks), 4)), labels[picks], scores)
        )
    return truths, detections


def pycocotools_precision(truths, detections):
    def annotation(image, box, label):
        left, top, width, height = map(float, [*box[:2], *(box[2:] - box[:2])])
        return {
            "image_id": image,
            "category_id": label,
            "bbox": [left, top, width, height],
            "area": width * height,
        }

    def annotations(scenes, last_key):
        rows = [(image, *row) for image, scene in enumerate(scenes) for row in zip(*scene, strict=True)]
        return [annotation(*row[:3]) | {"id": number, last_key: row[3]} for number, row in enumerate(rows, 1)]

    reference = COCO()
    reference.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(len(truths))],
        "categories": [{"id": label} for label in range(NUM_CLASSES)],
        "annotations": annotations(truths, "iscrowd"),
    }
    reference.createIndex()
    evaluation = COCOeval(reference, reference.loadRes(annotations(detections, "score")), "bbox")
    evaluation.params.maxDets = [2, 100]
    evaluation.evaluate()
    evaluation.accumulate()
    precision = evaluation.eval["precision"]
    return np.where(precision < 0, np.nan, precision)


@given(seeds)
def test_equals_pycocotools(seed):
    truths, detections = random_scenes(seed)
    reference = pycocotools_precision(truths, detections)
    for limit_index, limit in enumerate([2, 100]):
        matches = match_detections(truths, detections, NUM_CLASSES, max_detections=limit)
        expected = reference[..., 0, limit_index]  # boxes of all areas
        np.testing.assert_allclose(matches.ap50(), expected[0].mean(axis=0), atol=1e-9)
        np.testing.assert_allclose(matches.ap50_95(), expected.mean(axis=(0, 1)), atol=1e-9)


@given(seeds, st.lists(st.integers(0, 5), min_size=1, max_size=8))
def test_resampling_equals_matching_again(seed, picks):
    truths, detections = random_scenes(seed, tied_scores=False)
    again = match_detections([truths[i] for i in picks], [detections[i] for i in picks], NUM_CLASSES)
    resampled = match_detections(truths, detections, NUM_CLASSES).resample(picks)
    np.testing.assert_allclose(resampled.ap50_95(), again.ap50_95())
    np.testing.assert_allclose(resampled.precision_recall(0.4), again.precision_recall(0.4))


def test_a_case_worked_by_hand():
    truths = [Truth([BOX, BOX], [0, -1]), Truth([BOX], [0]), Truth([], [])]
    detections = [
        Detections([BOX, BOX], [0, -1], [0.9, 1]),
        Detections([ELSEWHERE, BOX], [0, 0], [0.6, 0.6]),
        Detections([BOX], [0], [0.3]),
    ]
    matches = match_detections(truths, detections, 2)
    assert matches.truth_counts.tolist() == [2, 0]
    assert matches.mean_ap50() == matches.ap50()[0] == pytest.approx((51 + 50 * 2 / 3) / 101)
    np.testing.assert_allclose(matches.curve(0), [[0.9, 0.6, 0.3], [1, 2 / 3, 0.5], [0.5, 1, 1]])
    np.testing.assert_allclose(matches.precision_recall([0.6, 0.5]), [[2 / 3, np.nan], [1, np.nan]])
    np.testing.assert_allclose(matches.precision_recall(0.95), [[np.nan, np.nan], [0, np.nan]])


def test_no_detections_scores_zero_and_no_truths_gives_no_score():
    nothing = Detections([], [], [])
    assert match_detections([Truth([BOX], [0])], [nothing], 2).mean_ap50_95() == 0
    assert np.isnan(match_detections([Truth([], [])], [nothing], 2).mean_ap50())


def test_mismatched_input_is_refused():
    with pytest.raises(InputError, match="1 images have truths but 0"):
        match_detections([Truth([], [])], [], 1)
    with pytest.raises(InputError, match="image 0: give one label below 1"):
        match_detections([Truth([BOX], [1])], [Detections([], [], [])], 1)
