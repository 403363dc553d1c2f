"""The scan audit's speed, and how well it does on generated scans and on a stand-in target.

python benchmarks/audit.py                               speed, against a rough stage in scikit-image
python benchmarks/audit.py generated [SETTING...]        generated stills
python benchmarks/audit.py stand-in DATA [SETTING...]    the CSP of DATA, ../shared/data/fetal_planes
python benchmarks/audit.py clip FRAMES                   false episodes in a generated clip

A setting is `all` (the default), `published`, or one addition to the published method by its name.
"""

import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
import tensorflow as tf
from scipy import ndimage
from skimage import exposure, filters, measure, morphology

import tfsono
from tfsono.assess.episodes import Tracker
from tfsono.data import LabelledFrame, read_boxes, read_classes
from tfsono.data.labels.splits import patients_of
from tfsono.data.phantoms import head_phantom
from tfsono.data.thigh_phantoms import SIZE, thigh_clip, thigh_scan
from tfsono.evaluation.audit import examples_of, frame_figures
from tfsono.layers.audit.contours import find_outline
from tfsono.zoo.audit.genital_region import PUBLISHED, GenitalRegion
from tfsono.zoo.audit.points import PointSet, on_canvas

FRAME_RATE = 25
EPISODE_FRAMES = 12


def plain_rough_stage(frame: np.ndarray) -> list[np.ndarray]:
    image = frame.astype(float)
    mean = ndimage.uniform_filter(image, 11)
    is_even = ndimage.uniform_filter(image**2, 11) - mean**2 < 3 * mean
    image = np.where(is_even, ndimage.uniform_filter(image, 5), filters.median(image, np.ones((3, 3))))
    image = exposure.rescale_intensity(image, tuple(np.percentile(image, (10, 90))), (0, 255))
    is_middle = (image > 0) & (image < 255)
    image = np.where(is_middle, 1 + 253 * exposure.equalize_hist(image, mask=is_middle), image)
    objects = morphology.remove_small_objects(morphology.closing(image > 80, np.ones((5, 5))), max_size=29)
    extremes = []
    for contour in measure.find_contours(objects, 0.5):
        places = contour[::5] @ np.array([1j, 1])
        turns = [(places - np.roll(places, k)) * np.conj(np.roll(places, -k) - places) for k in range(1, 6)]
        bend = np.abs(np.angle(turns).sum(axis=0)) / 75
        is_extreme = (bend >= 1 / 25) & (bend >= np.roll(bend, 1)) & (bend >= np.roll(bend, -1))
        extremes += zip(bend[is_extreme], places[is_extreme], strict=True)
    return [
        at for bend, at in extremes if not any(rival > bend and abs(at - to) <= 10 for rival, to in extremes)
    ]


def speed() -> None:
    model = tfsono.zoo.build("genital_region")
    for expert in model.experts:
        expert.choice.assign(2)  # the SVM is the slowest, and costs as much unfitted as fitted
    stretch = tf.function(lambda frame: model.filtered(tf.cast(frame, tf.float32))["stretched"])

    def rough_stage(frame: np.ndarray) -> np.ndarray:
        return find_outline(stretch(frame[None, ..., None]).numpy()[0, ..., 0], 400).points

    heads = [head_phantom(seed, SIZE).image for seed in range(10)]
    for name, frames in (("thighs", [thigh_scan(seed, True).image for seed in range(10)]), ("heads", heads)):
        milliseconds = []
        for run in (plain_rough_stage, rough_stage, model.predict):
            seconds = []
            for frame in frames * 5:
                start = time.perf_counter()
                run(frame)
                seconds.append(time.perf_counter() - start)
            milliseconds.append(1000 * np.median(seconds))
        plain, rough, both = milliseconds
        points = np.mean([len(rough_stage(frame)) for frame in frames])
        print(
            f"{name}, {points:.0f} points a frame: rough stage "
            f"{rough:.1f} ms, scikit-image {plain:.1f} ms ({plain / rough:.1f}x); both stages {both:.1f} ms"
        )


def fitted(setting: str, examples: list, groups: list | None = None) -> GenitalRegion:
    changes = {"all": {}, "published": PUBLISHED}.get(setting, PUBLISHED | {setting: True})
    model = tfsono.zoo.build("genital_region", **changes)
    model.fit(iter(examples), groups=groups)
    return model


def report(setting: str, model: GenitalRegion, examples: list, patients: list) -> None:
    figures = frame_figures(model, PointSet.of(model, on_canvas(model, examples)), patients)
    rates = (
        f"{name} {rate['value']:.3f} [{rate['low']:.2f}, {rate['high']:.2f}]"
        for name, rate in figures["rates"].items()
    )
    print(
        f"{setting} ({figures['positive_frames']} + {figures['negative_frames']} frames): {', '.join(rates)}",
        flush=True,
    )


def generated_training() -> list:
    return [thigh_scan(seed, seed % 2 == 0) for seed in range(400)]


def generated(*settings: str) -> None:
    test = [thigh_scan(seed, seed % 2 == 0) for seed in range(1000, 1300)]
    for setting in settings or ["all"]:
        report(setting, fitted(setting, generated_training()), test, [None] * len(test))


def stand_in(folder: str, *settings: str) -> None:
    """Brain frames without a CSP box are left out of the test: many show a CSP that no one boxed."""
    train = read_boxes(Path(folder, "expert_train.json"))
    test = [frame for frame in read_boxes(Path(folder, "expert_test.json")) if "CSP" in frame.names]
    test += [
        LabelledFrame(frame.image, frame.size, np.zeros((0, 4)), (), patient=frame.patient)
        for frame in read_classes(Path(folder, "labels.csv"))
        if frame.split == "test" and frame.label in ("abdomen", "femur", "thorax")
    ]
    train_examples, test_examples = (list(examples_of(frames, "CSP")) for frames in (train, test))
    for setting in settings or ["all"]:
        report(setting, fitted(setting, train_examples, patients_of(train)), test_examples, patients_of(test))


def clip(frames: str) -> None:
    """Without tracking, each unbroken run of positive verdicts is an episode."""
    model = fitted("all", generated_training())
    scans = thigh_clip(1, int(frames), round(0.01 * int(frames) / EPISODE_FRAMES), EPISODE_FRAMES)
    tracker, truth, present = Tracker(model.threshold), [], []
    while batch := list(islice(scans, 8)):
        outputs = model.predict([scan.image for scan in batch])
        for row in np.flatnonzero(outputs["present"]):
            tracker.add(len(truth) + row, outputs["confidence"][row], outputs["point"][row], max(SIZE))
        truth += [len(scan.boxes) > 0 for scan in batch]
        present += outputs["present"].tolist()
    true_episodes, count = ndimage.label(truth)
    tracked = [slice(episode.first_frame, episode.last_frame + 1) for episode in tracker.episodes]
    runs = [run for (run,) in ndimage.find_objects(ndimage.label(present)[0])]
    for name, episodes in (("untracked", runs), ("tracked", tracked)):
        met = [set(true_episodes[episode]) - {0} for episode in episodes]
        false, kept = sum(not some for some in met), len(set().union(*met))
        hours = len(truth) / FRAME_RATE / 3600
        print(
            f"{name}: {false} false episodes ({false / hours:.0f} an hour); {kept} of {count} true ones kept"
        )


if __name__ == "__main__":
    mode, *arguments = sys.argv[1:] or ["speed"]
    {"speed": speed, "generated": generated, "stand-in": stand_in, "clip": clip}[mode](*arguments)
