"""The shipped detectors' checklist, on generated scans and on real ones."""

from functools import cache

import numpy as np
import pytest

import tfsono
from tfsono.data import head_phantom
from tfsono.evaluation import detection, faults

DETECTORS = ("transthalamic_frcnn", "transthalamic_yolov2")
load = cache(tfsono.zoo.load)
SCAN = head_phantom().image


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.xdist_group("checklist")) for name in DETECTORS])
def model(request):
    return load(request.param)


def test_a_good_frame_passes_with_callipers_and_upside_down(model):
    result = tfsono.assess.head(SCAN, model)
    marked = faults.with_callipers(SCAN, result.skull, np.random.default_rng(0))
    assert result.standard and model.predict([SCAN, marked, SCAN[::-1]])["standard"].all()


@pytest.mark.parametrize("fault", faults.FAULTS)
def test_a_spoilt_frame_fails_for_its_own_fault_in_predict_and_assess(model, fault):
    spoil, criterion = faults.FAULTS[fault]
    frame = spoil(SCAN, tfsono.assess.head(SCAN, model).skull, np.random.default_rng(1))
    result, outputs = tfsono.assess.head(frame, model), model.predict(frame)
    assert (result.standard, result.criteria[criterion]) == (False, False)
    assert (outputs["standard"][0], outputs["criteria"][0, model.criteria.index(criterion)]) == (False, 0)


def test_the_graph_takes_a_protocol_and_a_pass_mark(model):
    frames = [SCAN, head_phantom(structures=["T", "CSP"]).image]
    for options in ({"protocol": "bmus"}, {"pass_mark": 5}):
        wanted = [result.standard for result in tfsono.assess.head(frames, model, **options)]
        assert model.predict(frames, **options)["standard"].tolist() == wanted != [True, True]


def test_blanks_and_noise_are_out_of_scope(model):
    noise = np.random.default_rng(0).integers(0, 256, (300, 400), np.uint8)
    assert not model.predict([noise, noise * 0, noise * 0 + 128])["head"].any()


@pytest.mark.xdist_group("checklist")
def test_assess_and_measure_give_one_ellipse_and_one_verdict():
    model = load("transthalamic_frcnn")
    graded, measured = tfsono.assess.head(SCAN, model), tfsono.assess.biometry(SCAN, plane_model=model)
    assert graded.standard == measured.standard and graded.skull == pytest.approx(measured.ellipse, abs=0.1)


def test_classes_outside_the_head_are_sought_in_the_whole_frame():
    model = tfsono.zoo.load("transthalamic_yolov2", classes=["CSP", "placenta"])
    seen = model.network_input(SCAN[None, ..., None])
    corners = seen.placement.to_canvas(np.float32([[[30, 20, 610, 430]]])).numpy().reshape(2, 2)
    assert (corners >= 0).all() and (corners <= model.view_size[::-1]).all()
    assert tfsono.zoo.load("transthalamic_yolov2", classes=["CSP", "LV"]).detects_in_crop


def test_the_inputs_that_the_first_release_passed(model, real_data):
    def graded(name):
        return tfsono.assess.head(real_data.parent / "cases" / "scans" / f"{name}.png", model)

    assert [graded(name).fault for name in ("skull_cut_off", "too_dark")] == ["whole_skull", "exposure"]
    assert graded("upside_down").plane == "transcerebellar"


def test_the_real_time_model_matches_its_card(real_data):
    name = "transthalamic_yolov2"
    figures = detection.evaluate(load(name), real_data / "fetal_planes" / "structures_test.json")
    assert figures["map50"] == pytest.approx(tfsono.zoo.card(name)["metrics"][0]["value"], abs=0.005)
