"""The faults of acquisition that the head checklist looks for, made on purpose."""

import cv2
import numpy as np

from tfsono.ellipses import Ellipse


def cut_off(image: np.ndarray, skull: Ellipse, share: float, degrees: float) -> np.ndarray:
    """Black beyond a straight edge that takes `share` of the skull's extent in the direction `degrees`."""
    direction = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    edge = skull[:2] + direction * np.hypot(*(skull.semi_axes_xy @ direction)) * (1 - 2 * share)
    reach = 2 * max(image.shape)
    along, beyond = reach * direction[::-1] * (1, -1), reach * direction
    corners = np.rint([edge + along, edge - along, edge - along + beyond, edge + along + beyond])
    return cv2.fillConvexPoly(np.array(image), corners.astype(np.int32), (0,))


def darkened(image: np.ndarray, gain: float) -> np.ndarray:
    return cv2.convertScaleAbs(image, alpha=gain)


def blurred(image: np.ndarray, sigma_share: float) -> np.ndarray:
    """By a Gaussian whose sigma is this share of the frame's height."""
    return cv2.GaussianBlur(image, (0, 0), sigma_share * image.shape[0])
