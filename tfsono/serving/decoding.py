"""Decoding an image file inside the graph, to the grey levels that the file readers give."""

import tensorflow as tf

from tfsono.data.readers.pixels import USUAL_WHITES
from tfsono.layers.image.canvas import luminance

_PNG_DEPTH_OFFSET = 24
_BMP_PLAIN, _BMP_BIT_FIELDS = 0, 3
_BMP_USUAL_MASKS = (0xFF0000, 0xFF00, 0xFF)


def decode_frame(file: tf.Tensor, dtype: str) -> tf.Tensor:
    """Grey `(height, width, 1)` from a PNG, JPEG or BMP file's bytes. Alpha is laid over black."""

    def deep_png() -> tf.Tensor:
        levels = tf.cast(tf.io.decode_png(file, dtype=tf.uint16), tf.float32)
        whites = tf.constant(USUAL_WHITES, tf.float32)
        return tf.round(
            levels * (255 / tf.reduce_min(tf.where(whites >= tf.reduce_max(levels), whites, whites[-1])))
        )

    def jpeg() -> tf.Tensor:
        # TensorFlow's default transform is a rough one, which no other reader uses.
        return tf.cast(tf.io.decode_jpeg(file, dct_method="INTEGER_ACCURATE"), tf.float32)

    def other() -> tf.Tensor:
        pixels = tf.io.decode_image(file, expand_animations=False)
        is_bmp = tf.strings.substr(file, 0, 2) == "BM"
        return tf.cast(tf.cond(is_bmp, lambda: _bmp_colours(file, pixels), lambda: pixels), tf.float32)

    header = tf.strings.substr(file + " " * (_PNG_DEPTH_OFFSET + 1), [1, _PNG_DEPTH_OFFSET], [3, 1])
    is_deep_png = tf.reduce_all(header == ["PNG", "\x10"])
    pixels = tf.cond(is_deep_png, deep_png, lambda: tf.cond(tf.io.is_jpeg(file), jpeg, other))
    has_alpha = tf.shape(pixels)[2] % 2 == 0
    grey = tf.cond(
        has_alpha,
        lambda: tf.round(luminance(pixels[None, ..., :-1]) * pixels[..., -1] / 255),
        lambda: luminance(pixels[None]),
    )
    return tf.cast(grey[0, ..., None], dtype)


def _bmp_colours(file: tf.Tensor, stored: tf.Tensor) -> tf.Tensor:
    """TensorFlow takes a BMP's palette indices for grey levels, and its unused fourth byte for alpha."""

    def field(offset: int | tf.Tensor, size: int, dtype: tf.DType) -> tf.Tensor:
        return tf.io.decode_raw(tf.strings.substr(file + " " * 70, offset, size), dtype, fixed_length=size)

    header_size, compression = field(14, 4, tf.int32)[0], field(30, 4, tf.int32)[0]
    masks = field(54, 16, tf.int32)
    has_masks = (compression == _BMP_BIT_FIELDS) & tf.reduce_all(masks[:3] == _BMP_USUAL_MASKS)
    tf.Assert((compression == _BMP_PLAIN) | has_masks, ["cannot decode this kind of BMP; send a PNG"])
    has_alpha = has_masks & (header_size >= 56) & (masks[3] != 0)

    def from_palette() -> tf.Tensor:
        blue_green_red = tf.reshape(field(14 + header_size, 1024, tf.uint8), [256, 4])[:, :3]
        return tf.gather(blue_green_red[:, ::-1], tf.cast(stored[..., 0], tf.int32))

    return tf.cond(tf.shape(stored)[2] == 1, from_palette, lambda: stored[..., : tf.where(has_alpha, 4, 3)])
