"""The audit's architecture and recipe."""

from tfsono.zoo.core.table import Architecture, Recipe

ARCHITECTURES = {
    "genital_region": Architecture(
        "tfsono.zoo.audit.genital_region:GenitalRegion", "tfsono.evaluation.audit"
    ),
}
RECIPES = {
    "genital_region": Recipe("tfsono.training.audit:genital_region", ("class_name", "negatives")),
}
