"""The source's table for the three detectors, and their precision-recall curves.

python benchmarks/compare_detectors.py LABELS [--plot FILE.png] [--models NAME_OR_FILE ...]
"""

import argparse
import time
from pathlib import Path

from matplotlib.figure import Figure
from timing import print_table

import tfsono
from tfsono.data.labels.splits import select_if_split
from tfsono.evaluation import detection
from tfsono.files import atomic_path

MODELS = ("transthalamic_frcnn", "transthalamic_fast_rcnn", "transthalamic_yolov2")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--models", nargs="+", default=MODELS)
    args = parser.parse_args()
    frames = select_if_split(tfsono.data.read_boxes(args.labels), "test")
    results, curves, summary = {}, {}, []
    for name in args.models:
        model = tfsono.zoo.load(name)
        detection.predict_frames(model, frames[:1])  # traces the graph
        started = time.perf_counter()
        outputs = detection.predict_frames(model, frames)
        frame_ms = 1000 * (time.perf_counter() - started) / len(frames)
        results[name] = figures = detection.figures(model, frames, outputs)
        matches = detection.match(model, frames, outputs)
        curves[name] = {structure: matches.curve(label) for label, structure in enumerate(model.classes)}
        means = [
            "{:.3f} ({:.3f} to {:.3f})".format(figures[key], *figures[f"{key}_interval"])
            for key in ("map50", "map50_95")
        ]
        plane_f1 = figures.get("plane", {}).get("macro_f1", "-")
        file_bytes = (
            tfsono.zoo.card(name)["size_bytes"] if name in tfsono.zoo.list() else Path(name).stat().st_size
        )
        summary.append([name, *means, plane_f1, f"{frame_ms:.0f}", f"{file_bytes / 1e6:.1f}"])
    print_table(["model", "mAP50", "mAP50-95", "plane F1", "ms a frame", "MB"], summary)
    structures = list(results[args.models[0]]["classes"])
    print_table(
        ["model", "figure", *structures],
        (
            [name, key, *(float(figures["classes"][structure][key]) for structure in structures)]
            for name, figures in results.items()
            for key in ("recall", "precision", "ap50")
        ),
    )
    if args.plot:
        figure = Figure((2.6 * len(structures), 3.2), layout="constrained")
        axes = figure.subplots(1, len(structures), sharey=True, squeeze=False)[0]
        for panel, structure in zip(axes, structures, strict=True):
            for name, by_structure in curves.items():
                panel.plot(by_structure[structure].recall, by_structure[structure].precision, label=name)
            panel.set(title=structure, xlabel="recall", xlim=(0, 1.02), ylim=(0.4, 1.02))
        axes[0].set_ylabel("precision at IoU 0.5")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(curves))
        with atomic_path(args.plot, overwrite=True) as draft:
            figure.savefig(draft, dpi=80)


if __name__ == "__main__":
    main()
