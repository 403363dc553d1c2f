"""PNG, JPEG, BMP and TIFF."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import (
    BITSPERSAMPLE,
    PLANAR_CONFIGURATION,
    SAMPLEFORMAT,
    ImageFileDirectory_v2,
    TiffImageFile,
)

from tfsono.data.readers.faults import BAD_DATA, reading
from tfsono.data.readers.pixels import GreyScale, check_frame_size, levels_of, to_grey, too_many_pixels
from tfsono.data.readers.scan import Frame, Scan
from tfsono.errors import InputError

FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
QUARTER_TURNS = (5, 6, 7, 8)  # the EXIF orientations that swap height and width


def open_image(file: str) -> Scan:
    """A still, or a clip if the file is a TIFF of several pages or an animated PNG."""
    with _opened(file) as image:
        is_clip = _page_count(file, image) > 1
    return Scan(file, "clip" if is_clip else "still", partial(_frames, file, is_clip))


def upright_size(file: str) -> tuple[int, int]:
    with _opened(file) as image:
        # Pillow turns a TIFF's size itself. PNG's own `getexif` would decode the pixels.
        orientation = (
            None if image.format == "TIFF" else Image.Image.getexif(image).get(ExifTags.Base.Orientation)
        )
        return (image.width, image.height) if orientation in QUARTER_TURNS else (image.height, image.width)


@contextmanager
def _opened(file: str) -> Iterator[Image.Image]:
    with reading(file, "image", ("PIL",), (*BAD_DATA, SyntaxError)), Path(file).open("rb") as stream:
        try:
            image = Image.open(stream, formats=FORMATS)
        except (Image.DecompressionBombError, Image.DecompressionBombWarning):
            raise too_many_pixels(file) from None
        except UnidentifiedImageError:
            _refuse_unsupported_samples(file, stream)
            raise
        check_frame_size(file, image.height, image.width)
        yield image


def _page_count(file: str, image: Image.Image) -> int:
    # The further pictures in a camera's JPEG are previews and depth maps.
    try:
        return image.n_frames if isinstance(image, TiffImageFile | PngImageFile) else 1
    except TypeError:  # how Pillow says that a later page has no size
        raise InputError(f"{file}: truncated or damaged TIFF; a page is incomplete") from None


def _frames(file: str, is_clip: bool) -> Iterator[Frame]:
    scale = GreyScale(partial(_pages, file)) if is_clip else to_grey
    for index, levels in enumerate(_pages(file)):
        yield Frame(scale(levels), file, index)


def _pages(file: str) -> Iterator[np.ndarray]:
    """Each page upright: as 8-bit grey, or in its stored values if they are deeper."""
    with _opened(file) as image:
        for index in range(_page_count(file, image)):
            image.seek(index)
            check_frame_size(file, image.height, image.width)
            yield _deep_colour(file, image) if _is_deep_colour(image) else _levels(image)


def _levels(image: Image.Image) -> np.ndarray:
    levels = levels_of(image)
    is_unsigned = isinstance(image, TiffImageFile) and image.tag_v2.get(SAMPLEFORMAT, (1,))[0] == 1
    return levels.view(np.uint32) if is_unsigned and levels.dtype == np.int32 else levels


def _is_deep_colour(image: Image.Image) -> bool:
    if image.mode not in ("RGB", "RGBA"):
        return False
    if isinstance(image, TiffImageFile):
        return max(image.tag_v2.get(BITSPERSAMPLE, (8,))) > 8
    return isinstance(image, PngImageFile) and image.n_frames == 1 and ";16" in str(image.tile)


def _deep_colour(file: str, image: Image.Image) -> np.ndarray:
    """Pillow keeps only the top 8 of 16 bits of colour, which leaves 12-bit data nearly black."""
    import imagecodecs

    with reading(file, "image", ("imagecodecs",), (*BAD_DATA, imagecodecs.PngError, imagecodecs.TiffError)):
        data: Any = np.memmap(file, mode="r")
        if isinstance(image, TiffImageFile):
            stored = imagecodecs.tiff_decode(data, index=image.tell())
            is_planar = image.tag_v2.get(PLANAR_CONFIGURATION) == 2
        else:
            stored, is_planar = imagecodecs.png_decode(data), False
    channels = [Image.fromarray(channel) for channel in (stored if is_planar else np.moveaxis(stored, 2, 0))]
    for channel in channels:
        channel.getexif()[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation, 1)
    return np.dstack([levels_of(channel) for channel in channels])


def _refuse_unsupported_samples(file: str, stream: BinaryIO) -> None:
    """Pillow does not recognise a sound TIFF of 64-bit, half-float or 32-bit colour samples."""
    stream.seek(0)
    start = stream.read(16)
    if start.startswith((b"II", b"MM")):
        tags = ImageFileDirectory_v2(start if b"+" in start[2:4] else start[:8])
        stream.seek(tags.next)
        tags.load(stream)
        if (bits := max(tags.get(BITSPERSAMPLE, (0,)))) > 8:
            raise InputError(
                f"{file}: cannot read this kind of {bits}-bit TIFF; save it as 8- or 16-bit grey"
            )


def mask_levels(file: str) -> np.ndarray:
    """A still's own values, which `read_image` would scale: a palette's indices, or its grey levels."""
    with _opened(file) as image:
        if _page_count(file, image) > 1:
            raise InputError(f"{file}: holds several frames, where one picture is needed")
        palette = np.reshape(image.getpalette() or [], (-1, 3))
        # Labelling tools give class 0 black, and the others colours.
        if image.mode == "P" and not palette[:1].any() and np.ptp(palette, axis=1).any():
            return np.array(ImageOps.exif_transpose(image))
        return _levels(image)
