"""Tracing a dataset back to the labels that it was made from, through any of tf.data's transformations."""

import uuid
import weakref
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfsono.data.labels import Record

_ORIGINS: weakref.WeakValueDictionary[str, tf.data.Dataset] = weakref.WeakValueDictionary()


def with_provenance(
    dataset: tf.data.Dataset, records: Sequence[Record], classes: Sequence[str] | None = None
) -> tf.data.Dataset:
    """The dataset with `records` and `classes` attributes, and a tag by which `origins` finds it.

    Attributes do not survive `map` or `prefetch`. Options do, and this one, a list of the libraries that
    built a pipeline, is also joined when datasets are.
    """
    tag = f"tfsono-{uuid.uuid4().hex}"
    options = tf.data.Options()
    options.framework_type = [tag]
    tagged = _ORIGINS[tag] = dataset.with_options(options)
    tagged.records = tuple(records)
    if classes is not None:
        tagged.classes = tuple(classes)
    return tagged


def origins(data: Any) -> list[tf.data.Dataset]:
    """The datasets from `with_provenance` that `data` derives from. Arrays have none."""
    tags = data.options().framework_type or () if isinstance(data, tf.data.Dataset) else ()
    return [_ORIGINS[tag] for tag in dict.fromkeys(tags) if tag in _ORIGINS]
