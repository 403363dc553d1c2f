"""What the U-Net recipes share."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfsono.training.imagenet import load_resnet18
from tfsono.training.loop import fit_resumably
from tfsono.training.recipes import Job
from tfsono.zoo.segmentation.unet import UNet


def train_unet(job: Job, batches_from: Callable[[int], tf.data.Dataset], steps: int, **settings: Any) -> UNet:
    """A U-Net of these settings, trained from ImageNet's ResNet18."""
    model = UNet(**settings)
    load_resnet18(model.network, freeze_stem=True)
    fit_resumably(
        model,
        batches_from,
        steps=job.steps or steps,
        peak_rate=1e-3,
        trunk_rate=0.3,
        checkpoint=job.checkpoint("unet"),
    )
    return model
