"""A model's diameters and midline against the callipers that experts placed.

The table has `image`, `mm_per_column`, `mm_per_row`, `bpd_mm`, `ofd_mm`, and the OFD's ends in the frame's
pixels: `ofd_x1`, `ofd_y1`, `ofd_x2` and `ofd_y2`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfsono.data.labels import Record
from tfsono.data.labels.fields import find_name
from tfsono.data.labels.reading import Entry, Reading
from tfsono.data.labels.table import TABLE_SUFFIXES
from tfsono.ellipses import outlined_ellipse
from tfsono.evaluation.head_measurements import error_table, number_in
from tfsono.zoo.core.frames import per_frame

_OFD_ENDS = ("ofd_x1", "ofd_y1", "ofd_x2", "ofd_y2")


def header_of(labels: Path) -> Mapping[str, str]:
    """A table's first row by column name; empty for other labels, or faults that its reader will name."""
    if labels.suffix.lower() in TABLE_SUFFIXES:
        reading = Reading(labels)
        with reading.problems.at(labels):
            return next((row.cells for row in reading.rows(labels)), {})
    return {}


def has_callipers(header: Mapping[str, str]) -> bool:
    return all(find_name(header, [name]) for name in _OFD_ENDS)


def read_callipers(labels: Path) -> list[Record]:
    reading, records = Reading(labels), []
    for origin, cells in reading.rows(labels):
        with reading.problems.at(origin):
            records.append(reading.record(Entry(origin, labels, reading.text(cells, "image"), cells)))
    return reading.finish(records)


def _numbers(frames: Sequence[Record], *columns: str) -> np.ndarray:
    """`(frames, columns)`, with NaN for blanks."""
    return np.array([[number_in(frame, column) for column in columns] for frame in frames], float)


def midline_figures(frames: Sequence[Record], outputs: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """The angle between the midline and the experts' OFD. A missed head counts as 90 degrees."""

    def degrees(ends: np.ndarray) -> np.ndarray:
        return np.degrees(np.arctan2(ends[:, 3] - ends[:, 1], ends[:, 2] - ends[:, 0]))

    wanted = degrees(_numbers(frames, *_OFD_ENDS))
    gaps = np.where(outputs["head"], np.abs((degrees(outputs["midline"]) - wanted + 90) % 180 - 90), 90)
    gaps = gaps[np.isfinite(wanted)]
    return {
        "heads missed": int((~outputs["head"]).sum()),
        "midline against the OFD, degrees": {
            "median": np.median(gaps),
            "90th percentile": np.percentile(gaps, 90),
        },
    }


def diameter_figures(frames: Sequence[Record], outputs: Mapping[str, Any]) -> dict[str, Any]:
    ellipses = [outlined_ellipse(row) for row in per_frame(outputs)]
    spacings, wanted = _numbers(frames, "mm_per_row", "mm_per_column"), _numbers(frames, "bpd_mm", "ofd_mm")
    errors = {
        row: ellipse.scaled(*spacings[row]).lengths[1:] - wanted[row]
        for row, ellipse in enumerate(ellipses)
        if ellipse and np.isfinite([spacings[row], wanted[row]]).all()
    }
    figures: dict[str, Any] = {"frames": len(frames), "heads missed": ellipses.count(None)}
    if errors:
        patients = [frames[row].patient for row in errors]
        figures["error in mm"] = error_table(np.array([*errors.values()]), patients, ("bpd", "ofd"))
    return figures
