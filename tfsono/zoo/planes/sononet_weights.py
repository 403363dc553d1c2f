"""A zoo model from the weight files that SonoNet's authors published. tfsono ships no copy of them."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np

from tfsono.errors import InputError
from tfsono.zoo.planes.plane_networks import SonoNet

VIEWS = (
    "3VV",
    "4CH",
    "abdomen",
    "background",
    "cerebellar",
    "ventricular",
    "femur",
    "kidneys",
    "lips",
    "LVOT",
    "profile",
    "RVOT",
    "coronal spine",
    "sagittal spine",
)
CREDIT = (
    "SonoNet weights by Baumgartner et al. 2017, arXiv:1612.05601, github.com/baumgach/SonoNet-weights; "
    "Apache-2.0. Converted by tfsono."
)
_WIDTHS = (16, 32, 64)
_CONVOLUTIONS = 15
_ARRAYS_A_CONVOLUTION = 5  # the kernel, then beta, gamma, mean and inverse standard deviation
_MAX_BYTES = 2**28  # SonoNet64, the widest, has 60 MB
_INPUT_GAIN = 255  # the authors trained on 255 times the z-score


def convert_sononet(path: Path) -> SonoNet:
    """The network in `SonoNet16.npz`, or in one of the wider files of the same layout."""
    arrays = _read_arrays(path)
    width = len(arrays[0]) if arrays[0].ndim else 0
    if width not in _WIDTHS:
        raise _not_sononet(path, f"arr_0 has shape {arrays[0].shape}")
    model = SonoNet(classes=VIEWS, width=width, published_input=True, credit=CREDIT, name=f"sononet{width}")
    layers = [layer for layer in model.trunk.layers if isinstance(layer, keras.layers.Conv2D)]
    for index, layer in enumerate([*layers, model.class_scores]):
        kernel, beta, gamma, mean, inverse_deviation = _convolution(path, arrays, index, layer.kernel.shape)
        if index == 0:
            mean, inverse_deviation = mean / _INPUT_GAIN, inverse_deviation * _INPUT_GAIN
        scale, variance = gamma * inverse_deviation, inverse_deviation**-2
        if layer is model.class_scores:
            layer.set_weights([kernel * scale, beta - mean * scale])
        else:
            norm = model.trunk.get_layer(f"{layer.name}_norm")
            layer.set_weights([kernel])
            norm.set_weights([scale * np.sqrt(variance + norm.epsilon), beta, mean, variance])
    model.freeze_for_tuning()
    return model


def _read_arrays(path: Path) -> list[np.ndarray]:
    names = [f"arr_{index}.npy" for index in range(_CONVOLUTIONS * _ARRAYS_A_CONVOLUTION)]
    try:
        with zipfile.ZipFile(path) as archive:
            if sorted(archive.namelist()) != sorted(names):
                raise _not_sononet(path, f"it does not hold exactly the arrays arr_0 to arr_{len(names) - 1}")
            if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
                raise _not_sononet(path, f"it holds more than {_MAX_BYTES >> 20} MB")
            return [np.lib.format.read_array(archive.open(name), allow_pickle=False) for name in names]
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, MemoryError, ValueError) as error:
        raise _not_sononet(path, f"it is no whole .npz file of numbers: {error}") from error


def _convolution(path: Path, arrays: list[np.ndarray], index: int, shape: Sequence[int]) -> list[np.ndarray]:
    """One layer's five arrays, checked, with the kernel in Keras's `shape`."""
    *window, inputs, outputs = shape
    first = index * _ARRAYS_A_CONVOLUTION
    kernel, *statistics = group = arrays[first : first + _ARRAYS_A_CONVOLUTION]
    wanted = [(outputs, inputs, *(window or (1, 1))), *[(outputs,)] * len(statistics)]
    for number, (array, wanted_shape) in enumerate(zip(group, wanted, strict=True), start=first):
        if array.shape != wanted_shape:
            raise _not_sononet(path, f"arr_{number} has shape {array.shape}, not {wanted_shape}")
        if array.dtype.kind != "f" or not np.isfinite(array).all():
            raise _not_sononet(path, f"arr_{number} holds other values than finite floats")
    if statistics[-1].min() <= 0:
        raise _not_sononet(path, f"arr_{first + len(statistics)} holds no inverse standard deviations")
    return [kernel.transpose(2, 3, 1, 0).reshape(shape), *statistics]


def _not_sononet(path: Path, reason: str) -> InputError:
    return InputError(f"{path}: not SonoNet's weights, such as the authors' SonoNet16.npz: {reason}")
