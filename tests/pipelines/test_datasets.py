import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfsono
from tfsono.data.augment import Augmentation
from tfsono.data.canvas import CommonShape
from tfsono.data.labels import LabelledFrame
from tfsono.data.pipelines import classification_dataset, detection_dataset, segmentation_dataset
from tfsono.errors import InputError

GEOMETRY_ONLY = Augmentation(gain=0, gamma=0, speckle=0, shadow_probability=0, blur_probability=0)
TABLE = """image,patient,split,plane,label,xmin,ymin,xmax,ymax
0.png,0,train,Trans-thalamic,CSP,40,20,80,60
0.png,0,train,,LV,100,10,150,30
1.png,1,train,femur,,,,,
2.png,2,train,unknown,LV,10,10,30,20
3.png,3,val,,CSP,10,10,30,20
"""


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("set")
    for index, size in enumerate([(160, 80), (40, 60), (50, 30), (50, 30)]):
        Image.new("L", size, 50 * (index + 1)).save(folder / f"{index}.png")
    (folder / "boxes.csv").write_text(TABLE)
    return folder / "boxes.csv"


def digests(dataset):
    return [b"".join(part.numpy().tobytes() for part in tf.nest.flatten(batch)) for batch in dataset]


def test_mixed_sizes_share_one_shape_and_boxes_scale_with_them(table):
    dataset = tfsono.data.detection_dataset(table, ["lv", "CSP"], batch_size=3, augment=False, max_side=80)
    ((images, targets),) = dataset.as_numpy_iterator()
    expected = np.zeros((3, 60, 80, 1), np.uint8)
    expected[0, :40], expected[1, :, :40], expected[2, :30, :50] = 50, 100, 150
    np.testing.assert_array_equal(images, expected, strict=True)
    nothing = [0, 0, 0, 0]
    boxes = [[[20, 10, 40, 30], [50, 5, 75, 15]], [nothing, nothing], [[10, 10, 30, 20], nothing]]
    np.testing.assert_array_equal(targets["boxes"], np.float32(boxes), strict=True)
    np.testing.assert_array_equal(targets["labels"], np.int32([[1, 0], [-1, -1], [0, -1]]), strict=True)
    np.testing.assert_array_equal(targets["plane"], np.int32([0, 3, -1]), strict=True)
    assert (len(dataset), dataset.classes) == (1, ("lv", "CSP"))
    assert all(spec.shape.is_fully_defined() for spec in tf.nest.flatten(dataset.element_spec))


def test_validation_frames_are_not_augmented_and_keep_the_classes_of_the_file(table):
    val = detection_dataset(table, split="val")
    ((images, _),) = val.as_numpy_iterator()
    assert (images == 200).all()
    assert val.classes == ("CSP", "LV")
    assert digests(detection_dataset(val.records)) == digests(val)
    with pytest.raises(InputError, match="both sides"):
        tfsono.data.check_disjoint(detection_dataset(table, split="all").records, val.records)


def test_a_subset_of_classes_drops_the_rest_and_an_unknown_class_is_an_error(table, caplog):
    ((_, targets),) = detection_dataset(table, ["LV"], augment=False).as_numpy_iterator()
    assert targets["labels"].tolist() == [[0], [-1], [0]]
    assert "Labels of CSP are left out" in caplog.text
    with pytest.raises(InputError, match="no class ventricle; they have CSP, LV"):
        detection_dataset(table, ["CSP", "ventricle"])
    assert detection_dataset(table, ["T", "CSP"], absent_ok=True).classes == ("T", "CSP")


def test_crowd_boxes_are_no_targets(table):
    frame = LabelledFrame(table.with_name("3.png"), (30, 50), [[1, 1, 9, 9]], ("T",), crowd=(True,))
    ((_, targets),) = detection_dataset([frame]).as_numpy_iterator()
    assert targets["labels"].tolist() == [[-1]]


def test_the_seed_fixes_the_stream_and_epochs_differ(table):
    dataset = detection_dataset(table, batch_size=1, seed=3)
    two_epochs = digests(dataset) + digests(dataset)
    assert len(set(two_epochs)) == 6
    assert (
        digests(detection_dataset(table, batch_size=1, seed=3, repeat=True, cache_bytes=0).take(6))
        == two_epochs
    )
    assert set(digests(detection_dataset(table, batch_size=1, seed=4))).isdisjoint(two_epochs)


@pytest.mark.parametrize("start", [0, 10**12])
def test_resuming_gives_the_same_batches_without_replaying(start, table):
    options = {"batch_size": 2, "repeat": True}
    whole = detection_dataset(table, start_batch=start, **options)
    assert (
        digests(detection_dataset(table, start_batch=start + 2, **options).take(2))
        == digests(whole.take(4))[2:]
    )
    assert whole.cardinality() == tf.data.INFINITE_CARDINALITY


def test_each_epoch_holds_every_frame_once_with_its_own_label():
    images = np.arange(1, 11, dtype=np.uint8)[:, None, None] * np.ones((16, 16), np.uint8)
    dataset = classification_dataset((images, np.arange(10)), augment=GEOMETRY_ONLY)
    orders = []
    for _ in range(2):
        batches = list(dataset.as_numpy_iterator())
        assert [len(labels) for _, labels in batches] == [4, 4, 2]
        assert all((frames[:, 8, 8, 0] == labels + 1).all() for frames, labels in batches)
        orders.append(np.concatenate([labels for _, labels in batches]).tolist())
    assert orders[0] != orders[1]
    assert sorted(orders[0]) == sorted(orders[1]) == list(range(10))


def test_boxes_and_masks_move_with_the_image(tmp_path):
    pixels = np.zeros((120, 160), np.uint8)
    pixels[40:70, 40:80] = 255
    for folder, scale in (("images", 1), ("masks", 255)):
        (tmp_path / folder).mkdir()
        Image.fromarray(pixels // scale).save(tmp_path / folder / "a.png")
    options = {"max_side": 80, "repeat": True, "batch_size": 8}
    images, masks = next(segmentation_dataset(tmp_path, augment=GEOMETRY_ONLY, **options).as_numpy_iterator())
    np.testing.assert_array_equal(masks, (images > 127).astype(np.uint8), strict=True)
    assert len({mask.tobytes() for mask in masks}) == 8
    from_arrays = segmentation_dataset(([pixels], [pixels > 0]), augment=GEOMETRY_ONLY, **options)
    np.testing.assert_array_equal(next(from_arrays.as_numpy_iterator())[1], masks)

    frame = LabelledFrame(tmp_path / "images" / "a.png", (120, 160), [[40, 40, 80, 70]], ("T",))
    upright = dataclasses.replace(GEOMETRY_ONLY, rotation_degrees=0)
    images, targets = next(detection_dataset([frame], augment=upright, **options).as_numpy_iterator())
    for image, (box,) in zip(images, targets["boxes"], strict=True):
        rows, columns, _ = np.nonzero(image > 127)
        np.testing.assert_allclose(
            box, [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=0.6
        )


def test_fit_takes_a_dataset_as_it_is(table, tmp_path):
    path = tmp_path / "classes.csv"
    rows = [f"{table.with_name(f'{index}.png')},{label}" for index, label in enumerate(["b", "a", "c", "b"])]
    path.write_text("\n".join(["image,label", *rows]))
    val = classification_dataset(path, ["b", "a"], augment=False)
    assert next(val.as_numpy_iterator())[1].tolist() == [0, 1, 0]
    model = keras.Sequential(
        [keras.layers.Rescaling(1 / 255), keras.layers.GlobalMaxPool2D(), keras.layers.Dense(2)]
    )
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(
        classification_dataset(path, ["b", "a"], batch_size=2), validation_data=val, epochs=2, verbose=0
    )
    assert int(model.optimizer.iterations) == 4


def test_damaged_images_are_reported_before_training(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)
    (tmp_path / "head").mkdir()
    for name in ("a.jpg", "b.jpg"):
        path = tmp_path / "head" / name
        Image.fromarray(noise).save(path)
        path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match=r"(?s)2 problems.*a\.jpg.*b\.jpg"):
        classification_dataset(tmp_path)


def test_the_cache_stays_within_its_bytes(tmp_path):
    decoded = []

    def decode(path):
        decoded.append(path.name)
        return np.zeros((20, 20), np.uint8)

    load = CommonShape([(20, 20)] * 4, max_side=10).loader(
        [tmp_path / name for name in "abcd"], decode, cache_bytes=250
    )
    assert {load(index).shape for index in [0, 1, 2, 3] * 3} == {(10, 10)}
    assert [decoded.count(name) for name in "abcd"] == [1, 1, 3, 3]


FRAMES = np.zeros((2, 8, 8), np.uint8)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: classification_dataset((FRAMES, [0])), "one label for each"),
        (lambda: classification_dataset((FRAMES, [0, 2]), ["a", "b"]), "give 0 to 1"),
        (lambda: classification_dataset((FRAMES, ["a", None])), "blank or not names"),
        (lambda: classification_dataset((FRAMES, ["a", "b"]), "ab"), "list of names"),
        (lambda: classification_dataset((FRAMES, ["a", "b"]), ["a", "A"]), "a name twice"),
        (lambda: classification_dataset((FRAMES[0, :2], [0, 1])), "image 0 must be"),
        (lambda: classification_dataset((FRAMES - 1.0, [0, 1])), "not normalised"),
        (lambda: segmentation_dataset((FRAMES, FRAMES[:, :4])), "mask 0 has shape"),
        (lambda: segmentation_dataset((FRAMES, FRAMES), split="val"), "no splits"),
        (lambda: detection_dataset([]), "one or more LabelledFrame"),
        (lambda: detection_dataset("absent.json"), "absent.json: no such file"),
        (lambda: detection_dataset([], batch_size=0), "batch_size is 0"),
        (lambda: detection_dataset([], augment="no"), "augment is 'no'"),
        (lambda: detection_dataset([], start_batch=3), "repeat=True"),
        (lambda: LabelledFrame("a.png", (8, 8), [[5, 1, 2, 4]], ("T",)), "x1 < x2"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(InputError, match=message):
        make()
