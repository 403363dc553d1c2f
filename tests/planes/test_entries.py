import csv

import numpy as np
import pytest

import tfsono
from tfsono.data.readers import open_scan, read_image
from tfsono.evaluation.classification import evaluate

ENTRIES = ("fetal_planes_svm", "fetal_planes_cnn")


def rows_of(folder):
    with (folder / "labels.csv").open() as table:
        return [row for row in csv.DictReader(table) if row["split"] == "test"]


def test_the_two_entries_fit_in_15_mb():
    assert sum(tfsono.zoo.card(name)["size_bytes"] for name in ENTRIES) <= 15e6


@pytest.mark.parametrize("name", ENTRIES)
def test_the_cards_macro_f1_is_what_the_test_split_gives(name, real_data):
    figures = evaluate(tfsono.zoo.load(name), real_data / "fetal_planes" / "labels.csv", "test")
    (stated,) = (metric for metric in tfsono.zoo.card(name)["metrics"] if metric["name"] == "macro F1")
    assert figures["frames"] == stated["n"]
    assert figures["overall"]["f1"]["value"] == pytest.approx(stated["value"], abs=0.015)


@pytest.mark.parametrize("name", ENTRIES)
def test_foreign_scans_are_other(name, real_data):
    hearts = [read_image(real_data / "camus" / row["image"]) for row in rows_of(real_data / "camus")[::7]]
    volume = open_scan(real_data / "chaos_t2" / rows_of(real_data / "chaos_t2")[0]["image"])
    for frames in (hearts, [frame.pixels for frame in volume.frames()][::4]):
        assert np.mean([result.label == "other" for result in tfsono.assess.plane(frames, name)]) >= 0.8
