"""Static int8 for a detector's convolutions, calibrated on generated scans. All else stays in float32."""

import warnings

import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from tfsono.data.augment import OTHER_SCANNERS, warp_image
from tfsono.data.phantoms import head_phantom
from tfsono.zoo.model import ZooModel

_PHANTOMS, _LOOKS = 4, 6
_MIN_CHANNELS = 24  # a narrower convolution gives a network's answers, which need the precision
_OPERATORS = schema.BuiltinOperator
# These keep a feature map in int8 on its way from one convolution to the next.
_CARRIERS = {
    *(_OPERATORS.ADD, _OPERATORS.LEAKY_RELU, _OPERATORS.MAX_POOL_2D, _OPERATORS.PAD, _OPERATORS.RESHAPE),
    *(_OPERATORS.STRIDED_SLICE, _OPERATORS.CONCATENATION, _OPERATORS.TILE, _OPERATORS.RESIZE_BILINEAR),
}
_FLOAT_KINDS = [
    name
    for name, code in vars(_OPERATORS).items()
    if name.isupper()
    and code not in (*_CARRIERS, _OPERATORS.CONV_2D, _OPERATORS.QUANTIZE, _OPERATORS.DEQUANTIZE)
]


def calibration_inputs(model: ZooModel) -> list[dict[str, np.ndarray]]:
    """Generated heads in many scanners' looks, as inputs of `model`'s export."""
    rng, frames = np.random.default_rng(0), []
    for seed in range(_PHANTOMS):
        image = head_phantom(seed).image
        for _ in range(_LOOKS):
            warped = warp_image(image, OTHER_SCANNERS.draw_warp(image.shape, rng))
            frames.append(OTHER_SCANNERS.change_appearance(warped, rng))
    return [one if isinstance(one, dict) else {"images": one} for one in model.input_batches(frames, 1)]


def static_int8(converter: tf.lite.TFLiteConverter, inputs: list[dict[str, np.ndarray]]) -> bytes:
    """What `converter` gives, with the ranges that its feature maps take on `inputs`."""
    converter.representative_dataset = lambda: inputs
    # The debugger is the converter's one public way to leave chosen operations in float32. It warns of
    # the deprecated interpreter that it uses itself.
    with warnings.catch_warnings(action="ignore"):
        debugger = tf.lite.experimental.QuantizationDebugger(
            converter=converter, debug_dataset=lambda: inputs
        )
    # The converter does not find every operation by its results' names, so kinds are ruled out too.
    debugger.options.denylisted_ops = _FLOAT_KINDS
    debugger.options.denylisted_nodes = _float_nodes(debugger.calibrated_model)
    return debugger.get_nondebug_quantized_model()


def _float_nodes(content: bytes) -> list[str]:
    """The names of all results but the feature maps of convolutional networks."""
    model = schema.ModelT.InitFromPackedBuf(content)
    names = []
    for graph in model.subgraphs:
        quantised: set[int] = set()
        for operator in graph.operators or ():
            code = model.operatorCodes[operator.opcodeIndex].builtinCode
            is_carrier = code in _CARRIERS and operator.inputs[0] in quantised
            shape = graph.tensors[operator.outputs[0]].shape
            if (code == _OPERATORS.CONV_2D or is_carrier) and len(shape) >= 4 and shape[-1] >= _MIN_CHANNELS:
                quantised.add(operator.outputs[0])
            else:
                names += [graph.tensors[index].name.decode() for index in operator.outputs]
    return names
