"""Pictures that are already in memory."""

from collections.abc import Iterator

import numpy as np

from tfsono.data.readers.pixels import GreyScale, check_frame_size
from tfsono.data.readers.scan import Frame, Scan
from tfsono.errors import InputError


def open_array(array: np.ndarray, name: str) -> Scan:
    """(height, width[, 1 to 4 channels]) is a still; with a leading axis of frames, a clip."""
    is_still = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)
    stack = array[np.newaxis] if is_still else array
    if stack.ndim not in (3, 4) or stack.shape[3:] > (4,) or not stack.size or stack.dtype.kind not in "buif":
        raise InputError(
            f"{name}: expected numbers shaped ([frames,] height, width[, channels]), "
            f"not {array.dtype} shaped {array.shape}"
        )
    check_frame_size(name, *stack.shape[1:3])
    to_grey = GreyScale(lambda: stack)

    def frames() -> Iterator[Frame]:
        for index, pixels in enumerate(stack):
            if not 0 <= pixels.min() <= pixels.max() < np.inf:
                raise InputError(
                    f"{name}: has negative or non-finite values; give pixels as they were stored"
                )
            yield Frame(to_grey(pixels.copy()), name, index)

    return Scan(name, "still" if is_still else "clip", frames)
