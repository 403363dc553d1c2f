"""Was the fetal genital region on screen, and where? It has no notion of sex, and must never gain one.

After "A fast automatic recognition and location algorithm for fetal genital organs in ultrasound images"
(2009). docs/audit.md lists the departures.
"""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfsono import layers
from tfsono.errors import InputError
from tfsono.layers.audit.best_point import neighbours_mean
from tfsono.layers.audit.point_features import FEATURE_COUNT, FEATURE_SETS, REGION_PX
from tfsono.layers.base import register
from tfsono.layers.image.windows import frame_point
from tfsono.zoo.core.adapted import AdaptedModel
from tfsono.zoo.core.labelled import finite_pairs, refuse_steps
from tfsono.zoo.model import Settings

WORKING_SIZE = (320, 360)
_NEIGHBOUR_REACH_PX = 20.0
_SEXED_WORDS = re.compile(
    r"\b((fe)?males?|boys?|girls?|sex|gender|x[xy]|peni(s|le)|phallus|scrot\w*|test[ei]s|testic\w*|labia\w*|vulva\w*|clitor\w*|vagina\w*)\b"
)


def refuse_sexed_names(names: Iterable[str]) -> None:
    """A model that learnt the region of one sex alone would tell the sex by its verdict."""
    for name in names:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_\d]", " ", name).casefold()
        if _SEXED_WORDS.search(words):
            raise InputError(
                f"the class {name!r} tells fetal sex, which tfsono never learns or reports. Box the region "
                "in every fetus, under one neutral name such as region"
            )


@dataclasses.dataclass(frozen=True)
class AuditSettings(Settings):
    """The last five are additions to the source; `PUBLISHED` turns them off.

    Attributes:
        classes: the one name of what is looked for.
        components: principal components of CURV, SAM_L and SAM_S.
        max_training_points: after resampling, negatives are thinned further to stay within it.
        estimate_speckle, estimate_scale: measure them on the training frames.
        neighbour_support: let the weight search blend a point's score with its neighbours'.
        even_gain: give each SAM miniature the same brightness and contrast.
        mirror: also learn from each frame's mirror image.
    """

    classes: Sequence[str] = ("region",)
    components: Sequence[int] = (10, 20, 20)
    max_points: int = 400
    max_training_points: int = 3000
    max_support: int = 1024
    seed: int = 0
    estimate_speckle: bool = True
    estimate_scale: bool = True
    neighbour_support: bool = True
    even_gain: bool = True
    mirror: bool = True


ADDITIONS = ("estimate_speckle", "estimate_scale", "neighbour_support", "even_gain", "mirror")
PUBLISHED = dict.fromkeys(ADDITIONS, False)


@register
class GenitalRegion(AdaptedModel):
    """Call: frames give `present` and `confidence`, `(batch,)`, and `point`, `(batch, 2)`.

    `point` is the best point's (x, y) in the frame's pixels, present or not; (-1, -1) if there is none.
    """

    settings_type = AuditSettings
    task = "audit"

    def create_layers(self) -> None:
        settings = self.settings
        refuse_sexed_names(self.classes)
        if len(self.classes) != 1:
            raise InputError(f"the audit looks for one region, and knows no kinds of it; got {self.classes}")
        self.canvas = layers.FitToCanvas(WORKING_SIZE, max_stretch=2.0)
        self.speckle_filter = layers.AdaptiveSpeckleFilter(name="speckle_filter")
        self.stretch_equalize = layers.StretchEqualize()
        self.interest_points = layers.InterestPoints(settings.max_points, name="interest_points")
        components = dict(zip(("CURV", "SAM_L", "SAM_S"), settings.components, strict=True))
        self.experts = [
            layers.PointExpert(components.get(name), settings.max_support, settings.seed, name=name.lower())
            for name in FEATURE_SETS
        ]
        for expert, columns in zip(self.experts, FEATURE_SETS.values(), strict=True):
            expert.build((None, columns.stop - columns.start))
        self.best_point = layers.BestPoint(name="best_point")

    @property
    def threshold(self) -> float:
        return float(self.best_point.threshold)

    @property
    def cover_share(self) -> float:
        """How far a mask must reach from the point, as a share of the scan's longer side.

        The point may lie at the region's edge, so that is a whole region's width.
        """
        return REGION_PX * float(self.interest_points.scale) / max(WORKING_SIZE)

    def filtered(self, canvas: tf.Tensor) -> dict[str, tf.Tensor]:
        """The three pictures that `InterestPoints` takes."""
        original = tf.round(canvas)
        filtered = self.speckle_filter(original)
        return {"original": original, "filtered": filtered, "stretched": self.stretch_equalize(filtered)}

    def rough_stage(self, canvas: tf.Tensor) -> dict[str, tf.Tensor]:
        return self.interest_points(**self.filtered(canvas))

    def feature_sets(self, features: Any) -> list[tf.Tensor]:
        """`(points, 245)` as each expert takes its part."""
        curvature, texture, *miniatures = (features[:, columns] for columns in FEATURE_SETS.values())
        if self.settings.even_gain:
            miniatures = [_evened(miniature) for miniature in miniatures]
        # Variances, areas and lengths span several decades.
        return [curvature, tf.math.log1p(tf.nn.relu(texture)), *miniatures]

    def set_scores(self, features: Any) -> tf.Tensor:
        sets = self.feature_sets(features)
        return tf.stack([expert(rows) for expert, rows in zip(self.experts, sets, strict=True)], axis=1)

    def neighbours(self, scores: tf.Tensor, points: tf.Tensor, found: tf.Tensor) -> tf.Tensor:
        return neighbours_mean(scores, points, found, _NEIGHBOUR_REACH_PX * self.interest_points.scale)

    def fine_stage(self, features: tf.Tensor, points: tf.Tensor, found: tf.Tensor) -> dict[str, tf.Tensor]:
        scores = self.set_scores(tf.reshape(features, [-1, FEATURE_COUNT]))
        scores = tf.reshape(scores, [tf.shape(found)[0], tf.shape(found)[1], len(FEATURE_SETS)])
        return self.best_point(scores, self.neighbours(scores, points, found), points, found)

    def call(self, images: tf.Tensor, training: bool = False) -> dict[str, tf.Tensor]:
        canvas, placement = self.canvas(images)
        outputs = self.fine_stage(**self.rough_stage(canvas))
        point = outputs["point"]
        return outputs | {"point": tf.where(point < 0, -1.0, frame_point(placement, point))}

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
        from tfsono.zoo.audit.fitting import fit_audit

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


def _evened(miniatures: tf.Tensor) -> tf.Tensor:
    roots = tf.sqrt(miniatures)
    mean, variance = tf.nn.moments(roots, 1, keepdims=True)
    return (roots - mean) * tf.math.rsqrt(variance + 1)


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
                raise InputError("the dataset has several classes; make it with classes=model.classes")
            yield image, boxes[labels == 0]
