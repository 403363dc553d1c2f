"""The checklist as users meet it, with a stand-in for the model."""

import json

import numpy as np
import pytest

import tfsono
from tests.scans import writers
from tests.scans.fakes import FakeChecklistDetector, FakeDetector, marked
from tfsono.anatomy import are_intracranial, gestational_weeks
from tfsono.assess import head_advice
from tfsono.protocols import CRITERIA, PROTOCOLS

PASSING = marked(204)


class Changed(FakeChecklistDetector):
    def __init__(self, failing=(), **outputs):
        super().__init__()
        self.outputs = {"criteria": np.array([int(name not in failing) for name in CRITERIA]), **outputs}

    def _one(self, frame):
        return super()._one(frame) | self.outputs


def head(source=PASSING, model=None, **options):
    return tfsono.assess.head(source, model or FakeChecklistDetector(), **options)


def test_the_protocols_are_the_published_lists():
    both = {"plane", "csp", "no_cerebellum", "symmetry", "level", "magnification", "whole_skull", "exposure"}
    assert set(PROTOCOLS["isuog"].criteria) == both | {"thalami"}
    assert set(PROTOCOLS["bmus"].criteria) == both | {"choroid_plexus"}


def test_isuog_is_the_default_and_a_pass_needs_no_advice():
    line = json.loads(json.dumps(head().to_dict()))
    assert (line["protocol"], line["standard"], line["advice"]) == ("isuog", True, [])
    assert line["criteria"] == dict.fromkeys(PROTOCOLS["isuog"].criteria, True)


@pytest.mark.parametrize(
    ("protocol", "plane", "advice"),
    [
        ("isuog", 1, ["Too high: slide towards the base of the skull until the thalami show."]),
        ("bmus", 0, ["Too low: slide towards the crown until the ventricles show."]),
        ("bmus", 1, []),
    ],
)
def test_the_advice_leads_to_the_protocols_own_plane(protocol, plane, advice):
    result = head(model=Changed(plane_probabilities=0.1 + 0.6 * np.eye(4)[plane]), protocol=protocol)
    assert (result.advice, result.standard) == (advice, not advice)


def test_each_failed_criterion_gets_a_sentence_and_the_root_cause_leads():
    result = head(marked(110), Changed(["level", "exposure", "magnification"], too_dark=True))
    assert result.fault == "exposure" and result.standard is False
    assert result.advice[:2] == [head_advice.TOO_DARK, "The head is small: zoom in."]
    assert len(result.advice) == list(result.criteria.values()).count(False) == 4
    assert "blurred" in head(model=Changed(["exposure"])).advice[0]


def test_the_pass_mark_adds_the_count_to_any_protocol_and_structures_ignores_the_picture():
    assert not head(pass_mark=5).standard and head(marked(240), pass_mark=5).standard
    assert head(model=Changed(["level"]), protocol="structures").standard


def test_a_protocol_of_ones_own():
    ours = tfsono.Protocol("ours", ["csp", "whole_skull"])
    result = head(model=Changed(["level"]), protocol=ours)
    assert (result.protocol, result.criteria, result.standard) == (
        "ours",
        {"whole_skull": True, "csp": True},
        True,
    )
    for wrong in (["cavum"], "csp", []):
        with pytest.raises(tfsono.InputError, match="whole_skull"):
            tfsono.Protocol("ours", wrong)


def test_a_model_without_a_skull_keeps_its_rule_and_refuses_a_checklist():
    assert head(model=FakeDetector()).protocol == "structures"
    with pytest.raises(tfsono.InputError, match="does not find the skull"):
        head(model=FakeDetector(), protocol="isuog")


@pytest.mark.parametrize(
    ("source", "model", "words"),
    [(marked(30), None, "No fetal head"), (PASSING, Changed(first_trimester=True), "first-trimester")],
)
def test_no_head_or_an_early_one_is_out_of_scope_and_no_failed_plane(source, model, words):
    result = head(source, model)
    assert (result.standard, result.in_scope, result.verdict) == (False, False, "out of scope")
    assert set(result.criteria.values()) == {None} and words in result.advice[0]


@pytest.mark.parametrize(("spacing_mm", "looks_early", "in_scope"), [(0.2, False, False), (0.5, True, True)])
def test_a_known_scale_decides_the_trimester(tmp_path, spacing_mm, looks_early, in_scope):
    path = writers.save(writers.dicom(PASSING, PixelSpacing=[spacing_mm] * 2), tmp_path / "a.dcm")
    assert head(path, Changed(first_trimester=looks_early)).in_scope == in_scope  # 372 pixels round


@pytest.mark.parametrize("modality", ["CT", "MR"])
def test_other_modalities_are_refused_and_cost_no_other_result(tmp_path, modality):
    wrong = writers.save(writers.dicom(PASSING, Modality=modality), tmp_path / "a.dcm")
    results = head([wrong, writers.save_image(tmp_path / "b.png", PASSING)])
    assert len(results) == 1 and "out of scope" in results.errors[0].error


def test_only_classes_known_to_lie_in_the_skull_are_sought_in_its_crop():
    assert are_intracranial(["CSP", "LV"]) and are_intracranial(["thalami", "Cisterna_magna"])
    assert not any(map(are_intracranial, (["LV"], ["CSP", "placenta"], ["femur"])))


def test_gestational_age():
    assert gestational_weeks(175) == pytest.approx(20.0, abs=0.05)
