"""One DICOM file: its header, and its stored frames as a stream.

Patient fields are never converted or copied, and no message quotes a value from the header.
"""

import hashlib
import io
import logging
import threading
import warnings
import zlib
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pydicom
from pydicom import encaps, uid
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.pixels import as_pixel_options

from tfsono.data.readers.dicom_codecs import CODEC_ERRORS, COMPRESSED, decoder_for
from tfsono.data.readers.dicom_values import numbers
from tfsono.data.readers.faults import BAD_DATA, NoImageError, reading
from tfsono.data.readers.pixels import check_frame_size
from tfsono.errors import InputError

MAX_HEADER_BYTES = 256 * 2**20
MAX_HEADER_READS = 500_000
MAX_INFLATED_BYTES = 2**30
UNCOMPRESSED = {  # by (implicit VR, little endian)
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
PIXEL_DESCRIPTION: dict[str, Container[Any]] = {
    "Rows": range(2**16),
    "Columns": range(2**16),
    "SamplesPerPixel": (1, 3),
    "BitsAllocated": (1, 8, 16, 32, 64),
}
INTEGER_DESCRIPTION = {"BitsStored": range(1, 65), "PixelRepresentation": range(2)}
FLOAT_PIXELS = {8: "FloatPixelData", 9: "DoubleFloatPixelData"}  # by element number
CODESTREAM_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  ")
# pydicom raises NotImplementedError for two bytes that are no VR, and Pillow SyntaxError for no JPEG.
_REJECTIONS = (
    SyntaxError,
    *BAD_DATA,
    *CODEC_ERRORS,
    BytesLengthException,
    InvalidDicomError,
    NotImplementedError,
)
_QUIET = threading.RLock()  # the warning filters and the logger's level belong to the whole process


@contextmanager
def reading_dicom(file: str) -> Iterator[None]:
    """Like `reading`, and keeps back pydicom's warnings and log lines, which quote header values."""
    logger = logging.getLogger("pydicom")
    with (
        _QUIET,
        reading(file, "DICOM file", ("pydicom", "imagecodecs", "PIL"), _REJECTIONS),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", module="pydicom|tfsono.data.readers")
        level = logger.level
        logger.setLevel(logging.CRITICAL)
        try:
            yield
        finally:
            logger.setLevel(level)


class DicomFile:
    """Reads the header, and counts the frames that the file really holds."""

    def __init__(self, file: str) -> None:
        self.file = file
        self._deflated_from: int | None = None
        with reading_dicom(file):
            try:
                self._read_header()
            except _DeflatedError as deflated:
                self._deflated_from = deflated.args[0]
                self._read_header()
            modality = self.header.get("Modality")
            self.modality = modality if isinstance(modality, str) and len(modality) in range(1, 9) else None

    @property
    def is_video(self) -> bool:
        return self._syntax in uid.MPEGTransferSyntaxes

    def digest(self, keyword: str) -> bytes | None:
        """Stands for a UID: equal for equal ones, and of no use for finding the patient."""
        element = self.header.get_item(keyword)
        value = (
            element.value.rstrip(b"\0 ") if element is not None and isinstance(element.value, bytes) else None
        )
        return hashlib.sha256(value).digest() if value else None

    def stored_frames(self) -> Iterator[tuple[np.ndarray, str]]:
        """Each whole frame's stored values with their colour space; then an error, if the count is wrong."""
        with reading(self.file, "DICOM file"), self._open() as stream:
            stream.seek(self._pixels_offset)
            errors: list[Exception] = []
            options: dict[str, Any] = self._options | {"file": self.file, "codec_errors": errors}
            frames = decoder_for(self._syntax).iter_array(stream, raw=True, **options)
            for _ in range(self.frame_count):
                with reading_dicom(self.file):
                    try:
                        pixels, properties = next(frames)
                    except RuntimeError as error:
                        raise (errors or [error])[-1] from None
                    except StopIteration:
                        raise InputError(f"{self.file}: damaged DICOM file; a frame is missing") from None
                yield pixels, str(properties["photometric_interpretation"])
        self.check_frame_count(self.frame_count)

    def video_bytes(self) -> bytes:
        """The MPEG-2, H.264 or H.265 stream that stands in for the frames."""
        with reading_dicom(self.file), self._open() as stream:
            stream.seek(self._pixels_offset)
            encaps.parse_basic_offsets(stream)
            return b"".join(encaps.generate_fragments(stream))

    def check_frame_count(self, held: int) -> None:
        if self.declared_count not in (None, held):
            raise InputError(
                f"{self.file}: truncated or mislabelled DICOM file; it declares {self.declared_count} "
                f"frames and holds {held}"
            )

    def _open(self) -> BinaryIO:
        """The file; or, if it is deflated, its data set. That is not kept: a scan can outlive its frames."""
        if self._deflated_from is None:
            return Path(self.file).open("rb")
        inflater, inflated = zlib.decompressobj(-zlib.MAX_WBITS), io.BytesIO()
        with Path(self.file).open("rb") as stream:
            stream.seek(self._deflated_from)
            while not inflater.eof and (chunk := stream.read(2**16)):
                try:
                    inflated.write(inflater.decompress(chunk))
                except zlib.error:
                    raise InputError(f"{self.file}: damaged DICOM file; it cannot be inflated") from None
                if inflated.tell() > MAX_INFLATED_BYTES:
                    raise InputError(f"{self.file}: too large; a deflated DICOM file may hold up to 1 GB")
        inflated.seek(0)
        return inflated

    def _read_header(self) -> None:
        with self._open() as stream:
            limited: Any = _HeaderStream(self.file, stream)
            self.header = pydicom.dcmread(limited, force=True, stop_before_pixels=True)
            self._locate_frames(stream)

    def _locate_frames(self, stream: BinaryIO) -> None:
        header = self.header
        is_implicit, is_little = (bool(flag) for flag in header.original_encoding)
        element = stream.read(8)
        if not element and self._is_not_an_image():
            raise NoImageError(f"{self.file}: a DICOM object with no image")
        # Some files misstate whether they name VRs. These letters would make an odd length, which none is.
        names_vr = element[4:6] in (b"OB", b"OW", b"OF", b"OD")
        length_bytes = stream.read(4) if names_vr else element[4:]
        if len(length_bytes) < 4:
            raise InputError(f"{self.file}: truncated or damaged DICOM file; it ends before its pixels")
        byte_order: Any = "little" if is_little else "big"
        pixel_keyword = FLOAT_PIXELS.get(int.from_bytes(element[2:4], byte_order), "PixelData")
        self._syntax = header.file_meta.get("TransferSyntaxUID") or UNCOMPRESSED[is_implicit, is_little]
        if self._syntax not in (*COMPRESSED, *UNCOMPRESSED.values(), *uid.MPEGTransferSyntaxes):
            name = self._syntax.name if self._syntax in uid.AllTransferSyntaxes else "its transfer syntax"
            raise InputError(f"{self.file}: cannot decode {name}; export it uncompressed, or as JPEG")
        self._check_pixel_description(is_float=pixel_keyword != "PixelData")
        check_frame_size(self.file, header.Rows, header.Columns)
        self._pixels_offset = stream.tell()
        self.declared_count = int((numbers(header.get("NumberOfFrames")) or [0])[0]) or None
        self.frame_count = self._count_frames(stream, int.from_bytes(length_bytes, byte_order))
        if self.frame_count == 0:
            raise InputError(f"{self.file}: truncated DICOM file; it holds no whole frame")
        self._options: dict[str, Any] = as_pixel_options(
            header,
            number_of_frames=self.frame_count,
            planar_configuration=int(header.get("PlanarConfiguration") == 1),
            pixel_keyword=pixel_keyword,
            pixel_vr=element[4:6].decode() if names_vr else "OW",
        )

    def _count_frames(self, stream: BinaryIO, length: int) -> int:
        header = self.header
        if self.is_video:
            return self.declared_count or 1  # only decoding can tell
        if self._syntax in COMPRESSED:
            return self._count_codestreams(stream)
        samples = 2 if header.PhotometricInterpretation == "YBR_FULL_422" else header.SamplesPerPixel
        frame_bits = header.Rows * header.Columns * samples * header.BitsAllocated
        present = min(length, stream.seek(0, io.SEEK_END) - self._pixels_offset)
        if present < length:
            self.declared_count = self.declared_count or 8 * length // frame_bits
        return 8 * present // frame_bits

    def _check_pixel_description(self, is_float: bool) -> None:
        valid = PIXEL_DESCRIPTION if is_float else PIXEL_DESCRIPTION | INTEGER_DESCRIPTION
        for keyword, values in valid.items():
            if self.header.get(keyword) not in values:
                raise InputError(f"{self.file}: damaged DICOM file; it has no valid {keyword}")
        if not isinstance(self.header.get("PhotometricInterpretation"), str):
            raise InputError(f"{self.file}: damaged DICOM file; it has no valid PhotometricInterpretation")

    def _is_not_an_image(self) -> bool:
        """Tells a report or an index from an image that was cut off before its pixels."""
        if self.header.file_meta.get("MediaStorageSOPClassUID") == uid.MediaStorageDirectoryStorage:
            return True
        kind = self.header.get("SOPClassUID")
        return (
            "SOPInstanceUID" in self.header and isinstance(kind, uid.UID) and "Image Storage" not in kind.name
        )

    def _count_codestreams(self, stream: BinaryIO) -> int:
        encaps.parse_basic_offsets(stream)
        count, offsets = encaps.parse_fragments(stream)
        if self._syntax == uid.RLELossless:
            return count
        starts = 0
        for offset in offsets:  # a frame may span several fragments
            stream.seek(offset + 8)
            starts += stream.read(8).startswith(CODESTREAM_STARTS)
        return starts


class _DeflatedError(Exception):
    """Stops pydicom where a deflated data set starts, and holds that offset."""


class _HeaderStream:
    """Stops pydicom from reading a damaged header, or inflating a file, without end."""

    def __init__(self, file: str, stream: BinaryIO) -> None:
        self.name, self.seek, self.tell = file, stream.seek, stream.tell
        self._stream = stream
        self._reads = self._bytes = 0

    def read(self, size: int = -1) -> bytes:
        if size < 0:  # pydicom asks for everything only to inflate it
            raise _DeflatedError(self.tell())
        self._reads += 1
        self._bytes += size
        if self._reads > MAX_HEADER_READS or self._bytes > MAX_HEADER_BYTES:
            raise InputError(f"{self.name}: damaged DICOM file; its header does not end")
        return self._stream.read(size)
