"""Finding the files in a folder that may be scans."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from tfsono.data.readers.scan import Failure

# A report's folder of pictures holds this file, so that a later run does not take overlays for scans.
PICTURE_LIST = ".tfsono-pictures"
LITTER = {
    "$recycle.bin",
    "@eadir",
    "__macosx",
    "desktop.ini",
    "dicomdir",
    "lost+found",
    "system volume information",
    "thumbs.db",
}
# A file with one of these endings was meant as a scan, even if we cannot read it.
SCAN_SUFFIXES = re.compile(
    r"\.(png|jpe?g|bmp|tiff?|gif|webp|heic|jp2|dcm|dicom|ima|nii|nii\.gz|mp4|m4v|mov|avi|mkv|webm|wmv|mpe?g)$",
    re.IGNORECASE,
)


def files_in(folder: str) -> Iterator[str | Failure]:
    """Every file under `folder` but hidden files and system litter, with numbers in their natural order."""
    visited = set()
    pending = [folder]
    while pending:
        current = pending.pop()
        if (real := os.path.realpath(current)) in visited:  # links can form a loop
            continue
        visited.add(real)
        try:
            with os.scandir(current) as listing:
                entries = sorted(listing, key=lambda entry: _natural_order(entry.name))
        except OSError as error:
            yield Failure(current, f"{current}: {error.strerror}")
            continue
        if current != folder and any(entry.name == PICTURE_LIST for entry in entries):
            continue
        paths = [entry.path for entry in entries if not _is_litter(entry.name)]
        folders = dict.fromkeys(filter(os.path.isdir, paths))
        yield from (path for path in paths if path not in folders)
        pending.extend(reversed(folders))


def was_meant_as_scan(file: str, start: bytes) -> bool:
    """Whether a file in no known format deserves an error, unlike the notes and viewers beside scans."""
    suffix = Path(file).suffix
    is_unnamed = not suffix or suffix[1:].isdigit()  # IM0001, or a UID
    return bool(SCAN_SUFFIXES.search(file)) or (is_unnamed and (not start or b"\0" in start))


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in LITTER


def _natural_order(name: str) -> list[str | int]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", name))]
