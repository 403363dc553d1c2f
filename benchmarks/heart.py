"""Frame to label in the heart pipeline, against the same steps in scikit-image, mahotas and scikit-learn.

    python benchmarks/heart.py [--fit FRAMES | --camus]

`--fit` times `fit` on that many generated frames instead, and prints the peak memory. `--camus` fits and
tests the pipeline on adult hearts, from the real scans in `--data`.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from mahotas.features.surf import surf
from planes import frames_of, print_share
from skimage.feature import hog, local_binary_pattern
from skimage.transform import resize
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from timing import median_ms, peak_memory_mb

import tfsono
from tfsono.data.phantoms import head_phantom

BATCH = 32


def plain_region(frame: np.ndarray) -> np.ndarray:
    rows, columns = (np.flatnonzero((frame > 10).any(axis=axis)) for axis in (1, 0))
    region = resize(frame[rows[0] : rows[-1], columns[0] : columns[-1]], (256, 256), preserve_range=True)
    for _ in range(3):
        padded = np.pad(region, 1, "edge")
        steps = [
            side - region
            for side in (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:])
        ]
        region = region + 0.2 * sum(step / (1 + (step / 20) ** 2) for step in steps)
    return region


def plain_features(frame: np.ndarray, vocabulary: KMeans) -> np.ndarray:
    region = plain_region(frame)
    codes = local_binary_pattern(region.astype(np.uint8), 8, 1, "nri_uniform").astype(int)
    cells = codes[:240, :240].reshape(8, 30, 8, 30).swapaxes(1, 2).reshape(64, -1)
    lbp = np.array([np.bincount(cell, minlength=59) for cell in cells])
    words = np.bincount(vocabulary.predict(surf(region, descriptor_only=True)), minlength=400)
    lbp = lbp / np.linalg.norm(lbp, axis=1, keepdims=True)
    return np.concatenate([lbp.ravel(), hog(region, 9, (30, 30), (2, 2)), words / words.sum()])


def plain_pipeline(frames: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """It is fitted on few frames, so its PCA and SVM are smaller and faster than the real ones."""
    descriptors = np.vstack([surf(plain_region(frame), descriptor_only=True) for frame in frames])
    vocabulary = KMeans(400, init="random", max_iter=2, random_state=0).fit(descriptors)
    classifier = make_pipeline(PCA(16), OneVsRestClassifier(SVC()))
    classifier.fit([plain_features(frame, vocabulary) for frame in frames], np.arange(len(frames)) % 5)
    return lambda batch: classifier.predict([plain_features(frame, vocabulary) for frame in batch])


def milliseconds_a_frame(predict: Callable[[np.ndarray], object], frames: np.ndarray, runs: int) -> float:
    return median_ms(lambda: predict(frames), seconds=0, least=runs) / len(frames)


def time_prediction(frames: np.ndarray) -> None:
    plain = plain_pipeline(frames)
    baseline = [milliseconds_a_frame(plain, frames, 2), milliseconds_a_frame(plain, frames[:1], 15)]
    print(f"{'plain libraries':<18} batch {baseline[0]:5.1f} ms a frame          alone {baseline[1]:5.1f} ms")
    for name in ("heart_planes", "fetal_planes_svm", "fetal_planes_cnn"):
        # Weights have fixed shapes, so an unfitted pipeline does all the work of a fitted one.
        model = tfsono.zoo.build(name) if name == "heart_planes" else tfsono.zoo.load(name)
        batch, alone = (
            milliseconds_a_frame(model.predict, some, runs) for some, runs in ((frames, 7), (frames[:1], 31))
        )
        print(
            f"{name:<18} batch {batch:5.1f} ms a frame ({baseline[0] / batch:4.1f}x)  "
            f"alone {alone:5.1f} ms ({baseline[1] / alone:4.1f}x)"
        )


def time_fitting(frames: np.ndarray, count: int) -> None:
    """Random labels make every frame a support vector, which is the SVM's worst case."""

    def example(index: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        moved = tf.roll(
            tf.gather(frames, index % BATCH), [index // BATCH % 17 * 3, index // BATCH // 17 * 3], [0, 1]
        )
        return moved[..., None], index % 5

    model = tfsono.zoo.build("heart_planes")
    start = time.perf_counter()
    model.fit(tf.data.Dataset.range(count).map(example).batch(8))
    peak_gb = peak_memory_mb() / 1024
    print(f"fit on {count:,} frames: {time.perf_counter() - start:.0f} s, peak memory {peak_gb:.1f} GB")


def try_camus(data: Path) -> None:
    model = tfsono.zoo.build("heart_planes", classes=["2CH", "4CH"])
    frames, rows = frames_of(data / "camus", "train")
    model.fit(frames, [row["label"] for row in rows])
    frames, rows = frames_of(data / "camus")
    given = np.array(model.classes)[model.predict(frames)["label"]]
    print_share("camus test: right", given == [row["label"] for row in rows])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", type=int, metavar="FRAMES")
    parser.add_argument("--camus", action="store_true")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    args = parser.parse_args()
    if args.camus:
        try_camus(args.data)
    else:
        scans = np.stack([head_phantom(seed).image for seed in range(BATCH)])
        time_fitting(scans, args.fit) if args.fit else time_prediction(scans)
