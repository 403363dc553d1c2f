"""The ROC curve and the confusion matrix of each trial that `tfsono evaluate` ran."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tfsono.errors import InputError


def draw_roc(figures: Mapping[str, Any], target: Path) -> None:
    """One row for each part of `figures` that has an `roc_curve`. The file's suffix sets its format."""
    trials = {name: part for name, part in figures.items() if isinstance(part, dict) and "roc_curve" in part}
    if not trials:
        raise InputError("there is no ROC curve to draw: it needs assessable slices of both labels")
    figure = Figure((9, 4.4 * len(trials)), layout="constrained")
    for row, (name, trial) in zip(
        figure.subfigures(len(trials), squeeze=False).flat, trials.items(), strict=True
    ):
        row.suptitle(f"{name.capitalize()}: {trial['slices']} slices of {trial['patients']} patients")
        curve, matrix = row.subplots(1, 2)
        _draw_curve(curve, trial)
        _draw_confusion(matrix, trial["confusion"])
    figure.savefig(target, dpi=120)


def _draw_curve(axes: Axes, trial: Mapping[str, Any]) -> None:
    curve, chosen = trial["roc_curve"], trial["cutoffs"]["the model's"]
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.plot(curve["false_positive_rate"], curve["sensitivity"], label=f"AUC {trial['auc']:.3f}")
    axes.plot(1 - chosen["specificity"], chosen["sensitivity"], "o", label=f"cut-off {chosen['cutoff']:.2f}")
    axes.set(xlabel="1 - specificity", ylabel="sensitivity", aspect="equal")
    axes.legend(loc="lower right")


def _draw_confusion(axes: Axes, confusion: Mapping[str, Mapping[str, int]]) -> None:
    counts = np.array([list(row.values()) for row in confusion.values()])
    axes.imshow(counts, cmap="Blues", vmin=0)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if count > counts.max() / 2 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=colour, fontsize=14)
    axes.set_xticks(range(len(counts)), list(confusion))
    axes.set_yticks(range(len(counts)), list(confusion), rotation=90, va="center")
    axes.set(xlabel="verdict", ylabel="label")
