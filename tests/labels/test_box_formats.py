"""One scene in every format: a.png has a CSP and an LV, and b.png has nothing."""

import logging

import numpy as np
import pytest

from tfsono.data.labels import box_classes, read_boxes
from tfsono.errors import InputError

BOXES = [[10, 20, 40, 60], [50, 8, 90, 24]]


def coco(**changes):
    return {
        "categories": [{"id": 0, "name": "CSP"}, {"id": 17, "name": "LV"}],
        "images": [
            {"id": 0, "file_name": "a.png", "width": 100, "height": 80},
            {"id": "x", "file_name": "b.png", "width": 100, "height": 80},
        ],
        "annotations": [
            {"image_id": 0, "category_id": 0, "bbox": [10, 20, 30, 40]},
            {"image_id": 0, "category_id": 17, "bbox": [50, 8, 40, 16]},
        ],
    } | changes


def voc(name, objects=(), extra=""):
    items = "".join(
        f"<object><name>{label}</name><bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax>"
        f"<ymax>{y2}</ymax></bndbox></object>"
        for label, (x1, y1, x2, y2) in objects
    )
    size = "<size><width>0</width><height>0</height></size>"
    return f"<annotation><filename>{name}</filename>{extra}{size}{items}</annotation>"


def labelme(name, shapes=(), **more):
    listed = [{"label": label, "shape_type": kind, "points": points} for label, kind, points in shapes]
    return {"imagePath": name, "imageHeight": 80, "imageWidth": 100, "shapes": listed, **more}


def cvat(shapes):
    return (
        f'<annotations><image name="a.png" subset="default" width="100" height="80">{shapes}</image>'
        '<image name="b.png" width="100" height="80"/></annotations>'
    )


YOLO_LINES = "0 0.25 0.5 0.3 0.5\r\n\n1 0.7 0.2 0.4 0.2\n"
CVAT_BOXES = (
    '<box label="CSP" xtl="10" ytl="20" xbr="40" ybr="60"/><polygon label="LV" points="50,8;90,9;60,24"/>'
)
LABELME_SHAPES = [("CSP", "rectangle", [[10, 20], [40, 60]]), ("LV", "polygon", [[50, 8], [90, 9], [60, 24]])]
VOC_OBJECTS = [("CSP", ("10.0", 20, 40, " 60 ")), ("LV", BOXES[1])]
# Each is (the path to read, the images' folder, the label files).
SCENES = {
    "coco": ("l.json", ".", {"l.json": coco()}),
    "coco export": ("annotations/instances.json", "images/default", {"annotations/instances.json": coco()}),
    "coco folder": (".", "images", {"l.json": coco(), "notes.json": {"year": 2020}}),
    "voc": (".", ".", {"a.xml": voc("a.png", VOC_OBJECTS), "b.xml": voc("renamed.png")}),
    "voc devkit": (
        "Annotations",
        "JPEGImages",
        {"Annotations/a.XML": voc("A.PNG", VOC_OBJECTS), "Annotations/b.xml": voc("b")},
    ),
    "yolo": (".", "images", {"labels/a.txt": YOLO_LINES, "classes.txt": "CSP\nLV\n"}),
    "yolo labels folder": ("labels", "images", {"labels/a.txt": YOLO_LINES, "labels/classes.txt": "CSP\nLV"}),
    "yolo yaml": (
        "data.yaml",
        ".",
        {"a.txt": YOLO_LINES, "b.txt": "", "data.yaml": "names: {0: CSP, 1: LV}"},
    ),
    "yolo outlines": (
        ".",
        "data",
        {"data/a.txt": "0 .25 .5 .3 .5 .93\n1 .5 .1 .9 .1 .6 .3", "obj.names": "CSP\nLV", "README.txt": "Hi"},
    ),
    "labelme": (".", ".", {"a.json": labelme("a.png", LABELME_SHAPES), "b.json": labelme("C:\\old\\b.png")}),
    "cvat": ("l.xml", "images", {"l.xml": cvat(CVAT_BOXES)}),
    "csv corners": (
        "l.csv",
        ".",
        {
            "l.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\n"
            "a.png,100,80,CSP,10,20,40,60\nb.png,100,80,,,,,\na.png,100,80,LV,50,8,90,24"
        },
    ),
    "csv sides": ("l.csv", ".", {"l.csv": "image,label,x,y,w,h\na,CSP,10,20,30,40\na,LV,50,8,40,16\nb"}),
    "csv centres": ("l.tsv", ".", {"l.tsv": "image|label|cx|cy|w|h\na|CSP|25|40|30|40\na|LV|70|16|40|16\nb"}),
}


@pytest.fixture
def images(put):
    return put("a.png"), put("b.png")


@pytest.mark.parametrize("scene", SCENES)
def test_every_format_gives_the_same_frames(scene, put, tmp_path):
    path, image_folder, files = SCENES[scene]
    expected = [put(f"{image_folder}/{name}.png") for name in "ab"]
    for name, content in files.items():
        put(name, content)
    boxed, empty = frames = read_boxes(tmp_path / path)
    assert [frame.image for frame in frames] == expected
    np.testing.assert_allclose(boxed.boxes, BOXES, atol=1e-4)
    assert boxed.names == box_classes(frames) == ("CSP", "LV")
    assert (boxed.size, boxed.boxes.dtype, empty.boxes.shape) == ((80, 100), np.float32, (0, 4))
    assert (boxed.patient, boxed.plane, boxed.split, boxed.passed) == (None, None, None, None)


@pytest.mark.parametrize("points", [[10, 20, 40, 60], [40, 60, 10, 20], [10, 60, 40, 20], [40, 20, 10, 60]])
def test_labelme_rectangles_ignore_the_drag_direction(points, put, images):
    path = put("a.json", labelme("a.png", [("T", "rectangle", [points[:2], points[2:]])]))
    assert read_boxes(path)[0].boxes.tolist() == [BOXES[0]]


def test_labelme_circles_calipers_and_flags(put, images):
    shapes = [("T", "circle", [[50, 40], [47, 44]]), ("BPD", "line", [[1, 1], [9, 9]])]
    flags = {"Trans-thalamic": True, "transventricular": False, "pass": False}
    (frame,) = read_boxes(
        put("a.json", labelme("a.png", shapes, flags=flags, patient_id=7, imageData="AAAA"))
    )
    assert frame.boxes.tolist() == [[45, 35, 55, 45]]
    assert (frame.plane, frame.passed, frame.patient) == ("trans-thalamic", False, "7")
    assert "AAAA" not in frame.columns.values()


def test_labelme_with_neither_verdict_ticked_has_none(put, images):
    assert read_boxes(put("a.json", labelme("a.png", flags={"pass": False, "fail": False})))[0].passed is None


def test_turned_shapes_give_their_enclosing_box(put, images):
    shapes = (
        '<box label="T" xtl="30" ytl="30" xbr="70" ybr="50" rotation="90"/>'
        '<box label="T" xtl="40" ytl="30" xbr="60" ybr="50" rotation="45"/>'
        '<ellipse label="T" cx="50" cy="40" rx="10" ry="10" rotation="45"/>'
        '<mask label="T" left="5" top="6" width="7" height="8" rle="56"/>'
    )
    reach = 200**0.5
    expected = [
        [40, 20, 60, 60],
        [50 - reach, 40 - reach, 50 + reach, 40 + reach],
        [40, 30, 60, 50],
        [5, 6, 12, 14],
    ]
    np.testing.assert_allclose(read_boxes(put("l.xml", cvat(shapes)))[0].boxes, expected, atol=1e-4)
    annotation = {"image_id": 0, "category_id": 0, "bbox": [30, 30, 40, 20], "attributes": {"rotation": 90}}
    np.testing.assert_allclose(
        read_boxes(put("l.json", coco(annotations=[annotation])))[0].boxes, expected[:1]
    )


def test_cvat_tags_describe_the_frame(put, images):
    tags = '<tag label="Fail"/><tag label="scan"><attribute name="Plane">Femur</attribute></tag>'
    frame = read_boxes(put("l.xml", cvat(tags)))[0]
    assert (frame.passed, frame.plane, frame.names) == (False, "femur", ())


def test_cvat_track_entries_marked_outside_give_no_box(put):
    for frame in range(3):
        put(f"images/frame_{frame:06d}.PNG")
    box = '<box frame="{}" outside="{}" xtl="10" ytl="20" xbr="40" ybr="60"/>'
    track = f'<annotations><track label="T">{box.format(0, 0)}{box.format(1, 1)}</track></annotations>'
    assert [frame.boxes.tolist() for frame in read_boxes(put("l.xml", track))] == [[BOXES[0]], [], []]


def test_coco_crowds_outlines_and_frame_fields(put, images):
    listed = [
        {"id": 1, "file_name": "a.png", "patient": 7.0, "plane": "Unknown", "passed": True, "split": "Valid"}
    ]
    annotation = {"image_id": "1", "category_id": 0, "iscrowd": 1, "segmentation": [[10, 20, 40, 25, 30, 60]]}
    (frame,) = frames = read_boxes(put("l.json", coco(images=listed, annotations=[annotation])))
    assert (frame.patient, frame.plane, frame.passed, frame.split) == ("7", None, True, "val")
    assert (frame.boxes.tolist(), frame.crowd, box_classes(frames)) == ([BOXES[0]], (True,), ("CSP", "LV"))


def test_yolo_clips_a_tiny_overshoot_and_counts_empty_and_missing_files(put, images, tmp_path, caplog):
    (
        put("classes.txt", "T"),
        put("c.png"),
        put("d.png"),
        put("b.txt", "\n"),
        put("a.txt", "0 0.5 0.5 1.0004 1"),
    )
    with caplog.at_level(logging.WARNING):
        assert read_boxes(tmp_path)[0].boxes.tolist() == [[0, 0, 100, 80]]
    assert "2 missing label files, 1 empty" in caplog.text


def test_yolo_faults_are_named_by_line(put, images, tmp_path):
    put("classes.txt", "T"), put("z.txt", ""), put("a.txt", "0 25 40 30 40\n1 .5 .5 .1 .1\n0 .5 .5 .1")
    with pytest.raises(InputError) as error:
        read_boxes(tmp_path)
    for expected in (
        "line 1: has a value above 1",
        "line 2: class 1",
        "line 3: must be",
        "z.txt: has no image",
    ):
        assert expected in str(error.value)


@pytest.mark.parametrize("layout", ["{kind}/{split}", "{split}/{kind}"])
def test_yolo_split_folders_may_reuse_names(layout, put, tmp_path):
    put("data.yaml", "names: [no]")
    for split, width in (("train", 0.2), ("valid", 0.4)):
        put(layout.format(kind="images", split=split) + "/1.png")
        put(layout.format(kind="labels", split=split) + "/1.txt", f"0 .5 .5 {width} .5")
    (frame,) = read_boxes(tmp_path / "data.yaml", split="val")
    assert (frame.boxes.tolist(), frame.names) == ([[30, 20, 70, 60]], ("no",))
    assert len(read_boxes(tmp_path / layout.format(kind="labels", split="train"))) == 1


def test_voc_takes_splits_from_image_sets_and_the_patient_from_a_tag(put, images, tmp_path):
    (
        put("Annotations/a.xml", voc("a.png", extra="<patient>p1</patient>")),
        put("Annotations/b.xml", voc("b.png")),
    )
    put("ImageSets/Main/train.txt", "a\n"), put("ImageSets/Main/val.txt", "b\n")
    assert [(frame.split, frame.patient) for frame in read_boxes(tmp_path)] == [
        ("train", "p1"),
        ("val", None),
    ]
    put("ImageSets/Main/val.txt", "a\nb\n")
    with pytest.raises(InputError, match="both train and val"):
        read_boxes(tmp_path)


def test_all_bad_labels_are_reported_together(put, images):
    bad_boxes = [
        [0, 0, 0, 0],
        [40, 9, -5, 9],
        [90, 9, 50, 9],
        [1, 2, 3],
        [1, 2, "x", 4],
        [0.1, 0.1, 0.5, 0.5],
    ]
    annotations = [{"image_id": 0, "category_id": 0, "bbox": box} for box in bad_boxes]
    annotations += [{"image_id": 9, "category_id": 0}, {"image_id": 0, "category_id": 5}, None]
    listed = [
        {"id": 0, "file_name": "a.png"},
        {"id": 1, "file_name": "gone.png"},
        {"id": 2, "file_name": "b.png", "width": 50, "height": 40},
        {"id": 3, "file_name": "a.png"},
        {"id": 3, "file_name": "b.png"},
    ]
    with pytest.raises(InputError, match="13 problems") as error:
        read_boxes(put("l.json", coco(images=listed, annotations=annotations)))
    causes = [
        "empty",
        "inverted",
        "outside",
        "bbox must",
        "finite",
        "one pixel",
        "image_id",
        "category_id",
        "object",
    ]
    expected = {f"annotations[{index}]": cause for index, cause in enumerate(causes)}
    expected |= {
        "images[1]": "gone.png is not found",
        "images[2]": "50x40",
        "images[3]": "already",
        "images[4]": "id",
    }
    lines = str(error.value).splitlines()
    for entry, cause in expected.items():
        assert any(f"l.json: {entry}: " in line and cause in line for line in lines), entry


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("l.json", '{"images": [', "not valid JSON"),
        ("l.json", "[" * 100_000, "not valid JSON"),
        ("l.json", "[]", "is not COCO"),
        ("l.json", '{"images": 3, "annotations": []}', '"images" must be a list'),
        ("l.json", '{"images": []}', 'no "annotations"'),
        ("l.json", '{"images": [], "annotations": []}', "no labelled frames"),
        ("l.xml", "<annotation>", "not valid XML"),
        ("l.xml", '<!DOCTYPE a [<!ENTITY e "x">]><annotation>&e;</annotation>', "not valid XML"),
        ("l.yaml", "names: [", "not valid YAML"),
        ("l.xlsx", "PK", "is not COCO"),
        ("l.csv", "", "no header row"),
        ("l.csv", "image,label\na.png,T", "needs the columns"),
        ("l.csv", "image,plane,x,y,w,h\na.png,other,1,1,5,5", "needs the columns"),
        ("l.csv", "image,label,pass,xmin,ymin,xmax\na.png,T,1,1,1,5", "only some"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unusable_files_are_named_with_the_cause(name, content, cause, put, images):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_boxes(put(name, content))


def test_an_oversized_file_is_refused_unread(put):
    path = put("l.json", "")
    with path.open("wb") as stream:
        stream.truncate(257 * 2**20)
    with pytest.raises(InputError, match="over 256 MB"):
        read_boxes(path)


def test_a_missing_image_is_not_replaced_by_its_namesake(put):
    put("second/1.png")
    with pytest.raises(InputError, match=r"first/1\.png is not found"):
        read_boxes(put("l.json", coco(images=[{"id": 0, "file_name": "first/1.png"}])))
    put("third/1.png")
    path = put("l.json", coco(images=[{"id": 0, "file_name": "1.png"}]))
    with pytest.raises(InputError, match="matches 2 files"):
        read_boxes(path)
    assert read_boxes(path, images=path.parent / "third")[0].image.parent.name == "third"


def test_real_coco_files(real_data):
    frames = read_boxes(real_data / "fetal_planes" / "expert_val.json")
    assert (len(frames), box_classes(frames), frames[0].plane) == (50, ("CSP", "LV"), "transventricular")
    np.testing.assert_allclose(frames[0].boxes[0], [311, 315.5, 377.7, 358.8])


def test_a_folder_of_coco_files_takes_splits_from_their_names(put, tmp_path):
    for split in ("train2017", "val2017"):
        put(f"{split}/a.png"), put(f"{split}/b.png"), put(f"annotations/instances_{split}.json", coco())
    frames = read_boxes(tmp_path / "val2017" / "..", split="val")
    assert [(frame.image.parent.name, frame.split) for frame in frames] == [("val2017", "val")] * 2


RUN_LENGTHS = {"iscrowd": 1, "segmentation": {"counts": [1, 2], "size": [80, 100]}}


def test_a_run_length_mask_from_a_labelling_tool_is_one_object(put, images):
    box = {"image_id": 0, "category_id": 0, "bbox": [10, 20, 30, 40]}
    ellipse = box | RUN_LENGTHS | {"attributes": {"occluded": False, "rotation": 90}}
    annotations = [box, ellipse, box | RUN_LENGTHS, box | RUN_LENGTHS | {"category_id": 17}]
    frame = read_boxes(put("l.json", coco(annotations=annotations)))[0]
    assert (frame.boxes.tolist(), frame.crowd) == ([BOXES[0]] * 4, (False, False, True, False))


def test_roboflows_parent_category_is_no_class(put, images):
    children = [one | {"supercategory": "parts"} for one in [*coco()["categories"], {"id": 3, "name": "T"}]]
    categories = [{"id": 9, "name": "parts", "supercategory": "none"}, *children]
    assert box_classes(read_boxes(put("l.json", coco(categories=categories)))) == ("CSP", "LV", "T")


@pytest.mark.parametrize(
    "name",
    [
        "data/local-files/us/a 1.png",
        "images\\a 1.png",
        "/data/local-files/?d=us%2Fa%201.png",
        "..\\..\\media\\upload\\4\\0a1b2c3d-a 1.png",
    ],
)
def test_label_studios_paths(name, put):
    image = put("scans/a 1.png")
    path = put("export/l.json", coco(images=[{"id": 0, "file_name": name}]))
    assert [frame.image for frame in read_boxes(path, images=image.parent)] == [image]


@pytest.mark.parametrize(
    ("paths", "folders"),
    [
        ("train: autosplit_train.txt\nval: autosplit_val.txt", ("images", "images")),
        (
            "train: ../train/images\nval: ../valid/images\ntest: ../test/images",
            ("train/images", "valid/images"),
        ),
        ("path: /content/set\ntrain: [images/one]\nval: images/test\ntest:", ("images/one", "images/test")),
        ("train: C:\\set\\images\\train\nval: C:\\set\\images\\val", ("images/train", "images/val")),
        ("", ("images/train", "images/val")),
    ],
)
@pytest.mark.parametrize("given", ["set", "set/data.yaml"])
def test_only_a_yolo_sets_own_images_count(paths, folders, given, put, tmp_path):
    put("set/data.yaml", f"{paths}\nnames: [CSP, LV]")
    for name, folder, split in zip("ab", folders, ("train", "val"), strict=True):
        (
            put(f"set/{folder}/{name}.png"),
            put(f"set/{folder.replace('images', 'labels')}/{name}.txt", YOLO_LINES),
        )
        put(f"set/autosplit_{split}.txt", f"./{folder}/{name}.png\n")
    put("set/runs/detect/train/results.png"), put("set/runs/predict/labels/z.txt", ""), put("set/preview.png")
    frames = read_boxes(tmp_path / given)
    assert {frame.image.stem: (frame.split, len(frame.boxes)) for frame in frames} == {
        "a": ("train", 2),
        "b": ("val", 2),
    }


def test_a_yolo_set_that_validates_on_its_training_images_has_no_val_split(put):
    put("images/a.png"), put("labels/a.txt", YOLO_LINES)
    path = put("data.yaml", "val: images\ntrain: images\nnames: [CSP, LV]")
    assert [frame.split for frame in read_boxes(path)] == ["train"]
    with pytest.raises(InputError, match="its val path, gone, is not found"):
        read_boxes(put("data.yaml", "val: gone\ntrain: images\nnames: [CSP, LV]"))


@pytest.mark.parametrize(
    ("line", "settings"),
    [
        ("0 .25 .5 .3 .5 17", ""),
        ("0 .25 .5 .3 .5 .93 17", ""),
        ("0 .25 .5 .3 .5 .93 1", ""),
        ("0 .1 .25 .4 .25 .4 .75 17", ""),
        ("0 .25 .5 .3 .5 .2 .5 .3 .5", "kpt_shape: [2, 2]"),
        ("0 .25 .5 .3 .5 .2 .5 1 .3 .5 0", "kpt_shape: [2, 3]"),
        ("0 .25 .5 .3 .5 .2 .5 2 .3 .5 1", ""),
    ],
)
def test_yolo_track_ids_and_keypoints_leave_the_box_alone(line, settings, put):
    put("a.png"), put("a.txt", line)
    (frame,) = read_boxes(put("data.yaml", f"names: [T]\n{settings}"))
    np.testing.assert_allclose(frame.boxes, BOXES[:1], atol=1e-4)


def test_a_set_may_lie_in_a_folder_called_labels(put, tmp_path):
    for study in ("one", "two"):
        put(f"labels/{study}/images/default/a.png"), put(f"labels/{study}/images/default/b.png")
    put("labels/one/annotations/l.json", coco())
    assert len(read_boxes(tmp_path / "labels/one")) == 2
