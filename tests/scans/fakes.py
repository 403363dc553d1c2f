"""A stand-in for a detector, whose answers can be read off the picture."""

import cv2
import numpy as np

from tfsono.anatomy import PLANES, STRUCTURES
from tfsono.protocols import CRITERIA


def marked(level):
    """Speckle with a square of `level` at xyxy (60, 30, 100, 70)."""
    speckle = np.random.default_rng(0).integers(0, 60, (100, 160), np.uint8)
    pixels = cv2.GaussianBlur(speckle, (0, 0), 1)
    pixels[30:70, 60:100] = level
    return pixels


class FakeDetector:
    """Quality is the centre's grey level over 255. From level 100 up, each 30 levels find a structure.

    Every box is the middle quarter of the picture.
    """

    task, identity, planes, classes = "detection", "fake@0123abcd", PLANES, list(STRUCTURES)
    finds_skull = False
    thresholds = np.array([0.5, 0.3, 0.5, 0.5, 0.7], np.float32)
    order = np.array([1, 3, 0, 2, 4])  # T, CSP, LS, CP, TV

    def __init__(self, without=(), on_predict=lambda frames: None):
        self.without, self.on_predict = without, on_predict

    def predict(self, frames):
        self.on_predict(frames)
        rows = [self._one(frame) for frame in frames]
        return {key: np.array([row[key] for row in rows]) for key in rows[0] if key not in self.without}

    def _one(self, frame):
        top, left = (frame.any(axis=axis).argmax() for axis in (1, 0))  # detectors trim black borders
        height, width = frame[top:, left:].shape
        level = int(frame[top + height // 2, left + width // 2])
        score = int(np.clip((level - 70) // 30, 0, 5))
        plane = 0 if score else 3
        confidence = self.thresholds[self.order] - np.float32(0.01) * (np.arange(5) >= score)
        return {
            "boxes": np.tile(
                np.float32([width, height, 3 * width, 3 * height]) / 4 + [left, top] * 2, (6, 1)
            ),
            "labels": np.append(self.order, -1),
            "confidence": np.append(confidence, np.float32(0.9)),  # padding must not count, whatever it holds
            "plane_probabilities": np.eye(4)[plane],
            "score": score,
            "standard": score >= 4,
            "quality": level / 255,
        }


class FakeChecklistDetector(FakeDetector):
    """Also a skull that fills the picture. Under level 100 there is no head, and from 190 all is well.

    In between it lacks the cavum (to 129), is cut off (to 159), or is tilted (to 189).
    """

    finds_skull = True

    def _one(self, frame):
        row, (height, width) = super()._one(frame), frame.shape
        fault = {1: "csp", 2: "whole_skull", 3: "level"}.get(row["score"])
        has_head = row["score"] > 0
        return row | {
            "head": has_head,
            "first_trimester": False,
            "too_dark": False,
            "skull": np.float32([width / 2, height / 2, 0.45 * width, 0.45 * height, 0]) * has_head,
            "midline": np.float32([0.05 * width, height / 2, 0.95 * width, height / 2]) * has_head,
            "criteria": np.array([int(name != fault) if has_head else -1 for name in CRITERIA]),
        }
