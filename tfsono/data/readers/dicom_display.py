"""From a DICOM file's stored values to the grey levels that a viewer shows (PS3.3, C.7.6.3 and C.11)."""

from functools import cached_property

import numpy as np
from pydicom import Dataset
from pydicom.pixels import apply_color_lut

from tfsono.data.readers.dicom_file import DicomFile
from tfsono.data.readers.dicom_values import frame_group, numbers, rescale
from tfsono.data.readers.pixels import GreyScale, to_8_bits, to_grey
from tfsono.errors import InputError

GREYER_RATIO = 4


class Display:
    """Shows the frames of one file."""

    def __init__(self, dicom: DicomFile) -> None:
        self._file, self._header = dicom.file, dicom.header
        self._scale_of_clip = GreyScale(
            lambda: (stored for stored, _ in dicom.stored_frames()),
            full_range=self._header.get("PixelRepresentation") == 1,
        )

    def grey(self, stored: np.ndarray, colour_space: str, frame: int) -> np.ndarray:
        if stored.ndim == 3:
            return self._scaled(stored[..., 0] if _is_ybr(stored, colour_space) else stored)  # Y is the luma
        if colour_space == "PALETTE COLOR":
            return self._palette[stored]
        if stored.dtype == np.uint8:  # a table of 256 levels is quicker than arithmetic on every pixel
            table = self._values_of_interest(np.arange(256, dtype=np.uint8), frame)
            grey = None if table is None else table.take(stored)
        else:
            grey = self._values_of_interest(stored, frame)
        grey = self._scaled(stored) if grey is None else grey
        is_inverted = colour_space == "MONOCHROME1" or self._header.get("PresentationLUTShape") == "INVERSE"
        return 255 - grey if is_inverted else grey

    def _scaled(self, stored: np.ndarray) -> np.ndarray:
        # Sixteen stored bits or more often means only that the writer did not know.
        if stored.dtype.kind == "u" and self._header.BitsStored < 16:
            return to_grey(stored, 2**self._header.BitsStored - 1)
        return self._scale_of_clip(stored)

    def _values_of_interest(self, stored: np.ndarray, frame: int) -> np.ndarray | None:
        """The frame through its first VOI LUT, or else its first window; None if it has neither."""
        voi = frame_group(self._header, frame, "FrameVOILUTSequence")
        centres, widths = numbers(voi.get("WindowCenter")), numbers(voi.get("WindowWidth"))
        if voi.get("VOILUTSequence"):
            return to_8_bits(*self._look_up(self._modality_values(stored, frame), voi.VOILUTSequence[0]))
        if not (centres and widths and widths[0] > 0):
            return None
        centre, width, function = centres[0], widths[0], voi.get("VOILUTFunction")
        values = self._modality_values(stored, frame)
        if function == "SIGMOID":
            return to_8_bits(1 + np.tanh(2 * (values - centre) / width), 2)
        # The plain linear window is defined for whole numbers, and spans one level less than its width.
        if function == "LINEAR_EXACT" or stored.dtype.kind == "f":
            return to_8_bits(values - (centre - width / 2), width)
        return to_8_bits(values - (centre - width / 2), width - 1) if width > 1 else None

    def _modality_values(self, stored: np.ndarray, frame: int) -> np.ndarray:
        values = stored.astype(np.promote_types(stored.dtype, np.float32))
        if self._header.get("ModalityLUTSequence"):
            return self._look_up(values, self._header.ModalityLUTSequence[0])[0].astype(np.float32)
        slope, intercept = rescale(self._header, frame)
        return values * slope + intercept

    def _look_up(self, values: np.ndarray, table: Dataset) -> tuple[np.ndarray, float]:
        """The table's outputs, and the greatest that it could hold. pydicom's own wraps at 256 entries."""
        descriptor, entries = numbers(table.get("LUTDescriptor")), table.get("LUTData")
        if len(descriptor) != 3 or not 1 <= descriptor[2] <= 16 or not entries:
            raise InputError(f"{self._file}: damaged DICOM file; its lookup table is incomplete")
        count, first, bits = descriptor
        if isinstance(entries, bytes):
            word = ">u2" if self._header.original_encoding[1] is False else "<u2"
            entries = np.frombuffer(entries, "u1" if len(entries) == count else word)
        places = np.rint(np.nan_to_num(values) - first).astype(np.intp)
        return np.take(entries, places, mode="clip"), 2**bits - 1

    @cached_property
    def _palette(self) -> np.ndarray:
        """The grey level of every possible index."""
        bits = min(self._header.BitsAllocated, 16)
        indices = np.arange(2**bits, dtype=np.uint8 if bits == 8 else np.uint16)
        colours = apply_color_lut(indices[np.newaxis], self._header)[..., :3]
        # Some scanners put 8-bit colours in 16-bit entries.
        return to_grey(colours, 255 if colours.max() <= 255 else 65535)[0]


def _is_ybr(stored: np.ndarray, colour_space: str) -> bool:
    """Converters often leave the stated colour space wrong. A scan is mostly grey, so the pixels can tell."""
    is_called_ybr = colour_space.startswith("YBR")
    if stored.dtype != np.uint8:
        return is_called_ybr
    sample = stored[::8, ::8].astype(np.int16)
    tint_as_ybr, tint_as_rgb = (np.abs(sample[..., 1:] - grey).mean() + 1 for grey in (128, sample[..., :1]))
    if is_called_ybr:
        return bool(tint_as_ybr < GREYER_RATIO * tint_as_rgb)
    return bool(tint_as_rgb > GREYER_RATIO * tint_as_ybr)
