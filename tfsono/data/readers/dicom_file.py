"""One DICOM file: its header, and its stored frames as a stream.

Patient fields are never converted or copied, and no message quotes a value from the header.
"""

import hashlib
import io
import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pydicom
from pydicom import encaps, filereader, uid
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.pixels import as_pixel_options

from tfsono.data.readers.dicom_codecs import CODEC_ERRORS, COMPRESSED, decoder_for
from tfsono.data.readers.faults import BAD_DATA, NoImageError, reading
from tfsono.data.readers.pixels import check_frame_size
from tfsono.errors import InputError

MAX_HEADER_BYTES = 256 * 2**20
MAX_HEADER_READS = 500_000
UNCOMPRESSED = {  # by (implicit VR, little endian)
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
PIXEL_DESCRIPTION = {
    **dict.fromkeys(
        ("Rows", "Columns", "SamplesPerPixel", "BitsAllocated", "BitsStored", "PixelRepresentation"), int
    ),
    "PhotometricInterpretation": str,
}
CODESTREAM_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  ")
# pydicom raises NotImplementedError for two bytes that are no VR.
_REJECTIONS = (*BAD_DATA, *CODEC_ERRORS, BytesLengthException, InvalidDicomError, NotImplementedError)
_QUIET = threading.RLock()  # the warning filters and the logger's level belong to the whole process


@contextmanager
def reading_dicom(file: str) -> Iterator[None]:
    """Like `reading`, and keeps back pydicom's warnings and log lines, which quote header values."""
    logger = logging.getLogger("pydicom")
    with (
        _QUIET,
        reading(file, "DICOM file", ("pydicom", "imagecodecs"), _REJECTIONS),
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
        with reading_dicom(file):
            with _HeaderStream(file) as limited:
                self.header = pydicom.dcmread(limited, force=True, stop_before_pixels=True)
                header_end = limited.tell()
            with Path(file).open("rb") as stream:
                stream.seek(header_end)
                self._locate_frames(stream)
            modality = self.header.get("Modality")
            self.modality = modality if isinstance(modality, str) and len(modality) in range(1, 9) else None

    def digest(self, keyword: str) -> bytes | None:
        """Stands for a UID: equal for equal ones, and of no use for finding the patient."""
        element = self.header.get_item(keyword)
        value = element.value.rstrip(b"\0 ") if element is not None and element.value else None
        return hashlib.sha256(value).digest() if value else None

    def stored_frames(self) -> Iterator[tuple[np.ndarray, str]]:
        """Each whole frame's stored values with their colour space; then an error, if the count is wrong."""
        with reading(self.file, "DICOM file"), Path(self.file).open("rb") as stream:
            stream.seek(self._pixels_offset)
            errors: list[Exception] = []
            options = self._options | {"file": self.file, "codec_errors": errors}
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
        if self.declared_count not in (None, self.frame_count):
            raise InputError(
                f"{self.file}: truncated or mislabelled DICOM file; it declares {self.declared_count} "
                f"frames and holds {self.frame_count}"
            )

    def _locate_frames(self, stream: BinaryIO) -> None:
        header = self.header
        is_implicit, is_little = (bool(flag) for flag in header.original_encoding)
        element = stream.read(8)
        if not element and self._is_not_an_image():
            raise NoImageError(f"{self.file}: a DICOM object with no image")
        # Some files misstate whether they name VRs. These letters would make an odd length, which none is.
        names_vr = element[4:6] in (b"OB", b"OW")
        length_bytes = stream.read(4) if names_vr else element[4:]
        if len(length_bytes) < 4:
            raise InputError(f"{self.file}: truncated or damaged DICOM file; it ends before its pixels")
        length = int.from_bytes(length_bytes, "little" if is_little else "big")
        self._syntax = header.file_meta.get("TransferSyntaxUID") or UNCOMPRESSED[is_implicit, is_little]
        if self._syntax not in (*COMPRESSED, *UNCOMPRESSED.values()):
            raise _unsupported(self.file, self._syntax)
        self._check_pixel_description()
        check_frame_size(self.file, header.Rows, header.Columns)
        self._pixels_offset = stream.tell()
        self.declared_count = int(header.get("NumberOfFrames") or 0) or None
        if self._syntax in COMPRESSED:
            self.frame_count = self._count_codestreams(stream)
        else:
            samples = 2 if header.PhotometricInterpretation == "YBR_FULL_422" else header.SamplesPerPixel
            frame_bits = header.Rows * header.Columns * samples * header.BitsAllocated
            present = min(length, stream.seek(0, io.SEEK_END) - self._pixels_offset)
            self.frame_count = 8 * present // frame_bits
            if present < length:
                self.declared_count = self.declared_count or 8 * length // frame_bits
        if self.frame_count == 0:
            raise InputError(f"{self.file}: truncated DICOM file; it holds no whole frame")
        self._options: dict[str, Any] = as_pixel_options(
            header,
            number_of_frames=self.frame_count,
            pixel_keyword="PixelData",
            pixel_vr=element[4:6].decode() if names_vr else "OW",
        )

    def _check_pixel_description(self) -> None:
        for keyword, kind in PIXEL_DESCRIPTION.items():
            value = self.header.get(keyword)
            if not isinstance(value, kind) or not (value or keyword == "PixelRepresentation"):
                raise InputError(f"{self.file}: damaged DICOM file; it has no valid {keyword}")

    def _is_not_an_image(self) -> bool:
        """Tells a report or an index from an image that was cut off before its pixels."""
        if self.header.file_meta.get("MediaStorageSOPClassUID") == uid.MediaStorageDirectoryStorage:
            return True
        return "SOPInstanceUID" in self.header and "Image Storage" not in self.header.SOPClassUID.name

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


def _unsupported(file: str, syntax: uid.UID) -> InputError:
    name = syntax.name if syntax in uid.AllTransferSyntaxes else "a private transfer syntax"
    return InputError(f"{file}: cannot decode {name}; export it uncompressed, or as JPEG")


class _HeaderStream(io.BufferedReader):
    """Stops pydicom from reading a damaged header without end."""

    def __init__(self, file: str) -> None:
        super().__init__(io.FileIO(file))
        self._file = file
        self._reads = self._bytes = 0

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:  # pydicom asks for everything only to inflate it, with no limit
            meta = filereader.read_file_meta_info(self._file)
            if "Image Storage" not in meta.MediaStorageSOPClassUID.name:
                raise NoImageError(f"{self._file}: a DICOM object with no image")
            raise _unsupported(self._file, meta.TransferSyntaxUID)
        self._reads += 1
        self._bytes += size
        if self._reads > MAX_HEADER_READS or self._bytes > MAX_HEADER_BYTES:
            raise InputError(f"{self._file}: damaged DICOM file; its header does not end")
        return super().read(size)
