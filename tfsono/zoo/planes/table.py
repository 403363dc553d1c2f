"""The plane classifiers' architectures and recipes."""

from tfsono.zoo.core.table import Architecture, Recipe

_EVALUATION = "tfsono.evaluation.classification"

ARCHITECTURES = {
    "heart_planes": Architecture("tfsono.zoo.planes.heart_planes:HeartPlanes", _EVALUATION),
    "resnet18": Architecture("tfsono.zoo.planes.plane_networks:ResNet18", _EVALUATION),
    "sononet32": Architecture("tfsono.zoo.planes.plane_networks:SonoNet", _EVALUATION),
}
RECIPES = {
    "heart_planes": Recipe("tfsono.training.planes:heart_planes", ("val",)),
    "fetal_planes_svm": Recipe("tfsono.training.plane_entries:fetal_planes_svm", ("val",)),
    "fetal_planes_cnn": Recipe("tfsono.training.plane_entries:fetal_planes_cnn", ("val", "steps")),
    "resnet18": Recipe("tfsono.training.planes:resnet18", ("steps",)),
    "sononet32": Recipe("tfsono.training.planes:sononet32", ("steps",)),
    "tuned_planes": Recipe("tfsono.training.planes:tuned_planes", ("start", "steps")),
}
