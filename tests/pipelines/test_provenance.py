import gc

import numpy as np
import pytest
import tensorflow as tf

from tfsono.data import classification_dataset
from tfsono.data.provenance import origins
from tfsono.zoo.core.class_order import relabelled


def dataset(*names):
    return classification_dataset((np.zeros((len(names), 8, 8), np.uint8), names))


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.unbatch().shuffle(4).filter(lambda *_: True).batch(2),
        lambda data: data.map(lambda images, labels: (images // 2, labels)).cache().repeat().take(2),
        lambda data: data.with_options(tf.data.Options()).prefetch(tf.data.AUTOTUNE),
        lambda data: tf.data.Dataset.sample_from_datasets([data, data]),
    ],
)
def test_class_names_survive_transformations(change):
    changed = change(dataset("b", "a"))
    gc.collect()
    assert [origin.classes for origin in origins(changed)] == [("a", "b")]


def test_joined_datasets_keep_both_origins():
    joined = dataset("a", "b").concatenate(dataset("a", "c"))
    assert {origin.classes for origin in origins(joined)} == {("a", "b"), ("a", "c")}
    assert not origins(tf.data.Dataset.range(3)) and not origins(np.zeros(3))


@pytest.mark.parametrize(
    ("batch", "wanted"),
    [
        ((7, [0, 1], [0.5, 2.0]), (7, [2, 0], [0.5, 2.0])),
        ((7, [[0.25, 0.75]]), (7, [[0.75, 0.0, 0.25]])),
        ((7, {"labels": [[1, -1]], "plane": [1]}), (7, {"labels": [[0, -1]], "plane": [1]})),
        (
            {"images": 7, "bounding_boxes": {"classes": [0.0]}},
            {"images": 7, "bounding_boxes": {"classes": [2.0]}},
        ),
    ],
)
def test_labels_move_in_every_form_of_batch(batch, wanted):
    (moved,) = relabelled(tf.data.Dataset.from_tensors(batch), [2, 0], 3)
    assert tf.nest.map_structure(lambda part: part.numpy().tolist(), moved) == wanted
