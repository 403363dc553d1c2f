"""Writing PNG quickly. With OpenCV's or Pillow's writer, saving an overlay takes longer than grading it."""

import struct
import zlib

import numpy as np

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOUR_TYPES = {2: 0, 3: 2}  # grey and RGB, by the array's dimensions
_UP_FILTER = 2  # each row is stored as its difference from the row above


def png_bytes(picture: np.ndarray) -> bytes:
    """A uint8 grey or RGB picture, compressed by zlib-ng's fastest level."""
    from imagecodecs import zlibng_encode

    height, width = picture.shape[:2]
    rows = picture.reshape(height, -1)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _UP_FILTER, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    header = struct.pack(">IIBBxxx", width, height, 8, _COLOUR_TYPES[picture.ndim])
    chunks = (b"IHDR" + header, b"IDAT" + zlibng_encode(filtered.tobytes(), level=1), b"IEND")
    return _SIGNATURE + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
