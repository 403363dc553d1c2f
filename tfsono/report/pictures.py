"""A report's folder of pictures. They are saved in its draft, and move to their place with the report."""

import base64
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from tfsono.assess.drawing import encode
from tfsono.assess.result import FrameResult
from tfsono.data.readers.folders import PICTURE_LIST
from tfsono.report.ledger import Ledger, Picture

PICTURES = "overlays"
MAX_STEM_LETTERS = 40  # at four bytes a letter, a name still fits every file system
THUMBNAIL_SIDE_PX = 400
MAX_THUMBNAILS = 300


def data_url(picture: np.ndarray) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(encode(picture, ".jpg")).decode()


class PictureFolder:
    """Saving is safe from several threads."""

    def __init__(self, report: Path, draft: Path) -> None:
        self._report, self._draft = report, draft
        self._thumbnails: dict[str, str] = {}  # of the first overlays, which saves reading them back
        (draft / PICTURES).mkdir(exist_ok=True)

    def save(self, results: Iterable[FrameResult], scan_number: int) -> list[Picture]:
        """Each overlay, and of a clip the plain frame too. The number keeps equal names apart."""
        saved = []
        for result in results:
            scan = result.view.scan
            stem = re.sub(r"[^\w-]+", "_", Path(scan.file).stem).strip("_")[:MAX_STEM_LETTERS]
            place = {"clip": f"_best_frame_{result.frame}", "volume": f"_slice_{result.frame:03d}"}
            panel = "" if result.panel is None else f"_panel_{result.panel}"
            start = f"{PICTURES}/{scan_number:04d}_{stem}{place.get(scan.kind, '')}{panel}"
            if scan.kind == "clip":
                saved.append(self._write(Picture(f"{start}.png", False), result.view.picture()))
            saved.append(self._write(Picture(f"{start}_overlay.png", True), result.overlay()))
        return saved

    def _write(self, picture: Picture, pixels: np.ndarray) -> Picture:
        (self._draft / picture.name).write_bytes(encode(pixels, ".png"))
        if picture.is_overlay and len(self._thumbnails) < MAX_THUMBNAILS:
            self._thumbnails[picture.name] = _thumbnail(pixels)
        return picture

    def thumbnail(self, name: str) -> str | None:
        """As a data URL. None if the picture was deleted before its run was resumed."""
        if name in self._thumbnails:
            return self._thumbnails[name]
        for path in filter(Path.is_file, (self._draft / name, self._report / name)):
            with Image.open(path) as picture:
                return _thumbnail(np.asarray(picture))
        return None

    def publish(self, ledger: Ledger) -> None:
        """Remove the pictures that an earlier report listed, and no others. Safe to repeat after a kill."""
        folder, new_list = self._report / PICTURES, self._draft / PICTURE_LIST
        if (folder / PICTURE_LIST).is_file():
            with (folder / PICTURE_LIST).open(encoding="utf-8") as old_names:
                for name in (line.rstrip("\n") for line in old_names):
                    if re.fullmatch(r"[\w-]+\.png", name) and not ledger.has_picture(f"{PICTURES}/{name}"):
                        (folder / name).unlink(missing_ok=True)
        elif next(ledger.pictures(), None) is None:
            return
        with new_list.open("w", encoding="utf-8") as listing:
            listing.writelines(f"{Path(name).name}\n" for name in ledger.pictures())
        folder.mkdir(exist_ok=True)
        new_list.replace(folder / PICTURE_LIST)
        with os.scandir(self._draft / PICTURES) as entries:
            for entry in entries:
                if ledger.has_picture(f"{PICTURES}/{entry.name}"):
                    shutil.move(entry, folder / entry.name)  # the folder may be a link to another disk


def _thumbnail(overlay: np.ndarray) -> str:
    scale = THUMBNAIL_SIDE_PX / max(overlay.shape[:2])
    return data_url(cv2.resize(overlay, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
