"""The audit's layers, and the rough and fine stages that they make up."""

from typing import Any

import tensorflow as tf

from tfsono import layers
from tfsono.layers.audit.best_point import neighbours_mean
from tfsono.layers.audit.point_features import FEATURE_COUNT, FEATURE_SETS, REGION_PX
from tfsono.zoo.audit.settings import AuditSettings
from tfsono.zoo.core.adapted import AdaptedModel

WORKING_SIZE = (320, 360)
_NEIGHBOUR_REACH_PX = 20.0


class AuditStages(AdaptedModel):
    """What fitting and evaluation run step by step. `GenitalRegion` joins the steps into a model."""

    settings_type = AuditSettings
    task = "audit"

    def create_layers(self) -> None:
        settings = self.settings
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

    def point_scores(
        self, features: tf.Tensor, points: tf.Tensor, found: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Each point's own scores, and its neighbours', `(batch, n, sets)`."""
        scores = self.set_scores(tf.reshape(features, [-1, FEATURE_COUNT]))
        scores = tf.reshape(scores, [tf.shape(found)[0], tf.shape(found)[1], len(FEATURE_SETS)])
        return scores, self.neighbours(scores, points, found)

    def fine_stage(self, features: tf.Tensor, points: tf.Tensor, found: tf.Tensor) -> dict[str, tf.Tensor]:
        return self.best_point(*self.point_scores(features, points, found), points, found)


def _evened(miniatures: tf.Tensor) -> tf.Tensor:
    roots = tf.sqrt(miniatures)
    mean, variance = tf.nn.moments(roots, 1, keepdims=True)
    return (roots - mean) * tf.math.rsqrt(variance + 1)
