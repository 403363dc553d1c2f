"""Every family's table, and the classes that a saved model may name, known without importing TensorFlow."""

import pkgutil
from types import ModuleType
from typing import Any

import wrapt

from tfsono import layers
from tfsono.errors import InputError
from tfsono.zoo.audit import table as audit
from tfsono.zoo.head import table as head
from tfsono.zoo.liver import table as liver
from tfsono.zoo.planes import table as planes
from tfsono.zoo.segmentation import table as segmentation

_TABLES = (head, planes, segmentation, liver, audit)
ARCHITECTURES = {name: row for table in _TABLES for name, row in table.ARCHITECTURES.items()}
RECIPES = {name: row for table in _TABLES for name, row in table.RECIPES.items()}
_OTHER_CLASSES = ("tfsono.zoo.core.optimizer:FusedAdam", "tfsono.zoo.backbones.backbone:Backbone")


def architecture_class(name: str) -> Any:
    if name not in ARCHITECTURES:
        raise InputError(f"{name}: no such architecture; choose from {', '.join(ARCHITECTURES)}")
    return pkgutil.resolve_name(ARCHITECTURES[name].place)


def architecture_of(model: object) -> str:
    """The model's name in `ARCHITECTURES`."""
    names = {row.place: name for name, row in ARCHITECTURES.items()}
    return names[f"{type(model).__module__}:{type(model).__name__}"]


def saved_name(place: str) -> str:
    """What a `.keras` file calls the class at this place."""
    return f"tfsono>{place.partition(':')[2]}"


def saveable_classes() -> dict[str, str]:
    """Each class's name in a `.keras` file, and where it is imported from."""
    places = [
        *(row.place for row in ARCHITECTURES.values()),
        *_OTHER_CLASSES,
        *(f"tfsono.layers:{name}" for name in dir(layers) if name[0].isupper()),
    ]
    return {saved_name(place): place for place in places}


class _LazyClass:
    """Stands in Keras's registry until the real class is imported and takes its place."""

    def __init__(self, place: str) -> None:
        self.place = place

    def from_config(self, config: dict[str, Any]) -> Any:
        return pkgutil.resolve_name(self.place).from_config(config)


def announce_to_keras() -> None:
    """Let `keras.saving.load_model` open our models after a bare `import tfsono`, in either import order."""

    def announce(keras: ModuleType) -> None:
        for name, place in saveable_classes().items():
            keras.saving.get_custom_objects().setdefault(name, _LazyClass(place))

    wrapt.register_post_import_hook(announce, "keras")
