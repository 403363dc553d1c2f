"""A report's folder of pictures."""

import re
from pathlib import Path

import numpy as np

from tfsono.assess.drawing import encode
from tfsono.data.readers.folders import PICTURE_LIST
from tfsono.files import atomic_path

MAX_STEM_LETTERS = 40  # at four bytes a letter, a name still fits every file system


class PictureFolder:
    """Lists what it writes, so that a report which replaces this one removes these pictures and no others."""

    def __init__(self, folder: Path, overwrite: bool) -> None:
        self._folder, self._overwrite = folder, overwrite
        self._list = folder / PICTURE_LIST
        if overwrite and self._list.is_file():
            names = set(self._list.read_text("utf-8").splitlines())
            for path in list(folder.iterdir()):
                if path.name in names:
                    path.unlink()
            self._list.unlink()

    def save(self, picture: np.ndarray, scan_number: int, file: str, ending: str) -> str:
        """Write a PNG, and give its path from the report's folder. The number keeps equal names apart."""
        stem = re.sub(r"[^\w-]+", "_", Path(file).stem).strip("_")[:MAX_STEM_LETTERS]
        name = f"{scan_number:04d}_{stem}_{ending}.png"
        with atomic_path(self._folder / name, self._overwrite) as draft:
            draft.write_bytes(encode(picture, ".png"))
            with self._list.open("a", encoding="utf-8") as listing:
                print(name, file=listing)
        return f"{self._folder.name}/{name}"
