"""The audit's options, and the one name that it gives to what it looks for."""

import dataclasses
import re
from collections.abc import Iterable, Sequence

import numpy as np

from tfsono.errors import InputError
from tfsono.zoo.model import Settings

CLASS_NAME = "region"
_SEXED_WORDS = re.compile(
    r"\b((fe)?males?|boys?|girls?|sex|gender|x[xy]|peni(s|le)|phallus|scrot\w*|test[ei]s|testic\w*|labia\w*|vulva\w*|clitor\w*|vagina\w*)\b"
)


def refuse_sexed_names(names: Iterable[str]) -> None:
    """A model that learnt the region of one sex alone would tell the sex by its verdict.

    This catches only the plainest cases. What keeps a name from telling is that none is stored or shown.
    """
    for name in names:
        if _SEXED_WORDS.search(re.sub(r"(?<=[a-z])(?=[A-Z])|[_\d]", " ", name).casefold()):
            raise InputError(
                "a class's name tells fetal sex, which tfsono never learns or reports. Box the region in "
                "every fetus, under one neutral name such as region"
            )


@dataclasses.dataclass(frozen=True)
class AuditSettings(Settings):
    """The last five are additions to the source; `genital_region.PUBLISHED` turns them off.

    A saved model states all five, so their defaults do not touch it.

    Attributes:
        classes: one name, which becomes `CLASS_NAME` whatever it is.
        components: principal components of CURV, SAM_L and SAM_S.
        max_training_points: after resampling, negatives are thinned further to stay within it.
        tune_classifiers: also choose each classifier's parameters by cross-validation.
        estimate_speckle, estimate_scale: measure them on the training frames.
        neighbour_support: let the weight search blend a point's score with its neighbours'.
        even_gain: give each SAM miniature the same brightness and contrast.
        mirror: also learn from each frame's mirror image.
    """

    classes: Sequence[str] = (CLASS_NAME,)
    components: Sequence[int] = (10, 20, 20)
    max_points: int = 400
    max_training_points: int = 3000
    max_support: int = 1024
    seed: int = 0
    tune_classifiers: bool = True
    estimate_speckle: bool = False
    estimate_scale: bool = False
    neighbour_support: bool = False
    even_gain: bool = True
    mirror: bool = False

    def __post_init__(self) -> None:
        if np.shape(self.classes) != (1,):
            raise InputError(
                "the audit looks for one region, and knows no kinds of it; `classes` takes one name"
            )
        refuse_sexed_names(map(str, self.classes))
        object.__setattr__(self, "classes", (CLASS_NAME,))
