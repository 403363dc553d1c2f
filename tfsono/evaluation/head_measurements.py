"""How far the measurements from a head's outline are from a sonographer's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfsono.data.labels import MaskedFrame, Record
from tfsono.data.labels.fields import is_blank, parse_number
from tfsono.ellipses import fit_ellipse, outlined_ellipse
from tfsono.errors import InputError
from tfsono.evaluation.intervals import bootstrap_interval
from tfsono.evaluation.overlap import dice_summary
from tfsono.zoo.core.frames import per_frame


def measurement_figures(
    frames: Sequence[MaskedFrame], found: Mapping[str, Any], wanted: Sequence[np.ndarray]
) -> dict[str, Any]:
    """The fitted ellipses' Dice, and their errors in mm on the frames that have a `pixel_size_mm` column.

    The circumference is held against the `hc_mm` column if there is one; all else against the ellipse of
    the label's mask. A head that gets no ellipse has Dice 0, and is counted as missed.
    """
    filled, errors, patients, missed = [], [], [], 0
    for frame, row, truth in zip(frames, per_frame(found), wanted, strict=True):
        ellipse = outlined_ellipse(row)
        reference = fit_ellipse(truth)
        filled.append(ellipse.filled(truth.shape) if ellipse else np.zeros(truth.shape, bool))
        missed += bool(reference and not ellipse)
        if ellipse and reference and (pixel_mm := number_in(frame, "pixel_size_mm")):
            reference_mm = np.multiply(reference.lengths, pixel_mm)
            reference_mm[0] = number_in(frame, "hc_mm") or reference_mm[0]
            errors.append(np.multiply(ellipse.lengths, pixel_mm) - reference_mm)
            patients.append(frame.patient)
    figures = {
        "dice of the ellipse": dice_summary(filled, wanted, range(len(frames))),
        "heads missed": missed,
    }
    return figures | (
        {"error in mm": error_table(np.array(errors), patients, ("hc", "bpd", "ofd"))} if errors else {}
    )


def number_in(frame: Record, column: str) -> float | None:
    text = frame.columns.get(column, "")
    try:
        return None if is_blank(text) else parse_number(text, column)
    except InputError as error:
        raise InputError(f"{frame.origin}: {error}") from None


def error_table(errors: np.ndarray, patients: Sequence[str | None], names: Sequence[str]) -> dict[str, Any]:
    absolute = bootstrap_interval(lambda rows: np.abs(errors[rows]).mean(axis=0), patients)
    return {
        name: {
            "mean_absolute": absolute.value[column],
            "interval": [absolute.low[column], absolute.high[column]],
            "median_absolute": np.median(np.abs(errors[:, column])),
            "bias": errors[:, column].mean(),
            "worst": np.abs(errors[:, column]).max(),
            "n": len(errors),
        }
        for column, name in enumerate(names)
    }
