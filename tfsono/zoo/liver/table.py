"""The liver's architectures and recipes."""

from tfsono.zoo.core.table import Architecture, Recipe

ARCHITECTURES = {
    "patch_classifier": Architecture(
        "tfsono.zoo.liver.patch_classifier:PatchClassifier", "tfsono.evaluation.classification"
    ),
    "liver_quality": Architecture(
        "tfsono.zoo.liver.liver_quality:LiverQuality", "tfsono.evaluation.slice_quality"
    ),
}
RECIPES = {
    "liver_unet": Recipe("tfsono.training.liver:liver_unet", ("val", "steps")),
    "liver_patch_classifier": Recipe(
        "tfsono.training.liver:liver_patch_classifier", ("val", "steps", "unet")
    ),
    "liver_quality": Recipe(
        "tfsono.training.liver:liver_quality", ("val", "steps", "unet", "patch_classifier", "class_labels")
    ),
}
