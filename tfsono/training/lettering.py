"""The recipe for the network that finds burned-in lettering.

    python -m tfsono.training.lettering DATA FONTS OUT.tflite

DATA holds `fetal_planes` and `hc18`, and FONTS is a folder of TrueType fonts. Text is drawn on their training
frames and on generated pictures. It sees no real MR slice, whose licence would pass to the weights.
"""

import csv
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import cv2
import keras
import numpy as np
import tensorflow as tf

from tfsono.data.lettering import BLOCK_PX, CELL_PX, COMPANDED, local_contrast
from tfsono.data.phantoms import head_phantom
from tfsono.data.readers import read_image
from tfsono.data.synthetic.abdomen import abdomen_phantom
from tfsono.data.synthetic.lettering import burn_in_any_style, captured, random_line
from tfsono.data.thigh_phantoms import thigh_scan
from tfsono.files import atomic_path

STEPS, BATCH, PATCH_SIZE = 18_000, 16, (96, 160)
_LINES, _FRAMES_A_SET = 10_000, 500
_LEAST_COVER = 0.2  # of a cell by a line's box; a cell with less, but some, is left out of the loss
_CALIBRATION_BATCHES = 20
# Filters, size, stride, dilation, and padding before and after, which centres a 64 px view on each cell.
_CONVOLUTIONS = ((32, 2, 1, 1, (1, 0)), (24, 3, 2, 1, (0, 1)), (24, 3, 1, 1, (1, 1)), (24, 3, 1, 2, (2, 2)))

Batches = Iterator[tuple[np.ndarray, np.ndarray]]


def _real_frames(data: Path, rng: np.random.Generator) -> Iterator[np.ndarray]:
    for name in ("fetal_planes", "hc18"):
        rows = csv.DictReader((data / name / "labels.csv").read_text("utf-8").splitlines())
        for image in rng.permutation([row["image"] for row in rows if row["split"] == "train"])[
            :_FRAMES_A_SET
        ]:
            frame = read_image(data / name / image).copy()
            if name == "fetal_planes":  # the scanner's own lettering has no labels
                frame[:180, 500:] = frame[:60, :140] = 0
            yield frame


def _organs(rng: np.random.Generator) -> np.ndarray:
    """Sharp-edged blobs, rims and spots of every size, as bowel, vessels and skin are in MR."""

    def field(grain_px: float) -> np.ndarray:
        knots = rng.standard_normal(np.rint(480 / grain_px * rng.uniform(0.7, 1.4, 2)).astype(int) + 2, "f")
        return cv2.resize(knots, (480, 480), interpolation=cv2.INTER_CUBIC)

    picture = 70 + 20 * field(60)
    for _ in range(rng.integers(4, 10)):
        grain_px = np.exp(rng.uniform(np.log(6), np.log(70)))
        shape = field(grain_px) + 0.25 * field(grain_px / 2) - rng.uniform(0.3, 1.6)
        inside = shape > 0 if rng.random() < 0.6 else np.abs(shape) < rng.uniform(1, 4) / grain_px
        signal = 260 * rng.random() ** 1.5 * np.exp(rng.uniform(0.1, 0.4) * field(rng.uniform(5, 25)))
        picture = np.where(inside & (field(100) > rng.uniform(-1, 0.7)), signal, picture)
    picture = cv2.GaussianBlur(picture * np.exp(0.1 * field(4)), (0, 0), rng.uniform(0.8, 2))
    return (
        cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA).clip(0, 255).astype(np.uint8)
    )


def _grounds(data: Path, rng: np.random.Generator) -> list[np.ndarray]:
    """Pictures without lettering, at full size and as the pyramid's smaller copies show them."""
    frames = list(_real_frames(data, rng))
    frames += [head_phantom(seed).image for seed in range(10)]
    frames += [thigh_scan(seed, True).image for seed in range(40)]
    scales = np.exp(rng.uniform(np.log(0.18), np.log(0.7), len(frames)))
    frames += [
        cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for frame, scale in zip(frames[::2] + frames[1::4], scales, strict=False)
    ]
    slices = [abdomen_phantom(seed, int(rng.integers(90, 400))).image for seed in range(20)]
    frames += 3 * [cv2.convertScaleAbs(pixels, alpha=rng.uniform(0.2, 0.4)) for pixels in slices]
    return frames + 2 * [_organs(rng) for _ in range(200)]


def _patch_of(ground: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A piece at any zoom, gain and sharpness, perhaps with a screen's panels and rules, or callipers."""
    height, width = PATCH_SIZE
    centre = rng.uniform(0.1, 0.9, 2) * ground.shape[::-1]
    angle = rng.uniform(0, 360) if rng.random() < 0.2 else 0
    warp = cv2.getRotationMatrix2D(tuple(centre), angle, np.exp(rng.uniform(-0.3, 0.4)))
    warp[:, 2] = warp[:, 2] + ((width / 2, height / 2) - centre)
    patch = cv2.warpAffine(ground, warp, (width, height), flags=cv2.INTER_LINEAR)
    if rng.random() < 0.3:
        patch = cv2.addWeighted(patch, 2.2, cv2.blur(patch, (3, 3)), -1.2, 0)
    floor = rng.uniform(0, 130) * (rng.random() < 0.25)
    tone = floor + 255 * np.exp(rng.uniform(-0.4, 0.7)) * (np.arange(256) / 255) ** np.exp(
        rng.normal(0, 0.25)
    )
    patch = cv2.LUT(patch, tone.clip(0, 255).astype(np.uint8))
    start, end = (rng.uniform(-0.2, 1.2, (2, 2)) * (width, height)).astype(int)
    kind, level = rng.random(), (int(rng.integers(256)),)
    if kind < 0.12:
        cv2.rectangle(patch, tuple(start), tuple(end), level, int(rng.choice([-1, -1, 1, 2])))
    elif kind < 0.2:
        dots = np.linspace(start, end, int(np.hypot(*(end - start)) / rng.uniform(5, 20)) + 2).astype(int)
        radius = int(rng.integers(3))
        for dot in dots:
            cv2.circle(patch, tuple(dot), radius, (255,), -1)
        cv2.drawMarker(patch, tuple(start), (255,), int(rng.integers(3)), int(rng.integers(8, 20)))
    return patch


def _example(
    ground: np.ndarray, lines: Sequence[np.ndarray], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A patch, and the share of each of its cells that lies in a line's box."""
    patch, boxes = _patch_of(ground, rng), np.zeros(PATCH_SIZE, np.float32)
    height, width = PATCH_SIZE
    for _ in range(rng.choice(3, p=[0.35, 0.45, 0.2])):
        ink = lines[rng.choice(len(lines))]
        x, y = (rng.uniform(0.03, 0.97, 2) * (width, height) - np.divide(ink.shape[::-1], 2)).astype(int)
        for _ in range(1 if rng.random() < 0.85 else 3):  # a block of lines
            if y < height - 3:
                burn_in_any_style(patch, ink, (x, y), rng)
                boxes[max(y, 0) : y + ink.shape[0], max(x, 0) : x + ink.shape[1]] = 1
            y += ink.shape[0] + rng.integers(2, 8)
            ink = np.roll(ink, rng.integers(ink.shape[1]), axis=1)
    if rng.random() < 0.3:
        patch = cv2.GaussianBlur(patch, (5, 5), sigmaX=rng.uniform(0.4, 1.1), sigmaY=rng.uniform(0.3, 0.8))
    noise = rng.exponential(4) * (rng.random() < 0.45)
    patch = captured(patch, rng, noise, int(rng.integers(25, 96)) if rng.random() < 0.4 else None)
    return patch, cv2.resize(boxes, (width // CELL_PX, height // CELL_PX), interpolation=cv2.INTER_AREA)


def lettering_network() -> keras.Sequential:
    network = keras.Sequential([keras.Input((*(side // BLOCK_PX for side in PATCH_SIZE), BLOCK_PX**2))])
    for filters, size, stride, dilation, padding in _CONVOLUTIONS:
        network.add(keras.layers.ZeroPadding2D((padding, padding)))
        network.add(keras.layers.Conv2D(filters, size, stride, dilation_rate=dilation, use_bias=False))
        network.add(keras.layers.BatchNormalization())
        network.add(keras.layers.ReLU())
    network.add(keras.layers.Conv2D(1, 1))
    return network


def _loss(cover: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    is_text = tf.cast(cover >= _LEAST_COVER, tf.float32)
    counts = is_text + tf.cast(cover == 0, tf.float32)
    return tf.reduce_mean(counts * tf.nn.sigmoid_cross_entropy_with_logits(is_text, logits))


def training_batches(data: Path, fonts: Sequence[Path], line_count: int) -> Batches:
    rng = np.random.default_rng(0)
    grounds, lines = _grounds(data, rng), [random_line(fonts, rng) for _ in range(line_count)]
    while True:
        examples = [_example(grounds[index], lines, rng) for index in rng.integers(len(grounds), size=BATCH)]
        patches, covers = zip(*examples, strict=True)
        yield COMPANDED[[local_contrast(patch) for patch in patches]], np.stack(covers)[..., None]


def as_int8(network: keras.Model, batches: Batches) -> bytes:
    """The LiteRT file, with the ranges that the feature maps take on `batches`. Its logits are float32."""
    patches = np.concatenate([inputs for inputs, _ in islice(batches, _CALIBRATION_BATCHES)])
    with tempfile.TemporaryDirectory() as scratch:
        # With a fixed shape the converter keeps the dilated convolution whole. LiteRT still takes any size.
        network.export(scratch, verbose=False, input_signature=[tf.TensorSpec((1, *network.input_shape[1:]))])
        converter = tf.lite.TFLiteConverter.from_saved_model(scratch)
        converter.optimizations, converter.inference_input_type = [tf.lite.Optimize.DEFAULT], tf.int8
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.representative_dataset = lambda: ([patch[None]] for patch in patches)
        return converter.convert()


def train(data: Path, fonts: Sequence[Path], steps: int = STEPS) -> bytes:
    keras.utils.set_random_seed(0)
    network, batches = lettering_network(), training_batches(data, fonts, min(_LINES, steps))
    rate = keras.optimizers.schedules.CosineDecay(0.0, steps, warmup_target=8e-3, warmup_steps=steps // 50)
    network.compile(keras.optimizers.AdamW(rate, weight_decay=0.02), _loss, jit_compile=False)
    network.fit(batches, epochs=10, steps_per_epoch=steps // 10, shuffle=False, verbose=2)
    return as_int8(network, training_batches(data, fonts, BATCH * _CALIBRATION_BATCHES))


if __name__ == "__main__":
    data_folder, font_folder, out = map(Path, sys.argv[1:])
    with atomic_path(out) as draft:
        draft.write_bytes(train(data_folder, sorted(font_folder.rglob("*.ttf"))))
