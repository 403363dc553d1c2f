"""Was the fetal genital region on screen, and where? It has no notion of sex, and must never gain one.

After "A fast automatic recognition and location algorithm for fetal genital organs in ultrasound images"
(2009). docs/audit.md lists the departures.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfsono.errors import InputError
from tfsono.layers.audit.point_features import FEATURE_COUNT
from tfsono.layers.base import register
from tfsono.zoo.audit.fitting import fit_audit
from tfsono.zoo.audit.stages import AuditStages
from tfsono.zoo.core.labelled import finite_pairs, refuse_steps

ADDITIONS = ("estimate_speckle", "estimate_scale", "neighbour_support", "even_gain", "mirror")
PUBLISHED = dict.fromkeys(ADDITIONS, False)


@register
class GenitalRegion(AuditStages):
    """Call: frames give `present` and `confidence`, `(batch,)`, and `point`, `(batch, 2)`.

    `point` is the best point's (x, y) in the frame's pixels, present or not; (-1, -1) if there is none.
    `points`, `(batch, max_points, 2)`, and `scores` hold every point of interest, padded with -1.
    """

    def call(self, images: tf.Tensor, training: bool = False) -> dict[str, tf.Tensor]:
        canvas, placement = self.canvas(images)
        rough = self.rough_stage(canvas)
        points, found = (
            (rough["points"] - placement.shift[:, None]) / placement.scale[:, None],
            rough["found"],
        )
        scores = self.point_scores(**rough)
        spare = [(0, 0), (0, self.settings.max_points - tf.shape(found)[1])]
        return self.best_point(*scores, points, found) | {
            "points": tf.pad(tf.where(found[..., None], points, -1.0), [*spare, (0, 0)], constant_values=-1),
            "scores": tf.pad(tf.where(found, self.best_point.fuse(*scores), -1.0), spare, constant_values=-1),
        }

    def export_obstacle(self) -> str:
        return (
            "contours, points of interest and their 245 features need OpenCV. Run `tfsono.layers."
            "InterestPoints` between the signatures `filters` and `verdict`; tracking stays outside too"
        )

    def exportable_parts(self) -> dict[str, Any]:
        def filters(images: tf.Tensor) -> dict[str, tf.Tensor]:
            canvas, placement = self.canvas(images)
            window_scale = tf.fill(tf.shape(images)[:1], tf.convert_to_tensor(self.interest_points.scale))
            return {**self.filtered(canvas), **placement._asdict(), "window_scale": window_scale}

        verdict_inputs = (
            tf.TensorSpec([None, None, FEATURE_COUNT], name="features"),
            tf.TensorSpec([None, None, 2], name="points"),
            tf.TensorSpec([None, None], tf.bool, name="found"),
        )
        return {
            "filters": tf.function(filters, autograph=False).get_concrete_function(self.input_signature()),
            "verdict": tf.function(self.fine_stage, autograph=False).get_concrete_function(*verdict_inputs),
        }

    def class_indices(self, names: Sequence[str]) -> list[int]:
        """The one class may have any name."""
        if len(names) != 1:
            raise InputError("the dataset has several classes; make it with classes=[the one to learn]")
        return [0]

    def adapt(self, x: Any, y: Any, steps: int | None, groups: Any) -> dict[str, float]:
        """Fit every stage, on a `detection_dataset`, or on frames and each one's `(n, 4)` xyxy boxes.

        An iterator of `(frame, boxes)` also works. A frame with no box is a negative.
        `gm` is on held-out frames, and `loss` is 1 - GM.
        """
        gm = fit_audit(self, _examples(x, y, steps), groups)
        return {"loss": 1 - gm, "gm": gm}

    def measure(self, x: Any, y: Any, steps: int | None) -> dict[str, float]:
        """`gm` is the geometric mean of sensitivity and specificity, or the one that the frames allow."""
        trials = [
            (len(boxes) > 0, self.predict([frame])["present"][0]) for frame, boxes in _examples(x, y, steps)
        ]
        shown, present = np.transpose(trials)
        rates = [np.mean(present[shown == side] == side) for side in np.unique(shown)]
        gm = float(np.prod(rates) ** (1 / len(rates)))
        return {"loss": 1 - gm, "gm": gm}


def _examples(x: Any, y: Any, steps: int | None) -> Iterable[tuple[Any, Any]]:
    if y is None and not isinstance(x, Iterator):
        return _from_dataset(x, steps)
    refuse_steps(steps)
    return x if y is None else zip(x, y, strict=True)


def _from_dataset(dataset: Any, steps: int | None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for images, targets in finite_pairs(dataset, steps):
        rows = zip(
            np.asarray(images), np.asarray(targets["boxes"]), np.asarray(targets["labels"]), strict=True
        )
        for image, boxes, labels in rows:
            if (labels > 0).any():
                raise InputError("the dataset has several classes; make it with classes=[the one to learn]")
            yield image, boxes[labels == 0]
