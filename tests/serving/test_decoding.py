"""An export's decoder gives the grey levels that the file readers give."""

import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from tfsono.data.readers import read_image
from tfsono.serving.decoding import decode_frame

COLOURS = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 14, 3), np.uint8))
decode = tf.function(
    lambda file: decode_frame(file, "uint8"), [tf.TensorSpec([], tf.string)], autograph=False
)


def bmp(image):
    stream = io.BytesIO()
    image.save(stream, "BMP")
    return bytearray(stream.getvalue())


@pytest.mark.parametrize(
    "image",
    [
        COLOURS,
        COLOURS.convert("L"),
        COLOURS.quantize(20),
        Image.fromarray(np.dstack([COLOURS, np.zeros((9, 14), np.uint8)])),
    ],
    ids=lambda image: image.mode,
)
def test_every_kind_of_bmp(tmp_path, image):
    (tmp_path / "a.bmp").write_bytes(bmp(image))
    np.testing.assert_allclose(
        decode(bytes(bmp(image)))[..., 0], read_image(tmp_path / "a.bmp").astype(int), atol=1
    )


def test_a_compressed_bmp_is_refused():
    file = bmp(COLOURS.convert("L"))
    file[30] = 1
    with pytest.raises(tf.errors.InvalidArgumentError, match="this kind of BMP"):
        decode(bytes(file))
