"""A stack of slices, turned to the way radiologists view it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tfsono.data.readers.pixels import check_frame_size, to_8_bits
from tfsono.errors import InputError

MAX_VOXELS = 512 * 512 * 1024
# By the patient's axis (x, y, z) that the stack runs along: where slices, rows and columns advance to.
VIEWS = (("sagittal", "RIP"), ("coronal", "PIL"), ("axial", "SPL"))


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels in their own intensities, as float32 (slices, rows, columns).

    Axial slices run from feet to head, with the patient's front at the top and their right on the left.
    Whatever the file does not state is None, and then the voxels stay in the order of the file.
    """

    voxels: np.ndarray = field(repr=False)
    files: tuple[str, ...] = field(repr=False)  # one for each slice
    pixel_spacing_mm: tuple[float, float] | None = None  # between rows, between columns
    slice_spacing_mm: float | None = None
    orientation: str | None = None  # "axial", "coronal" or "sagittal", whichever is nearest
    modality: str | None = None
    affine: np.ndarray | None = field(default=None, repr=False)  # the input's grid to RAS+ millimetres
    input_axes: tuple[int, ...] = (2, 1, 0)  # the input's axis behind each axis of `voxels`
    flipped_axes: tuple[int, ...] = ()  # the axes of `voxels` that run against the input's
    problems: tuple[str, ...] = ()  # gaps, duplicates, damaged slices

    def to_input_grid(self, mask: np.ndarray) -> np.ndarray:
        """Turn an array shaped like `voxels` to the grid that `affine` describes.

        That is a NIfTI file's own array, or (column, row, slice along the normal) for DICOM.
        """
        if mask.shape != self.voxels.shape:
            raise ValueError(f"the mask has shape {mask.shape}, and the volume {self.voxels.shape}")
        return np.flip(mask, self.flipped_axes).transpose(np.argsort(self.input_axes))

    def lies_on(self, other: "Volume") -> bool:
        """Whether two volumes of one shape have their voxels at the same places, to within half of one."""
        if self.affine is None or other.affine is None:
            return self.affine is other.affine
        tolerance_mm = min(other.pixel_spacing_mm or (1,)) / 2
        return np.allclose(self._corners_mm(self.affine), other._corners_mm(other.affine), 0, tolerance_mm)

    def _corners_mm(self, affine: np.ndarray) -> np.ndarray:
        is_far = np.array(list(np.ndindex(2, 2, 2))) ^ np.isin(range(3), self.flipped_axes)
        indices = (is_far * np.subtract(self.voxels.shape, 1))[:, np.argsort(self.input_axes)]
        return indices @ affine[:3, :3].T + affine[:3, 3]

    def grey_slices(self) -> Iterator[np.ndarray]:
        """The slices as uint8, windowed by the whole volume."""
        black, white = np.percentile(self.voxels, (0.1, 99.9))
        return (to_8_bits(voxels - black, float(white - black) or 1) for voxels in self.voxels)

    def raise_problems(self) -> None:
        if self.problems:
            raise InputError(f"{self.files[0]}: in this series, {'; '.join(self.problems)}")


def check_volume_size(file: str, slices: int, height: int, width: int) -> None:
    check_frame_size(file, height, width)
    if not 0 < slices * height * width <= MAX_VOXELS:
        raise InputError(f"{file}: a volume must have between 1 and {MAX_VOXELS:,} voxels")


def unplaced_volume(grid: np.ndarray, files: Sequence[str]) -> Volume:
    """A (column, row, slice) array whose place in the patient is unknown."""
    return Volume(np.ascontiguousarray(grid.T), tuple(files))


def placed_volume(grid: np.ndarray, affine: np.ndarray, stack_axis: int, files: Sequence[str]) -> Volume:
    """Turn `grid`, whose slices lie along `stack_axis`, to the standard view. No voxel is resampled."""
    from nibabel import affines, orientations

    given = orientations.io_orientation(affine)
    orientation, view = VIEWS[int(given[stack_axis, 0])]
    turn = orientations.ornt_transform(given, orientations.axcodes2ornt(tuple(view)))
    input_axes = tuple(int(axis) for axis in np.argsort(turn[:, 0]))
    flipped_axes = tuple(int(axis) for axis, direction in turn if direction < 0)
    slice_mm, row_mm, column_mm = affines.voxel_sizes(affine)[list(input_axes)].tolist()
    return Volume(
        np.ascontiguousarray(np.flip(grid.transpose(input_axes), flipped_axes)),
        files=tuple(files[::-1] if 0 in flipped_axes else files),
        pixel_spacing_mm=(row_mm, column_mm),
        slice_spacing_mm=slice_mm,
        orientation=orientation,
        affine=affine,
        input_axes=input_axes,
        flipped_axes=flipped_axes,
    )
