"""The self-contained HTML page."""

import base64
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import cv2
import jinja2
import numpy as np

from tfsono.assess.drawing import encode
from tfsono.assess.overview import totals
from tfsono.assess.result import FrameResult
from tfsono.assess.runner import Run
from tfsono.assess.summary import ScanSummary, examinations
from tfsono.assess.text import cell_text, printable
from tfsono.report import curves

THUMBNAIL_SIDE_PX = 400


class Page:
    """Gathers rows in the `spool` file, so that memory does not grow with the number of frames."""

    def __init__(self, spool: TextIO) -> None:
        self._spool = spool
        self._best_pictures: dict[ScanSummary, str] = {}

    def add_frame(self, result: FrameResult, overlay: np.ndarray | None) -> None:
        row = {
            "file": result.file,
            "frame": result.frame,
            "panel": result.panel,
            "verdict": result.verdict,
            "passed": result.passed,
            "cells": list(result.cells().values()),
            "explanation": result.explanation,
            "picture": None if overlay is None else _thumbnail(overlay),
        }
        print(json.dumps(row), file=self._spool)

    def add_best(self, scan: ScanSummary, overlay: np.ndarray) -> None:
        self._best_pictures[scan] = _thumbnail(overlay)

    def write(self, path: Path, run: Run[Any]) -> None:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("tfsono.report", "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters.update(printable=printable, cell_text=cell_text)
        verdicts: Counter[str] = sum((scan.verdicts for scan in run.scans), Counter())
        stacks = [scan for scan in run.scans if scan.kind != "still"]
        parts = environment.get_template("page.html").generate(
            assessor=run.assessor,
            totals=totals(run),
            verdicts=verdicts.most_common(),
            failures=run.failures,
            examinations=examinations(run.scans),
            stacks=[
                (scan, curves.curve_of(scan, run.assessor.marked_frames(scan)), self._best_pictures.get(scan))
                for scan in stacks
            ],
            curve_size=(curves.WIDTH, curves.HEIGHT),
            rows=self._rows(),
        )
        with path.open("w", encoding="utf-8") as stream:
            stream.writelines(parts)

    def _rows(self) -> Iterator[dict[str, Any]]:
        self._spool.seek(0)
        return map(json.loads, self._spool)


def _thumbnail(overlay: np.ndarray) -> str:
    scale = THUMBNAIL_SIDE_PX / max(overlay.shape[:2])
    small = cv2.resize(overlay, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return "data:image/jpeg;base64," + base64.b64encode(encode(small, ".jpg")).decode()
