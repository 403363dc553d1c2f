"""Fitting an ellipse to a mask, and measuring it."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

_MIN_SEMI_AXIS_PX = 4.0
_MIN_OVERLAP = 0.85  # intersection over union of the region and its ellipse, within the frame
_TURN = np.linspace(0, np.pi, 256, endpoint=False)


class Ellipse(NamedTuple):
    """Pixels count from the top left corner. The major axis is turned clockwise from x, by 0 to 180."""

    centre_x: float
    centre_y: float
    semi_major: float
    semi_minor: float
    angle_degrees: float

    @property
    def circumference(self) -> float:
        # The mean over a period of a smooth function converges faster than any power of the step.
        return float(
            2 * np.pi * np.hypot(self.semi_major * np.sin(_TURN), self.semi_minor * np.cos(_TURN)).mean()
        )

    @property
    def lengths(self) -> tuple[float, float, float]:
        """The circumference, the short diameter and the long one."""
        return self.circumference, 2 * self.semi_minor, 2 * self.semi_major

    @property
    def semi_axes_xy(self) -> np.ndarray:
        """The major and the minor semi-axis as rows of (x, y)."""
        cos, sin = math.cos(math.radians(self.angle_degrees)), math.sin(math.radians(self.angle_degrees))
        return np.array([[cos, sin], [-sin, cos]]) * [[self.semi_major], [self.semi_minor]]

    def to_dict(self) -> dict[str, float]:
        values = {**self._asdict(), "circumference": self.circumference}
        return {key: round(value, 2) for key, value in values.items()}

    def scaled(self, row_spacing: float, column_spacing: float) -> "Ellipse":
        """The same ellipse in other units. Where pixels are not square, its axes turn as well."""
        return self.warped(np.array([[column_spacing, 0, 0], [0, row_spacing, 0]]))

    def warped(self, warp: np.ndarray) -> "Ellipse":
        """The same ellipse after a (2, 3) affine map of (x, y)."""
        directions, (major, minor), _ = np.linalg.svd(warp[:, :2] @ self.semi_axes_xy.T)
        angle = math.degrees(math.atan2(directions[1, 0], directions[0, 0])) % 180
        x, y = (warp @ (self.centre_x, self.centre_y, 1)).tolist()
        return Ellipse(x, y, float(major), float(minor), angle)

    def outline(self, points: int = 180) -> np.ndarray:
        """`(points, 2)` of (x, y)."""
        turn = np.linspace(0, 2 * np.pi, points, endpoint=False)
        return np.column_stack([np.cos(turn), np.sin(turn)]) @ self.semi_axes_xy + self[:2]

    def share_within(self, size: tuple[int, ...]) -> float:
        """The share of the outline that lies in a frame of this (height, width)."""
        points = self.outline()
        return float(np.mean(((points >= 0) & (points <= (size[1], size[0]))).all(axis=1)))

    def filled(self, size: tuple[int, ...]) -> np.ndarray:
        """bool (height, width): the pixels whose centres lie inside."""
        down = np.arange(size[0], dtype=np.float32)[:, None] + np.float32(0.5 - self.centre_y)
        right = np.arange(size[1], dtype=np.float32) + np.float32(0.5 - self.centre_x)
        (along_x, across_x), (along_y, across_y) = np.linalg.inv(self.semi_axes_xy).tolist()
        return (right * along_x + down * along_y) ** 2 + (right * across_x + down * across_y) ** 2 <= 1


def outlined_ellipse(outputs: Mapping[str, np.ndarray]) -> Ellipse | None:
    """Of a segmenter's outputs for one frame: its own `skull`, or else the ellipse that fits its `mask`."""
    if "skull" not in outputs:
        return fit_ellipse(outputs["mask"])
    return Ellipse(*outputs["skull"].tolist()) if outputs["skull"].any() else None


def fit_ellipse(mask: np.ndarray) -> Ellipse | None:
    """The least-squares ellipse around the mask's largest region; None if that is nothing like an ellipse.

    Where the frame cuts the region off, the cut is left out of the fit.
    """
    contours, _ = cv2.findContours((mask > 0).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return None
    contour = max(contours, key=cv2.contourArea)[:, 0]
    points = contour[((contour > 0) & (contour < np.subtract(mask.shape[::-1], 1))).all(axis=1)]
    if len(points) < 4 * _MIN_SEMI_AXIS_PX:
        return None
    (x, y), (width, height), angle = cv2.fitEllipse(points.astype(np.float32))
    # The contour runs through the centres of the outermost pixels, half a pixel inside the edge.
    major, minor = max(width, height) / 2 + 0.5, min(width, height) / 2 + 0.5
    if not _MIN_SEMI_AXIS_PX <= minor <= major <= max(mask.shape):
        return None
    ellipse = Ellipse(x + 0.5, y + 0.5, major, minor, (angle + 90 * (height > width)) % 180)
    region, inside = (
        cv2.fillPoly(np.zeros(mask.shape, np.uint8), [contour], (1,)) > 0,
        ellipse.filled(mask.shape),
    )
    overlap = np.count_nonzero(region & inside) / np.count_nonzero(region | inside)
    return ellipse if overlap >= _MIN_OVERLAP else None
