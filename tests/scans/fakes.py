"""A stand-in for a detector, whose answers can be read off the picture."""

import cv2
import numpy as np

from tfsono.anatomy import PLANES, STRUCTURES, is_standard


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
    thresholds = np.array([0.5, 0.3, 0.5, 0.5, 0.7], np.float32)
    order = np.array([1, 3, 0, 2, 4])  # T, CSP, LS, CP, TV

    def __init__(self, without=(), on_predict=lambda frames: None):
        self.without, self.on_predict = without, on_predict

    def predict(self, frames, pass_mark=4):
        self.on_predict(frames)
        rows = [self._one(frame, pass_mark) for frame in frames]
        return {key: np.array([row[key] for row in rows]) for key in rows[0] if key not in self.without}

    def _one(self, frame, pass_mark):
        height, width = frame.shape
        level = int(frame[height // 2, width // 2])
        score = int(np.clip((level - 70) // 30, 0, 5))
        plane = 0 if score else 3
        found = {STRUCTURES[label] for label in self.order[:score]}
        confidence = self.thresholds[self.order] - np.float32(0.01) * (np.arange(5) >= score)
        return {
            "boxes": np.tile(np.float32([width, height, 3 * width, 3 * height]) / 4, (6, 1)),
            "labels": np.append(self.order, -1),
            "confidence": np.append(confidence, np.float32(0.9)),  # padding must not count, whatever it holds
            "plane_probabilities": np.eye(4)[plane],
            "score": score,
            "standard": is_standard(PLANES[plane], found, pass_mark),
            "quality": level / 255,
        }
