"""Who made a scan, on which machine and when. Staff names and dates are read only on request."""

import re

from pydicom.multival import MultiValue

from tfsono.data.readers.dicom_file import DicomFile, reading_dicom
from tfsono.data.readers.scan import AcquisitionField

_DATES = ("StudyDate", "SeriesDate", "AcquisitionDate", "AcquisitionDateTime", "ContentDate")


def read_acquisition(file: str, field: AcquisitionField) -> str | None:
    """A DICOM file's operator, station or month ("2024-03"); None if its header does not say."""
    header = DicomFile(file).header
    with reading_dicom(file):
        if field == "month":
            dates = (re.match(r"(\d{4})[.-]?(0[1-9]|1[0-2])", str(header.get(name))) for name in _DATES)
            return next((f"{date[1]}-{date[2]}" for date in dates if date), None)
        value = header.get("OperatorsName" if field == "operator" else "StationName") or ""
        names = value if isinstance(value, MultiValue) else [value]
        return (
            ", ".join(filter(None, (" ".join(str(name).replace("^", " ").split()) for name in names))) or None
        )
