"""Finding the files that labels refer to, in the layouts that labelling tools write."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from tfsono.data.labels.fields import SPLIT_WORDS
from tfsono.errors import InputError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".dcm")
IMAGE_FOLDERS = ("images", "image", "jpegimages")
LABEL_FOLDERS = ("annotations", "labels")
MASK_FOLDERS = ("masks", "mask")
MAX_FILES = 500_000
_FROM_ELSEWHERE = re.compile(r"/|\.\./|[A-Za-z]+:|data/(local-files|upload)/")


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The files with these suffixes, in any letter case, at any depth, sorted. Hidden ones are skipped."""
    found: list[Path] = []
    visited = set()
    file_count = 0
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(Path(parent).resolve())
        folders[:] = [
            name for name in folders if _is_shown(name) and Path(parent, name).resolve() not in visited
        ]
        file_count += len(names)
        if file_count > MAX_FILES:
            raise InputError(f"{folder} holds over {MAX_FILES:,} files, the limit; give a narrower folder")
        found += [
            Path(parent, name) for name in names if _is_shown(name) and Path(name).suffix.lower() in suffixes
        ]
    return sorted(found)


def folder_names(path: Path, root: Path) -> list[str]:
    """The lower-case names of the folders between `root` and a file under it."""
    return [name.casefold() for name in path.relative_to(root).parts[:-1]]


def in_mask_folder(path: Path, root: Path) -> bool:
    """Whether a file under `root` lies in a `masks` folder."""
    return any(name in MASK_FOLDERS for name in folder_names(path, root))


def split_named_by(names: Iterable[str]) -> str | None:
    """The split that the last name such as `val` or `train2017` gives."""
    words = [re.sub(r"\d+$", "", name.casefold()) for name in names]
    return next((SPLIT_WORDS[word] for word in reversed(words) if word in SPLIT_WORDS), None)


def split_in_file_name(path: Path) -> str | None:
    """The split in a label file's name or its folder's: `instances_train2017.json`, `valid/a.xml`."""
    return split_named_by([path.parent.name, *re.split(r"[\W_]", path.stem)])


def pairing_key(path: Path, root: Path) -> tuple[str, ...]:
    """What an image shares with its label or mask: `images/val/a.png` and `labels/val/a.txt` have one key."""
    kinds = IMAGE_FOLDERS + LABEL_FOLDERS + MASK_FOLDERS
    return (*(name for name in folder_names(path, root) if name not in kinds), _fold(path.stem))


def normalised(path: Path) -> Path:
    """The absolute path, with no `..`. Links are kept, since their names make the layout."""
    return Path(os.path.normpath(path.absolute()))


def set_root(folder: Path) -> Path:
    """The folder that holds a whole set, given the one that holds its labels."""
    absolute = normalised(folder)
    if absolute.name.casefold() in LABEL_FOLDERS:
        return absolute.parent
    # labels/train is part of a set; labels/study, with images of its own, is a whole one.
    if absolute.parent.name.casefold() in LABEL_FOLDERS and not files_under(absolute, IMAGE_SUFFIXES):
        return absolute.parent.parent
    return absolute


class ImageFinder:
    """Looks for an image where its label says, and then by name under `root`."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in files_under(self.root, IMAGE_SUFFIXES):
            index[_fold(path.name)].append(path)
            index[_fold(path.stem)].append(path)
        return index

    def find(
        self, name: str, label_file: Path, base: Path, *, mask: bool = False, is_moved: bool = False
    ) -> Path:
        """The file called `name`, which is relative to `base` or comes from another machine.

        With `is_moved`, the user has said that `root` stands for the folders that the name starts with.
        """
        written = PurePosixPath(name.replace("\\", "/"))
        if not written.name:
            raise InputError(f"the {'mask' if mask else 'image'} is not named")
        if os.path.isfile(base / written):  # noqa: PTH113 (Path.is_file raises on overlong names)
            return base / written
        from_elsewhere = _FROM_ELSEWHERE.match(str(written))
        if from_elsewhere and _fold(written.name) not in self._by_name:
            # Label Studio writes an address, and puts a random prefix on a file that was uploaded.
            written = PurePosixPath(unquote(str(written).replace("?d=", "/")))
            if "upload" in written.parts and _fold(written.name) not in self._by_name:
                written = written.parent / re.sub(r"^[0-9a-f]{8}-", "", written.name)
        wanted = [_fold(part) for part in written.parts[:-1]]
        candidates = self._by_name.get(_fold(written.name), [])
        folders = {path: folder_names(path, self.root) for path in candidates}
        shared = {path: _shared_ending(wanted, folders[path]) for path in candidates}
        # A relative path must match in full, or a missing a/1.png would be given b/1.png.
        depths = (
            shared[path]
            for path in candidates
            if from_elsewhere or (is_moved and shared[path] == len(folders[path]))
        )
        needed = max(depths, default=len(wanted))
        candidates = [path for path in candidates if shared[path] >= needed]
        if not needed:
            candidates = [path for path in candidates if in_mask_folder(path, self.root) == mask]
        if len(candidates) > 1 and (split := split_in_file_name(label_file)):
            in_split = [path for path in candidates if split_named_by(folder_names(path, self.root)) == split]
            candidates = in_split or candidates
        if len(candidates) == 1:
            return candidates[0]
        outcome = f"matches {len(candidates)} files" if candidates else "is not found"
        # Only what looks like a file's name is quoted; a slipped cell could be a patient's.
        subject = written if written.suffix[1:].isalpha() else "the image"
        raise InputError(
            f"{subject} {outcome} under {self.root}; mend the path, or give the folder as images="
        )


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _shared_ending(first: list[str], second: list[str]) -> int:
    pairs = list(zip(reversed(first), reversed(second), strict=False))
    return next((count for count, (one, other) in enumerate(pairs) if one != other), len(pairs))
