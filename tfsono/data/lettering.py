"""Finding burned-in lettering, so that no saved picture shows it.

A small convolutional network marks the 8x8 cells that hold text, light or dark, on tissue or beside it. It
runs in LiteRT, since a report can be made without TensorFlow. `tfsono.training.lettering` makes its file.
"""

from pathlib import Path

import cv2
import numpy as np

NETWORK = Path(__file__).with_suffix(".tflite")
BLOCK_PX, CELL_PX = 4, 8
# What the network sees of each level of `local_contrast`. Faint text counts nearly as much as bright.
COMPANDED = np.arcsinh((np.arange(256, dtype=np.float32) - 128) / 8) / 2
_SURROUND_PX = 15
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


def local_contrast(pixels: np.ndarray) -> np.ndarray:
    """Each pixel against its surroundings, about 128: uint8 `(height / 4, width / 4, 16)` in whole cells."""
    contrast = cv2.addWeighted(pixels, 1, cv2.blur(pixels, (_SURROUND_PX,) * 2), -1, 128)
    below, beside = (-side % CELL_PX for side in pixels.shape)
    padded = cv2.copyMakeBorder(contrast, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=(128,))
    rows = len(padded) // BLOCK_PX
    # A block's four pixels of one row move as one word.
    blocks = padded.view(np.uint32).reshape(rows, BLOCK_PX, -1).transpose(0, 2, 1).copy()
    return blocks.view(np.uint8).reshape(rows, -1, BLOCK_PX**2)


def cell_logits(pixels: np.ndarray) -> np.ndarray:
    """Pictures are drawn on several threads, so each call has an interpreter of its own."""
    from ai_edge_litert.interpreter import Interpreter

    blocks = local_contrast(pixels)
    run = Interpreter(str(NETWORK), num_threads=1).get_signature_runner()
    ((name, details),) = run.get_input_details().items()
    step, zero = details["quantization"]
    levels = np.rint(COMPANDED / step + zero).clip(-128, 127).astype(np.int8)
    quantised = cv2.LUT(blocks.reshape(len(blocks), -1), levels).reshape(1, *blocks.shape)
    (logits,) = run(**{name: quantised}).values()
    return logits[0, ..., 0]


def _lines(sure: np.ndarray, doubtful: np.ndarray) -> np.ndarray:
    """uint8 cells to hide. A line is bridged where it crosses an echo as bright as itself."""
    bridged = cv2.morphologyEx(
        doubtful.view(np.uint8), cv2.MORPH_CLOSE, np.ones((1, _WORD_GAP_CELLS), np.uint8)
    )
    count, labels = cv2.connectedComponents(bridged)
    is_line = np.bincount(labels[sure], minlength=count) >= _FEWEST_SURE_CELLS
    return cv2.dilate(is_line.take(labels.astype(int)).view(np.uint8), np.ones((1, 3), np.uint8))
