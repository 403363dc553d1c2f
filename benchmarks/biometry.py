"""The time to measure a head, and how often each class of frame gets a measurement.

    python benchmarks/biometry.py [--classes LABELS] [--split test]

The time is from a decoded 405x600 frame to its ellipse, one frame a call, without the plane check.
"""

import argparse
import statistics
import timeit
from collections import defaultdict

import tfsono
from tfsono.commands.startup import start_tensorflow_quietly
from tfsono.ellipses import fit_ellipse


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", metavar="LABELS", help="class labels of frames with and without heads")
    parser.add_argument("--split", default="test")
    args = parser.parse_args()
    start_tensorflow_quietly()

    frame = tfsono.data.head_phantom(size=(405, 600)).image
    for precision in ("float32", None):
        model = tfsono.zoo.load("head_unet", precision=precision)
        seconds = timeit.repeat(
            lambda model=model: fit_ellipse(model.predict(frame)["mask"][0]), number=1, repeat=40
        )
        print(f"{model.precision}: median {1000 * statistics.median(seconds):.1f} ms a frame")

    if args.classes:
        frames = tfsono.data.read_classes(args.classes, split=args.split)
        results = tfsono.assess.biometry([frame.image for frame in frames], model, plane_model=None)
        measured = defaultdict(list)
        for frame, result in zip(frames, results, strict=True):
            measured[frame.label].append(result.ellipse is not None)
        for label, answers in sorted(measured.items()):
            print(f"{label}: {sum(answers)} of {len(answers)} measured")


if __name__ == "__main__":
    main()
