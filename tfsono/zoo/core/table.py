"""The rows of a family's table. They name code by its place, `"module:name"`, and so import none of it."""

from typing import NamedTuple


class Architecture(NamedTuple):
    """What `zoo.build` can make, and a `.keras` file may hold.

    Attributes:
        place: Its `ZooModel` class.
        evaluation: The module behind `tfsono evaluate`. Its `evaluate(model, labels, split)` gives a
            dictionary of figures. It may also have `refit(model, labels, split)`, which sets thresholds.
    """

    place: str
    evaluation: str


class Recipe(NamedTuple):
    """What `tfsono train` can run.

    Attributes:
        place: A function from a `training.recipes.Job` to a trained model.
        options: The optional fields of the job that it reads. A job that sets any other is refused.
    """

    place: str
    options: tuple[str, ...] = ()
