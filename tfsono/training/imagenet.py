"""ImageNet weights for the trunks, from timm's safetensors files on huggingface.co."""

import keras
import numpy as np
from safetensors import safe_open

from tfsono.errors import InputError
from tfsono.training.folding import folded
from tfsono.zoo.backbones.resnet_blocks import PREFIX

# Fixed commits, so that a recipe starts from the same weights whatever a repository later holds.
REVISIONS = {
    "timm/vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
}
_VGG16_INDICES = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
_RESNET_STEM = (f"{PREFIX}conv1", f"{PREFIX}layer1")


def download(repository: str) -> str:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise InputError(
            "training from ImageNet needs the `train` extra: pip install huggingface-hub"
        ) from error
    return hf_hub_download(repository, "model.safetensors", revision=REVISIONS[repository])


def _kernel(torch_kernel: np.ndarray, layer: keras.Layer) -> np.ndarray:
    kernel = torch_kernel.transpose(2, 3, 1, 0)
    # A grey frame is a colour frame with three equal channels.
    return kernel.sum(axis=2, keepdims=True) if layer.kernel.shape[2] == 1 else kernel


def load_vgg16(trunk: keras.Model) -> None:
    convolutions = [layer for layer in trunk.layers if layer.weights]
    with safe_open(download("timm/vgg16.tv_in1k"), "np") as source:
        for layer, index in zip(convolutions, _VGG16_INDICES, strict=True):
            kernel, bias = (source.get_tensor(f"features.{index}.{part}") for part in ("weight", "bias"))
            layer.set_weights([_kernel(kernel, layer), bias])


def load_resnet18(network: keras.Model, freeze_stem: bool = False) -> None:
    """Fill the layers that `resnet_stages` made. Where it made no normalisation, fold that in.

    The stem, up to the first stage's end, holds edges and is half of a training step.
    """
    by_name = {layer.name: layer for layer in network.layers}
    with safe_open(download("timm/resnet18.a1_in1k"), "np") as source:
        for name, layer in by_name.items():
            if not (name.startswith(PREFIX) and isinstance(layer, keras.layers.Conv2D)):
                continue
            conv = name.removeprefix(PREFIX)
            norm = conv.replace("conv", "bn").replace("downsample.0", "downsample.1")
            kernel = _kernel(source.get_tensor(f"{conv}.weight"), layer)
            parts = ("weight", "bias", "running_mean", "running_var")
            statistics = [source.get_tensor(f"{norm}.{part}") for part in parts]
            if layer.use_bias:
                layer.set_weights(folded(kernel, statistics, 1e-5))
            else:
                layer.set_weights([kernel])
                by_name[f"{name}_norm"].set_weights(statistics)
    for name, layer in by_name.items():
        if freeze_stem and name.startswith(_RESNET_STEM):
            layer.trainable = False
