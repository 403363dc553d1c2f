"""The HTML page. Each of its parts is bounded, so that it stays under 20 MB and quick at any size."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from tfsono.assess.groups import LEAST_EXAMINATIONS, by_grouping, criterion_names
from tfsono.assess.overview import Findings
from tfsono.report import curves
from tfsono.report.ledger import Ledger
from tfsono.report.pictures import MAX_THUMBNAILS, PictureFolder
from tfsono.report.templates import environment

MOST = {"frames": 2000, "lines": 500, "stacks": 100, "groups": 100}
MAX_THUMBNAIL_BYTES = 10 * 10**6


class _Gallery:
    """Embeds the pictures that come first on the page. The rest are linked."""

    def __init__(self, pictures: PictureFolder) -> None:
        self._pictures = pictures
        self._count = self._bytes = 0

    def embed(self, name: str) -> str | None:
        if self._count >= MAX_THUMBNAILS or self._bytes >= MAX_THUMBNAIL_BYTES:
            return None
        source = self._pictures.thumbnail(name)
        self._count += 1
        self._bytes += len(source or "")
        return source


def write_page(path: Path, findings: Findings, ledger: Ledger, pictures: PictureFolder) -> None:
    def stacks() -> Iterator[tuple[Any, ...]]:
        for scan, overlays in zip(findings.stacks, ledger.stack_overlays(), strict=True):
            yield scan, curves.curve_of(scan, findings.assessor.marked_frames(scan)), overlays

    groups = findings.groups or ()
    template = environment("tfsono.report").get_template("page.html")
    parts = template.generate(
        findings=findings,
        assessor=findings.assessor,
        verdicts=findings.verdicts.most_common(),
        groupings=by_grouping(groups),
        criteria=criterion_names(groups),
        months={group.name: group.examinations for group in groups if group.by == "month" and group.name},
        least_examinations=LEAST_EXAMINATIONS,
        stacks=islice(stacks(), MOST["stacks"]),
        rows=ledger.first_frame_rows(MOST["frames"]),
        gallery=_Gallery(pictures),
        most=MOST,
        islice=islice,
        trend_points=curves.trend_points,
    )
    with path.open("w", encoding="utf-8") as stream:
        stream.writelines(parts)
