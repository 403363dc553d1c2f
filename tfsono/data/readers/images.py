"""PNG, JPEG, BMP and TIFF."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from PIL import ExifTags, Image

from tfsono.data.readers.faults import BAD_DATA, reading
from tfsono.data.readers.pixels import check_frame_size, grey_of, too_many_pixels
from tfsono.data.readers.scan import Frame, Scan

FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
QUARTER_TURNS = (5, 6, 7, 8)  # the EXIF orientations that swap height and width


def open_image(file: str) -> Scan:
    """A still, or a clip if the file is a TIFF of several pages or an animated PNG."""
    with _opened(file) as image:
        return Scan(file, "clip" if _page_count(image) > 1 else "still", partial(_frames, file))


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
        check_frame_size(file, image.height, image.width)
        yield image


def _page_count(image: Image.Image) -> int:
    # The further pictures in a camera's JPEG are previews and depth maps.
    return getattr(image, "n_frames", 1) if image.format in ("TIFF", "PNG") else 1


def _frames(file: str) -> Iterator[Frame]:
    with _opened(file) as image:
        for index in range(_page_count(image)):
            image.seek(index)
            check_frame_size(file, image.height, image.width)
            yield Frame(grey_of(image), file, index)
