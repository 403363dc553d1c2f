"""A pixel size that the user states."""

from tfsono.errors import InputError

_MAX_PIXEL_MM = 10.0


def stated_spacing(pixel_size_mm: float | None) -> tuple[float, float] | None:
    """Millimetres between rows and between columns."""
    if pixel_size_mm is None:
        return None
    if not 0 < pixel_size_mm <= _MAX_PIXEL_MM:
        raise InputError(
            f"the pixel size is {pixel_size_mm}; give millimetres, above 0 and up to {_MAX_PIXEL_MM:g}"
        )
    return float(pixel_size_mm), float(pixel_size_mm)
