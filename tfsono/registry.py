"""The classes that a saved model may name, known without importing TensorFlow."""

import pkgutil
from types import ModuleType
from typing import Any

import wrapt

from tfsono import layers

ARCHITECTURES = {
    "genital_region": "tfsono.zoo.audit.genital_region:GenitalRegion",
    "heart_planes": "tfsono.zoo.planes.heart_planes:HeartPlanes",
    "resnet18": "tfsono.zoo.planes.plane_networks:ResNet18",
    "sononet32": "tfsono.zoo.planes.plane_networks:SonoNet",
    "fast_rcnn": "tfsono.zoo.detection.fast_rcnn:FastRCNN",
    "yolov2": "tfsono.zoo.detection.yolov2:YOLOv2",
    "faster_rcnn": "tfsono.zoo.detection.faster_rcnn:FasterRCNN",
    "unet": "tfsono.zoo.segmentation.unet:UNet",
    "patch_classifier": "tfsono.zoo.liver.patch_classifier:PatchClassifier",
    "liver_quality": "tfsono.zoo.liver.liver_quality:LiverQuality",
}
_OTHER_CLASSES = ("tfsono.zoo.core.optimizer:FusedAdam",)


def saveable_classes() -> dict[str, str]:
    """Each class's name in a `.keras` file, and where it is imported from."""
    places = [
        *ARCHITECTURES.values(),
        *_OTHER_CLASSES,
        *(f"tfsono.layers:{name}" for name in dir(layers) if name[0].isupper()),
    ]
    return {f"tfsono>{place.partition(':')[2]}": place for place in places}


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
