"""Finding burned-in lettering, so that no saved picture shows it.

A small convolutional network marks the 8x8 cells that hold text, light or dark, on tissue or beside it. It
runs in NumPy, since a report can be made without TensorFlow. `tfsono.training.lettering` fits its weights.
"""

from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


class Convolution(NamedTuple):
    filters: int
    size: int
    stride: int = 1
    dilation: int = 1
    padding: tuple[int, int] = (0, 0)  # before and after, on both axes


WEIGHTS = Path(__file__).with_suffix(".npz")
BLOCK_PX, CELL_PX = 4, 8
# The paddings centre each output's 64 px field of view on its cell.
NETWORK = (
    Convolution(32, 2, padding=(1, 0)),
    Convolution(24, 3, stride=2, padding=(0, 1)),
    Convolution(24, 3, padding=(1, 1)),
    Convolution(24, 3, dilation=2, padding=(2, 2)),
    Convolution(1, 1),
)
_BAND_ROWS = 8
_SURROUND_PX = 15
_COMPANDED = np.arcsinh((np.arange(256, dtype=np.float32) - 128) / 8) / 2  # faint text counts nearly as much
_PYRAMID_STEP = 3  # the network knows type up to 48 px, and meets larger type in a smaller copy
_SMALLEST_COPY_PX = 100
# A line needs two sure cells, and extends over the doubtful cells that touch it. Both are logits.
_SURE, _DOUBTFUL = 1.75, -2.5
_FEWEST_SURE_CELLS = 2
_SURE_OF_LARGE_TYPE = 3.5
_WORD_GAP_CELLS = 5


def without_lettering(pixels: np.ndarray) -> np.ndarray:
    """A copy of a uint8 grey picture, black wherever it has lettering."""
    return pixels * ~find_lettering(pixels)


def find_lettering(pixels: np.ndarray) -> np.ndarray:
    """A bool mask of the lines of text in a uint8 grey picture, with a margin."""
    height, width = pixels.shape
    logits = cell_logits(pixels)
    mask = _in_pixels(_lines(logits > _SURE, logits > _DOUBTFUL), CELL_PX)[:height, :width]
    step = _PYRAMID_STEP
    while min(height, width) >= step * _SMALLEST_COPY_PX:
        logits = cell_logits(cv2.resize(pixels, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA))
        # A mistake here would hide much, so large type must be plainly seen, and two cells high.
        sure = cv2.erode(
            (logits > _SURE_OF_LARGE_TYPE).view(np.uint8), np.ones((2, 2), np.uint8), borderValue=(0,)
        )
        if sure.any():
            large_type = _in_pixels(_lines(sure.view(bool), logits > 0), step * CELL_PX)[:height, :width]
            mask[: large_type.shape[0], : large_type.shape[1]] |= large_type
        step *= _PYRAMID_STEP
    return mask.view(bool)


def _in_pixels(cells: np.ndarray, cell_px: int) -> np.ndarray:
    return cells.repeat(cell_px, axis=1).repeat(cell_px, axis=0)


def network_input(pixels: np.ndarray) -> np.ndarray:
    """Each pixel's local contrast, as float32 `(height / 4, width / 4, 16)` in whole cells."""
    contrast = cv2.addWeighted(pixels, 1, cv2.blur(pixels, (_SURROUND_PX,) * 2), -1, 128)
    below, beside = (-side % CELL_PX for side in pixels.shape)
    padded = cv2.copyMakeBorder(contrast, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=(128,))
    rows = len(padded) // BLOCK_PX
    # A block's four pixels of one row move as one word.
    blocks = padded.view(np.uint32).reshape(rows, BLOCK_PX, -1).transpose(0, 2, 1).copy()
    return cv2.LUT(blocks.view(np.uint8).reshape(rows, -1), _COMPANDED).reshape(rows, -1, BLOCK_PX**2)


def cell_logits(pixels: np.ndarray) -> np.ndarray:
    features = np.pad(network_input(pixels), (NETWORK[0].padding, NETWORK[0].padding, (0, 0)))
    *hidden, (last_kernel, last_bias) = _weights()
    for (layer, following), (kernel, bias) in zip(pairwise(NETWORK), hidden, strict=True):
        features = _rectified_convolution(features, layer, kernel, bias, following.padding)
    return features @ last_kernel[:, 0] + last_bias


def _rectified_convolution(
    features: np.ndarray, layer: Convolution, kernel: np.ndarray, bias: np.ndarray, padding: tuple[int, int]
) -> np.ndarray:
    """From padded features to the next layer's, with its `padding`."""
    span = layer.dilation * (layer.size - 1) + 1
    windows = sliding_window_view(features, (span, span), axis=(0, 1)).transpose(0, 1, 3, 4, 2)
    windows = windows[:: layer.stride, :: layer.stride, :: layer.dilation, :: layer.dilation]
    rows, columns = windows.shape[:2]
    padded = np.zeros((rows + sum(padding), columns + sum(padding), layer.filters), np.float32)
    outputs, biases = padded[padding[0] :, padding[0] :][:rows, :columns], np.tile(bias, (columns, 1))
    # A band stays in the cache. A row's product is too small to wake BLAS's threads, which would then spin.
    for top in range(0, rows, _BAND_ROWS):
        band = windows[top : top + _BAND_ROWS]
        sums = band.reshape(len(band), columns, -1) @ kernel
        sums += biases
        np.maximum(sums, 0, out=outputs[top : top + _BAND_ROWS])
    return padded


@cache
def _weights() -> list[tuple[np.ndarray, np.ndarray]]:
    with np.load(WEIGHTS) as stored:
        arrays = [array.astype(np.float32) for array in stored.values()]
    return [
        (kernel.reshape(-1, len(bias)), bias) for kernel, bias in zip(arrays[::2], arrays[1::2], strict=True)
    ]


def _lines(sure: np.ndarray, doubtful: np.ndarray) -> np.ndarray:
    """uint8 cells to hide. A line is bridged where it crosses an echo as bright as itself."""
    bridged = cv2.morphologyEx(
        doubtful.view(np.uint8), cv2.MORPH_CLOSE, np.ones((1, _WORD_GAP_CELLS), np.uint8)
    )
    count, labels = cv2.connectedComponents(bridged)
    is_line = np.bincount(labels[sure], minlength=count) >= _FEWEST_SURE_CELLS
    return cv2.dilate(is_line.take(labels.astype(int)).view(np.uint8), np.ones((1, 3), np.uint8))
