"""Decoding an image file inside the graph, to the grey levels that the file readers give."""

import tensorflow as tf

from tfsono.layers.image.canvas import luminance

# A 16-bit file often holds 10- or 12-bit data, and does not say so.
_USUAL_WHITES = (255.0, 1023.0, 4095.0, 16383.0, 65535.0)
_PNG_DEPTH_OFFSET = 24


def decode_frame(file: tf.Tensor, dtype: str) -> tf.Tensor:
    """Grey `(height, width, 1)` from a PNG, JPEG or BMP file's bytes. Alpha is laid over black."""

    def deep_png() -> tf.Tensor:
        levels = tf.cast(tf.io.decode_png(file, dtype=tf.uint16), tf.float32)
        whites = tf.constant(_USUAL_WHITES)
        return tf.round(
            levels * (255 / tf.reduce_min(tf.where(whites >= tf.reduce_max(levels), whites, whites[-1])))
        )

    def jpeg() -> tf.Tensor:
        # TensorFlow's default transform is a rough one, which no other reader uses.
        return tf.cast(tf.io.decode_jpeg(file, dct_method="INTEGER_ACCURATE"), tf.float32)

    def other() -> tf.Tensor:
        return tf.cast(tf.io.decode_image(file, expand_animations=False), tf.float32)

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
