"""Redaction, with a stand-in for the model that sees the mound only where it is told to."""

import cv2
import numpy as np
import pytest

from tests.scans.screens import screen
from tfsono.assess.audit_record import AuditAssessor
from tfsono.assess.collection import assess_source
from tfsono.data.thigh_phantoms import thigh_clip, thigh_scan
from tfsono.report.redaction import redacted_frames

IMAGE, (BOX,) = thigh_scan(1, True)
CENTRE = (BOX[:2] + BOX[2:]) / 2


class Scripted:
    """Gives each view the next list of (x, y, score)."""

    task, identity, threshold, cover_share = "audit", "fake@0123abcd", 0.5, 1 / 6

    def __init__(self, script):
        self.script = iter(script)

    def predict(self, views):
        rows = np.array([[*next(self.script), *[(-1, -1, -1)] * 3][:3] for _ in views], np.float32)
        points, scores = rows[..., :2], rows[..., 2]
        best = {"point": points[:, 0], "confidence": scores[:, 0], "present": scores[:, 0] > self.threshold}
        return best | {"points": points, "scores": scores}


def redacted(frames, script):
    assessor = AuditAssessor(Scripted(script))
    assess_source(np.stack(frames) if len(frames) > 1 else frames[0], assessor)
    (log,) = assessor.logs.values()
    return [frame.pixels for frame in redacted_frames(log)]


def inside(picture, box):
    x0, y0, x1, y1 = np.rint(box).astype(int)
    return picture[y0:y1, x0:x1]


@pytest.mark.parametrize("style", ["black", "grey", "light"])
def test_only_the_scan_is_kept_of_a_screen(style):
    page, box, _ = screen(IMAGE, style)
    (copy,) = redacted([page], [[]])
    assert (inside(copy, box) == IMAGE)[IMAGE > 0].mean() > 0.9
    inside(copy, np.add(box, (-4, -4, 4, 4)))[:] = 0
    assert not copy.any()


@pytest.mark.parametrize("shrink", [0.2, 0.33, 0.5])
@pytest.mark.parametrize("corner", [(375, 10), (100, 330), (285, 200)], ids=["beside", "beneath", "upon"])
def test_a_thumbnail_is_covered(shrink, corner):
    page = np.pad(IMAGE, [(0, 180), (0, 200)])
    small = cv2.resize(IMAGE, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    inside(page, [*corner, *np.add(corner, small.shape[::-1])])[:] = small
    (copy,) = redacted([page], [[(*CENTRE, 0.9)], []])
    assert not inside(copy, BOX).any()
    assert not inside(copy, BOX * shrink + corner * 2).any()


def test_every_panel_and_every_sighting_is_covered_and_so_is_a_doubtful_one():
    (copy,) = redacted([np.hstack([IMAGE, IMAGE])], [[(*CENTRE, 0.9), (70, 260, 0.6)], [(*CENTRE, 0.45)]])
    for box in (BOX, BOX + np.array([360, 0, 360, 0]), (50, 240, 90, 280)):
        assert not inside(copy, box).any()
    assert inside(copy, (500, 30, 580, 60)).all()


def test_one_sighting_holds_the_mask_while_the_view_lasts():
    scans = list(thigh_clip(0, 80, episodes=1, episode_frames=40))
    (box,) = scans[35].boxes
    script = [[(*(box[:2] + box[2:]) / 2, 0.9)] if index == 35 else [] for index in range(80)]
    copies = redacted([scan.image for scan in scans], script)
    assert not any(inside(copies[index], scans[index].boxes[0]).any() for index in range(20, 60))
    others = [*range(20), *range(60, 80)]
    assert np.mean([copies[index] == scans[index].image for index in others]) > 0.99
