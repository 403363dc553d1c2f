"""The scan audit's speed, and how well it does on generated scans and on a stand-in target.

python benchmarks/audit.py                                     speed, against a rough stage in scikit-image
python benchmarks/audit.py generated SPLIT [SETTINGS...]       generated stills
python benchmarks/audit.py stand-in DATA SPLIT [SETTINGS...]   the CSP of DATA, ../shared/data/fetal_planes
python benchmarks/audit.py clips SPLIT                         false episodes, and what redaction misses

SPLIT is val or test. SETTINGS is `default`, `none`, or the names of those that are on, joined by +.
"""

import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import tensorflow as tf
from scipy import ndimage
from skimage import exposure, filters, measure, morphology

import tfsono
from tfsono.assess.audit_record import AuditAssessor
from tfsono.assess.collection import assess_source
from tfsono.data import LabelledFrame, read_boxes, read_classes
from tfsono.data.labels.splits import patients_of
from tfsono.data.phantoms import head_phantom
from tfsono.data.thigh_phantoms import SIZE, thigh_clip, thigh_scan
from tfsono.evaluation.audit import compare_preprocessing, examples_of, frame_figures
from tfsono.layers.audit.contours import find_outline
from tfsono.report.redaction import redacted_frames
from tfsono.zoo.audit.genital_region import ADDITIONS, GenitalRegion
from tfsono.zoo.audit.points import PointSet, on_canvas

SWITCHES = ("tune_classifiers", *ADDITIONS)
SEEDS = {"train": range(400), "val": range(2000, 2300), "test": range(1000, 1300)}
CLIPS, CLIP_FRAMES, EPISODE_FRAMES = 12, 200, 12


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


def fitted(settings: str, examples: list, groups: list | None = None) -> GenitalRegion:
    changes = {} if settings == "default" else {name: name in settings.split("+") for name in SWITCHES}
    model = tfsono.zoo.build("genital_region", **changes)
    model.fit(iter(examples), groups=groups, verbose=0)
    return model


def report(settings: str, model: GenitalRegion, examples: list, patients: list) -> None:
    placed = on_canvas(model, examples)
    figures = frame_figures(model, PointSet.of(model, placed), patients)
    rates = (
        f"{name} {rate['value']:.3f} [{rate['low']:.2f}, {rate['high']:.2f}]"
        for name, rate in figures["rates"].items()
    )
    frames = f"{figures['positive_frames']} + {figures['negative_frames']} frames"
    print(f"{settings} ({frames}): {', '.join(rates)}", flush=True)
    if settings == "default":
        for step, row in compare_preprocessing(model, placed).items():
            print(f"  {step}: {', '.join(f'{name} {value:.3f}' for name, value in row.items())}")


def generated_stills(split: str) -> list:
    return [thigh_scan(seed, seed % 2 == 0) for seed in SEEDS[split]]


def generated(split: str, *settings: str) -> None:
    train, measured = generated_stills("train"), generated_stills(split)
    for some in settings or ["default"]:
        report(some, fitted(some, train), measured, [None] * len(measured))


def stand_in(folder: str, split: str, *settings: str) -> None:
    """Brain frames without a CSP box are not measured on: many show a CSP that no one boxed."""
    train = read_boxes(Path(folder, "expert_train.json"))
    measured = [frame for frame in read_boxes(Path(folder, f"expert_{split}.json")) if "CSP" in frame.names]
    measured += [
        LabelledFrame(frame.image, frame.size, np.zeros((0, 4)), (), patient=frame.patient)
        for frame in read_classes(Path(folder, "labels.csv"))
        if frame.split == split and frame.label in ("abdomen", "femur", "thorax")
    ]
    train_examples, examples = (list(examples_of(frames, "CSP")) for frames in (train, measured))
    for some in settings or ["default"]:
        report(some, fitted(some, train_examples, patients_of(train)), examples, patients_of(measured))


def clips(split: str) -> None:
    """Without tracking, each unbroken run of positive verdicts would be an episode."""
    assessor = AuditAssessor(fitted("default", generated_stills("train")))
    counts: Counter[str] = Counter()
    hidden = []
    for seed in SEEDS[split][:CLIPS]:
        scans = list(thigh_clip(seed, CLIP_FRAMES, episodes=6, episode_frames=EPISODE_FRAMES))
        present = [
            result.present for result in assess_source(np.stack([scan.image for scan in scans]), assessor)
        ]
        _, log = assessor.logs.popitem()
        truth, true_count = ndimage.label([len(scan.boxes) for scan in scans])
        tracked = [slice(episode.first_frame, episode.last_frame + 1) for episode in log.tracker.episodes]
        runs = [run for (run,) in ndimage.find_objects(ndimage.label(present)[0])]
        counts["true episodes"] += true_count
        for name, episodes in (("untracked", runs), ("tracked", tracked)):
            met = [set(truth[episode]) - {0} for episode in episodes]
            counts[f"false episodes, {name}"] += sum(not some for some in met)
            counts[f"true episodes found, {name}"] += len(set().union(*met))
        for scan, copy in zip(scans, redacted_frames(log), strict=True):
            if len(scan.boxes):
                x0, y0, x1, y1 = scan.boxes[0].round().astype(int)
                counts["positive frames"] += 1
                counts["positive frames with over 5% of the box uncovered"] += (
                    copy.pixels[y0:y1, x0:x1].astype(bool).mean() > 0.05
                )
            else:
                counts["negative frames"] += 1
                hidden.append((copy.pixels != scan.image)[scan.image > 0].mean())
    print(*(f"{name}: {count}" for name, count in counts.items()), sep="\n")
    print(f"share of the scan covered in negative frames: {np.mean(hidden):.3f}")


if __name__ == "__main__":
    mode, *arguments = sys.argv[1:] or ["speed"]
    {"speed": speed, "generated": generated, "stand-in": stand_in, "clips": clips}[mode](*arguments)
