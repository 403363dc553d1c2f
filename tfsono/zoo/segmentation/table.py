"""The U-Net. Its recipes are in the families that use it."""

from tfsono.zoo.core.table import Architecture, Recipe

ARCHITECTURES = {
    "unet": Architecture("tfsono.zoo.segmentation.unet:UNet", "tfsono.evaluation.segmentation"),
}
RECIPES: dict[str, Recipe] = {}
