"""The tables and plots of `tfsono study`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tfsono.assess.text import table
from tfsono.evaluation.classification import SUMMARY
from tfsono.files import atomic_path
from tfsono.report.tables import write_csv

FILES = ("study.json", "study.csv", "scores.png", "confusion.png")
_TITLES = {"methods": "method", "cell_size": "cell size (px)", "words": "vocabulary (words)"}

Results = Mapping[str, Mapping[str, Any]]


def _scores(trial: Mapping[str, Any]) -> list[float]:
    return [trial["overall"][name]["value"] for name in SUMMARY]


def tables(results: Results) -> str:
    def rows(trials: Mapping[str, Any]) -> list[list[str]]:
        return [[name, *(f"{score:.3f}" for score in _scores(trial))] for name, trial in trials.items()]

    return "\n\n".join(table([[_TITLES[part], *SUMMARY], *rows(trials)]) for part, trials in results.items())


def write_study(results: Results, folder: Path, overwrite: bool = False) -> None:
    record, spreadsheet, scores, confusion = (atomic_path(folder / name, overwrite) for name in FILES)
    with record as draft:
        draft.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
    with spreadsheet as draft:
        rows = (
            {"part": part, "trial": name, **dict(zip(SUMMARY, _scores(trial), strict=True))}
            for part, trials in results.items()
            for name, trial in trials.items()
        )
        write_csv(draft, ("part", "trial", *SUMMARY), rows)
    with scores as draft:
        _score_plots(results).savefig(draft)
    with confusion as draft:
        _confusion_plots(results["methods"]).savefig(draft)


def _score_plots(results: Results) -> Figure:
    figure = Figure((6 * len(results), 4), layout="constrained")
    for axes, (part, trials) in zip(
        figure.subplots(1, len(results), squeeze=False)[0], results.items(), strict=True
    ):
        is_sweep = part != "methods"
        axes.plot(
            list(trials),
            [_scores(trial) for trial in trials.values()],
            "o-" if is_sweep else "o",
            label=SUMMARY,
        )
        axes.set_xlabel(_TITLES[part])
        axes.tick_params(axis="x", labelrotation=0 if is_sweep else 30)
        axes.grid(alpha=0.3)
        axes.legend()
    return figure


def _confusion_plots(trials: Mapping[str, Any]) -> Figure:
    row_count = (len(trials) + 2) // 3
    figure = Figure((14, 4.5 * row_count), layout="constrained")
    for place, (name, trial) in enumerate(trials.items(), start=1):
        classes = list(trial["confusion"])
        counts = np.array([[row[column] for column in classes] for row in trial["confusion"].values()])
        shares = counts / counts.sum(axis=1, keepdims=True)
        axes = figure.add_subplot(row_count, 3, place, title=name, xlabel="predicted", ylabel="true")
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(range(len(classes)), classes, rotation=45, ha="right", parse_math=False)
        axes.set_yticks(range(len(classes)), classes, parse_math=False)
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour)
    return figure
