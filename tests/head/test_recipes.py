"""Every head recipe, for two steps on tiny networks, and what the recipes make of their labels."""

import cv2
import numpy as np
import pytest

import tfsono
from tests.zoo_cases import CASES
from tfsono.anatomy import MEASURING_PLANE, PLANES
from tfsono.cli import main
from tfsono.data import ClassifiedFrame, LabelledFrame, MaskedFrame, head_phantom
from tfsono.registry import architecture_of
from tfsono.training import head_detectors, head_frames
from tfsono.training.head_stream import HeadStream
from tfsono.training.recipes import Job
from tfsono.zoo.backbones.trunks import TRUNKS
from tfsono.zoo.head.table import RECIPES


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Six generated frames of three patients, with boxes and no planes, and tables of planes and masks."""
    for loader in ("load_resnet18", "load_vgg16"):
        monkeypatch.setattr(f"tfsono.training.imagenet.{loader}", lambda *_, **__: None)  # stay offline
    boxes, planes, masks = (
        ["image,patient,class,x_min,y_min,x_max,y_max"],
        ["image,patient,label"],
        ["image,patient,mask"],
    )
    for seed in range(6):
        scan, row = head_phantom(seed, (220, 320)), f"{seed}.png,{seed // 2}"
        cv2.imwrite(str(tmp_path / f"{seed}.png"), scan.image)
        cv2.imwrite(str(tmp_path / f"mask{seed}.png"), np.uint8(scan.head_mask) * 255)
        boxes += [
            f"{row},{name},{','.join(map(str, box))}"
            for name, box in zip(scan.names, scan.boxes, strict=True)
        ]
        planes.append(f"{row},{PLANES[seed % 4]}")
        masks.append(f"{row},mask{seed}.png")
    for name, rows in (("boxes", boxes), ("planes", planes), ("masks", masks)):
        (tmp_path / f"{name}.csv").write_text("\n".join(rows))
    return tmp_path


@pytest.mark.parametrize("recipe", [name for name in RECIPES if name != "head_unet"])
def test_a_detectors_recipe_runs_on_labels_without_planes(recipe, folder, monkeypatch):
    build = head_detectors.DetectorTraining.build

    def tiny(self, architecture, anchor_count=0, **settings):
        if recipe != "transthalamic_yolov2":
            small = CASES[architecture_of(architecture.__new__(architecture))].settings
            settings |= {key: value for key, value in small.items() if key != "anchors"}
        return build(self, architecture, anchor_count, **settings)

    monkeypatch.setattr(head_detectors.DetectorTraining, "build", tiny)
    if recipe == "transthalamic_frcnn":
        monkeypatch.setitem(TRUNKS, "vgg16_pruned", TRUNKS["vgg_tiny"])
    out = folder / "trained.keras"
    assert main(["train", recipe, str(folder / "boxes.csv"), "--steps", "2", "--out", str(out)]) == 0
    model = tfsono.zoo.load(out)
    assert model.finds_skull and not list(folder.glob(".*"))
    # Fast R-CNN keeps the flagship's plane head; the others have learnt none.
    assert model.output_state() == (recipe == "transthalamic_fast_rcnn")


def test_head_unets_recipe_runs(folder):
    out, planes = folder / "trained.keras", ["--class-labels", str(folder / "planes.csv")]
    assert (
        main(["train", "head_unet", str(folder / "masks.csv"), *planes, "--steps", "2", "--out", str(out)])
        == 0
    )
    assert tfsono.zoo.load(out).predict(head_phantom().image)["skull"].shape == (1, 5)


def test_the_published_recipes_see_frames_at_their_canvas_size(folder, monkeypatch):
    def stop(frames, outliner, max_side):
        raise LookupError(max_side)

    monkeypatch.setattr(head_detectors, "HeadStream", stop)
    for recipe in (head_detectors.faster_rcnn, head_detectors.fast_rcnn):
        with pytest.raises(LookupError, match="960"):
            recipe(Job(folder / "boxes.csv", folder))


def test_a_brain_frame_without_boxes_is_no_negative_but_another_organ_is(tmp_path):
    a, b, c, d, e, f = (tmp_path / name for name in "abcdef")
    boxed = [LabelledFrame(path, (9, 9), [[0, 0, 5, 5]], ("T",)) for path in (a, d)]
    classified = [
        ClassifiedFrame(a, (9, 9), "transventricular", csp=True),
        ClassifiedFrame(b, (9, 9), "transthalamic"),
        ClassifiedFrame(c, (9, 9), "femur"),
    ]
    measured = [
        MaskedFrame(path, (9, 9), path, columns={"hc_mm": mm})
        for path, mm in ((d, "170"), (e, "60"), (f, "200"))
    ]
    got = {
        one.boxed.image.name: (one.plane, one.head, one.first_trimester, one.clear_csp)
        for one in head_frames.gather(boxed, classified, measured)
    }
    assert got == {
        "a": (1, 1, 0, 1),
        "c": (3, 0, -1, -1),
        "d": (MEASURING_PLANE, 1, 0, -1),
        "e": (-1, 1, 1, -1),
    }
    with pytest.raises(tfsono.InputError, match="BPD"):
        head_frames.gather(boxed, [ClassifiedFrame(b, (9, 9), "BPD")], [])


def test_the_streams_boxes_and_skull_move_with_its_frames(folder):
    frames = head_frames.gather(tfsono.data.read_boxes(folder / "boxes.csv"), [], [])
    stream = HeadStream(frames, tfsono.zoo.load("head_unet"), 640)
    inputs, targets = next(stream.batches(["T"], False, 16, 0, 0).as_numpy_iterator())
    thalami = targets["labels"] == 0
    centres = targets["boxes"][thalami].reshape(-1, 2, 2).mean(axis=1)
    assert thalami.sum() > 12 and np.abs(centres - inputs["skull"][thalami.any(axis=1), :2]).max() < 15
