import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, recall_score

import tfsono
from tfsono.anatomy import STRUCTURES
from tfsono.cli import main
from tfsono.data import LabelledFrame
from tfsono.data.phantoms import head_phantom
from tfsono.evaluation import detection, thresholds
from tfsono.evaluation.agreement import agreement
from tfsono.training.head_frames import merge_annotations
from tfsono.training.head_stream import fit_anchors


@given(st.lists(st.tuples(st.booleans(), st.booleans())))
def test_agreement_equals_scikit_learn(pairs):
    truth, answers = np.array([*pairs, (True, False), (False, False)]).T
    figures = agreement(truth, answers)
    assert figures["kappa"] == pytest.approx(cohen_kappa_score(truth, answers))
    assert [figures["specificity"], figures["sensitivity"]] == pytest.approx(
        recall_score(truth, answers, average=None)
    )


def test_thresholds_fall_between_absent_and_present_and_unseen_classes_keep_theirs():
    confidence = np.array([[0.1, 0.7, 0.3], [0.3, 0.9, 0.3]] * 10)
    present = np.array([[False, False, False], [True, True, False]] * 10)
    low, high, unseen = thresholds.fit_to_presence(confidence, present, np.full(3, 0.42))
    assert 0.1 < low < 0.3 and 0.7 < high < 0.9 and unseen == 0.42


def test_the_standard_planes_odds_part_it_from_its_neighbours():
    probabilities = np.array([[0.4, 0.5, 0.1, 0], [0.15, 0.75, 0.1, 0], [0.1, 0.1, 0.8, 0]])
    everywhere = np.ones(3, bool)
    assert (
        0.5 / 0.4 < thresholds.fit_standard_plane_odds(probabilities, np.arange(3), everywhere) < 0.75 / 0.15
    )
    assert thresholds.fit_standard_plane_odds(probabilities, np.array([0, 0, 1]), everywhere) == 1


def test_thresholds_follow_a_strict_users_verdicts():
    rng = np.random.default_rng(0)
    confidence = rng.uniform(0.9, 0.99, (200, 5))
    confidence[:, 3] = rng.uniform(0.5, 0.99, 200)
    fitted = thresholds.fit_to_verdicts(
        confidence, np.ones(200), confidence[:, 3] > 0.8, STRUCTURES, np.full(5, 0.5)
    )
    assert fitted[3] == pytest.approx(0.8, abs=0.02) and (np.delete(fitted, 3) < 0.85).all()


def test_figures_by_hand():
    class Model:
        classes, thresholds = list(STRUCTURES), np.full(5, 0.5)
        finds_skull = False

    boxes = np.float32([[20 * i, 0, 20 * i + 10, 10] for i in range(5)])
    planes = ["transthalamic", "transthalamic", "transventricular", "transcerebellar"]
    frames = [LabelledFrame("x", (99, 99), boxes, STRUCTURES, plane=plane, passed=True) for plane in planes]
    outputs = {
        "boxes": np.stack([boxes] * 4),
        "labels": np.array([range(5)] * 3 + [[0, 1, 2, 3, -1]]),
        "confidence": np.full((4, 5), 0.9),
        "plane_probabilities": np.eye(4)[[0, 1, 1, 2]],
        "score": np.array([5, 5, 5, 4]),
        "standard": np.array([True, False, False, False]),
    }
    figures = detection.figures(Model, frames, outputs)
    assert figures["classes"]["TV"]["recall"] == 0.75
    assert figures["map50"] == pytest.approx((4 + 76 / 101) / 5)
    assert figures["plane"]["macro_f1"] == pytest.approx((2 / 3 + 2 / 3 + 1) / 3)
    assert figures["pass_rate"]["transthalamic"] == {"frames": 2, "standard": 0.5}
    assert [figures["verdict_against_rule"][key] for key in ("sensitivity", "specificity")] == [0.5, 1]
    assert figures["criterion_pass_rate"]["plane"] == dict(zip(sorted(set(planes)), [0, 0.5, 0], strict=True))
    assert figures["verdict_against_yours"]["sensitivity"] == 0.25


def test_a_second_opinion_is_averaged_added_or_left_out(tmp_path):
    def frame(name, **boxes):
        return LabelledFrame(tmp_path / name, (100, 200), list(boxes.values()), tuple(boxes))

    ours = [frame("a", CSP=[0, 0, 10, 10], T=[50, 50, 70, 70]), frame("b"), frame("c")]
    merged = merge_annotations(
        ours, [frame("a", CSP=[2, 0, 12, 10], LV=[1, 1, 9, 9]), frame("b", CSP=[3, 3, 8, 8])]
    )
    got = [dict(zip(one.names, one.boxes.tolist(), strict=True)) for one in merged]
    assert got == [{"T": [50, 50, 70, 70], "CSP": [1, 0, 11, 10]}, {"CSP": [3, 3, 8, 8]}, {}]
    complete = [frame("d", CSP=[0, 0, 9, 9], T=[9, 9, 30, 30]), frame("e")]
    assert [one.image.name for one in merge_annotations(ours, complete)] == list("abcde")
    assert len(merge_annotations(ours, [frame("d", CSP=[0, 0, 9, 9])])) == 3
    assert fit_anchors(np.array([[20, 10], [8, 4], [12.5, 4]]), 2) == [[10, 4], [20, 10]]


@pytest.fixture
def labels(tmp_path):
    """Six generated frames of three patients; every other one lacks the cavum, and fails."""
    rows = ["image,patient,passed,class,x_min,y_min,x_max,y_max"]
    for seed in range(6):
        scan = head_phantom(seed, structures=[name for name in STRUCTURES if name != "CSP" or seed % 2])
        cv2.imwrite(str(tmp_path / f"{seed}.png"), scan.image)
        rows += [
            f"{seed}.png,{seed // 2},{seed % 2},{name},{','.join(map(str, box))}"
            for name, box in zip(scan.names, scan.boxes, strict=True)
        ]
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    return tmp_path / "labels.csv"


def test_evaluate_scores_and_refits_to_a_users_verdicts(labels, capsys):
    out = labels.with_name("refitted.keras")
    assert main(["evaluate", "transthalamic_yolov2", str(labels), "--json", "--refit", str(out)]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert (figures["frames"], figures["patients"], figures["verdict_against_yours"]["positives"]) == (
        6,
        3,
        3,
    )
    assert tfsono.zoo.load(out).thresholds.tolist() == [
        figures["classes"][name]["threshold"] for name in STRUCTURES
    ]
    assert main(["evaluate", "transthalamic_yolov2", str(labels), "--refit", str(out)]) == 1
    assert "already exists" in capsys.readouterr().err


def test_a_refit_that_cannot_reproduce_the_verdicts_saves_nothing(labels, capsys):
    rows = [row.split(",") for row in labels.read_text().splitlines()]
    reversed_rows = [[*row[:2], {"0": "1", "1": "0"}.get(row[2], row[2]), *row[3:]] for row in rows]
    labels.write_text("\n".join(map(",".join, reversed_rows)))
    out = labels.with_name("refitted.keras")
    assert main(["evaluate", "transthalamic_yolov2", str(labels), "--refit", str(out)]) == 1
    assert "no thresholds reproduce your verdicts" in capsys.readouterr().err and not out.exists()


def test_evaluate_takes_planes_with_flags_and_callipers(labels):
    model, planes = tfsono.zoo.load("transthalamic_yolov2"), labels.with_name("planes.csv")
    planes.write_text(
        "image,label,expert_csp\n" + "".join(f"{n}.png,transthalamic,{n % 2}\n" for n in range(6))
    )
    figures = detection.evaluate(model, planes)
    assert figures["csp_against_experts"]["kappa"] == 1
    assert figures["verdict"]["transthalamic with an expert's CSP that pass"]["count"] == 3
    assert {(row["pass"], row["named"]) for row in figures["spoilt_copies_of_passes"].values()} == {(0, 1)}

    x1, y1, x2, y2 = model.predict(head_phantom(1).image)["midline"][0]
    planes.write_text(f"image,ofd_x1,ofd_y1,ofd_x2,ofd_y2\n1.png,0,0,{y1 - y2},{x2 - x1}\n")
    assert detection.evaluate(model, planes)["midline against the OFD, degrees"]["median"] == pytest.approx(
        90, abs=0.1
    )


def test_the_flagship_grades_real_frames(real_data):
    frames = tfsono.data.read_boxes(real_data / "fetal_planes" / "structures_val.json")[::3]
    model = tfsono.zoo.load("transthalamic_frcnn")
    figures = detection.figures(model, frames, detection.predict_frames(model, frames))
    assert figures["map50"] > 0.9
    assert [figures["pass_rate"][plane]["standard"] for plane in ("abdomen", "femur", "thorax")] == [0, 0, 0]
