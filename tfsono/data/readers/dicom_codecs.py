"""A pydicom decoding plug-in for imagecodecs, whose codecs all have permissive licences."""

import io
from functools import cache
from typing import Any

import imagecodecs
import numpy as np
from PIL import JpegImagePlugin
from pydicom import uid
from pydicom.pixels.decoders.base import Decoder, DecodeRunner

from tfsono.errors import InputError

JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
JPEG_LS = (uid.JPEGLSLossless, uid.JPEGLSNearLossless)
JPEG_2000 = (uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)
COMPRESSED = (*JPEG, *JPEG_LS, *JPEG_2000, uid.RLELossless)
END_OF_IMAGE = b"\xff\xd9"
CODEC_ERRORS = (
    imagecodecs.DicomrleError,
    imagecodecs.Jpeg2kError,
    imagecodecs.Jpeg8Error,
    imagecodecs.JpeglsError,
)


@cache
def decoder_for(syntax: uid.UID) -> Decoder:
    """A decoder of our own, so that neither we nor the user's pydicom depend on what else is installed."""
    decoder = Decoder(syntax)
    if syntax in COMPRESSED:
        decoder.add_plugin("imagecodecs", (__name__, "decode_frame"))
    return decoder


def is_available(syntax: str) -> bool:
    return syntax in COMPRESSED


def decode_frame(source: bytes, runner: DecodeRunner) -> bytearray:
    """pydicom keeps only the words of a plug-in's error, so the error goes to the `codec_errors` option."""
    try:
        return _decode(source, runner)
    except Exception as error:
        runner.get_option("codec_errors").append(error)
        raise


def _decode(source: bytes, runner: DecodeRunner) -> bytearray:
    """Each codec writes into a buffer of the header's size, so a codestream cannot claim more memory."""
    syntax = runner.transfer_syntax
    if syntax == uid.RLELossless:
        runner.set_option("planar_configuration", 1)
        buffer = bytearray(int(runner.frame_length(unit="bytes")))
        return bytearray(imagecodecs.dicomrle_decode(source, runner.pixel_dtype, out=buffer))
    if END_OF_IMAGE not in source:  # libjpeg would paint the rest grey
        raise InputError(f"{runner.get_option('file')}: truncated DICOM file; a frame is cut short")

    bits = runner.get_option("j2k_precision") or runner.get_option("jls_precision") or runner.bits_stored
    size = 1 if bits <= 8 else 2 if bits <= 16 else 4
    shape = (runner.rows, runner.columns, runner.samples_per_pixel)[
        : 2 if runner.samples_per_pixel == 1 else 3
    ]
    pixels = np.empty(shape, f"{'i' if runner.get_option('j2k_is_signed') else 'u'}{size}")
    runner.set_option("bits_allocated", 8 * size)
    runner.set_option("planar_configuration", 0)
    if syntax in JPEG_2000:
        pixels = imagecodecs.jpeg2k_decode(source, out=pixels)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")
    elif syntax in JPEG_LS:
        # A plain buffer, since a colour frame may be stored plane by plane.
        plain: Any = bytearray(pixels.nbytes)
        decoded = imagecodecs.jpegls_decode(source, out=plain)
        if decoded.shape != shape:
            raise InputError(
                f"{runner.get_option('file')}: damaged DICOM file; a frame is not of the stated size"
            )
        pixels = np.ascontiguousarray(decoded)
    else:
        if pixels.ndim == 3 and syntax == uid.JPEGBaseline8Bit:
            _take_colour_space_from_jpeg(source, runner)
        # The same space in and out: colours are converted once, by the caller.
        is_ybr = runner.photometric_interpretation.startswith("YBR")
        space = "GRAYSCALE" if pixels.ndim == 2 else "YCbCr" if is_ybr else "RGB"
        pixels = imagecodecs.jpeg8_decode(source, colorspace=space, outcolorspace=space, out=pixels)
    return bytearray(pixels.data)


def _take_colour_space_from_jpeg(source: bytes, runner: DecodeRunner) -> None:
    """pydicom heeds a JFIF marker. An Adobe marker, or subsampled channels, tell as surely."""
    jpeg = JpegImagePlugin.JpegImageFile(io.BytesIO(source))
    if JpegImagePlugin.get_sampling(jpeg) > 0 or jpeg.info.get("adobe_transform") == 1:
        runner.set_option("photometric_interpretation", "YBR_FULL_422")
    elif jpeg.info.get("adobe_transform") == 0:
        runner.set_option("photometric_interpretation", "RGB")
