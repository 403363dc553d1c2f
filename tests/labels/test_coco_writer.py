import json

import numpy as np
import pytest
from pycocotools.coco import COCO

from tfsono.data.labels import box_classes, read_boxes, write_coco
from tfsono.errors import InputError

CLASSES = ("T", "CSP", "LV")
DETECTIONS = {
    "boxes": np.float32([[[10.25, 20, 40, 60], [90, 70, 120, 90], [5, 5, 5.2, 9]], [[1, 1, 9, 9]] * 3]),
    "labels": np.int32([[1, 0, 0], [2, -1, -1]]),
    "confidence": np.float32([[0.9, 0.6, 0.9], [0.2, 0.9, 0]]),
}


@pytest.fixture
def images(put):
    return [put("scans/tête.png"), put("scans/b.png", size=(30, 20))]


def test_detections_come_back_as_labels(images, tmp_path):
    path = write_coco(tmp_path / "out" / "draft.json", images, DETECTIONS, CLASSES)
    first, second = frames = read_boxes(path)
    assert [frame.image.resolve() for frame in frames] == images
    assert first.boxes.tolist() == [[10.25, 20, 40, 60], [90, 70, 100, 80]]
    assert (first.names, second.names, box_classes(frames)) == (("CSP", "T"), (), CLASSES)
    reference = COCO(path)
    assert (list(reference.imgs), list(reference.cats), list(reference.anns)) == ([1, 2], [1, 2, 3], [1, 2])
    assert "Model-labelled" in reference.dataset["info"]["description"]


def test_a_dictionary_for_each_image_and_a_threshold_for_each_class(images, tmp_path):
    frames = [{key: values[index] for key, values in DETECTIONS.items()} for index in range(2)]
    options = {"min_confidence": [0.7, 0.5, 0.1], "images_root": tmp_path / "scans"}
    path = write_coco(tmp_path / "draft.json", images, frames, CLASSES, **options)
    assert [frame.names for frame in read_boxes(path)] == [("CSP",), ("LV",)]
    assert json.loads(path.read_text())["images"][1]["file_name"] == "b.png"


def test_corrections_are_not_overwritten_unasked(images, put):
    path = put("draft.json", "corrected")
    with pytest.raises(InputError, match="already exists"):
        write_coco(path, images, DETECTIONS, CLASSES)
    assert path.read_text() == "corrected"
    assert len(read_boxes(write_coco(path, images, DETECTIONS, CLASSES, overwrite=True))) == 2


def test_detections_that_do_not_fit_are_refused(images, tmp_path):
    with pytest.raises(InputError, match="1 images, but detections for 2"):
        write_coco(tmp_path / "draft.json", images[:1], DETECTIONS, CLASSES)
    with pytest.raises(InputError, match="beyond the 2 classes"):
        write_coco(tmp_path / "draft.json", images, DETECTIONS, CLASSES[:2])
    assert not (tmp_path / "draft.json").exists()
