"""NIfTI-1 and NIfTI-2 volumes, plain or gzipped."""

import gzip
from dataclasses import replace

import nibabel
import numpy as np
from nibabel.orientations import OrientationError
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from tfsono.data.readers.faults import BAD_DATA, reading
from tfsono.data.readers.formats import GZIP_MAGIC, leading_bytes
from tfsono.data.readers.volume import Volume, check_volume_size, placed_volume, unplaced_volume
from tfsono.errors import InputError

MILLIMETRES = {1: 1000.0, 2: 1.0, 3: 0.001}  # by unit code: metres, millimetres, microns
THICK_SLICE_RATIO = 1.2
_REJECTIONS = (*BAD_DATA, HeaderDataError, WrapStructError, OrientationError)


def read_nifti(file: str, version: int) -> Volume:
    opener = gzip.open if leading_bytes(file).startswith(GZIP_MAGIC) else open
    image_class = nibabel.Nifti1Image if version == 1 else nibabel.Nifti2Image
    with reading(file, "NIfTI file", ("nibabel", "gzip"), _REJECTIONS), opener(file, "rb") as stream:
        image = image_class.from_stream(stream)
        header = image.header
        shape = (*image.shape, 1, 1)[:3]
        if any(length != 1 for length in image.shape[3:]) or image.get_data_dtype().kind not in "iuf":
            raise InputError(f"{file}: not one 3D volume of real numbers; save each volume on its own")
        check_volume_size(file, *shape[::-1])
        grid = np.nan_to_num(image.get_fdata(dtype=np.float32), posinf=0, neginf=0).reshape(shape)
        stream.read(1)  # gzip checks its CRC only at the end
        unit_mm = MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1.0)
        if not header["qform_code"] and not header["sform_code"]:
            column_mm, row_mm, slice_mm = (header["pixdim"][1:4] * unit_mm).tolist()
            volume = unplaced_volume(grid, [file] * shape[2])
            return replace(volume, pixel_spacing_mm=(row_mm, column_mm), slice_spacing_mm=slice_mm)
        affine = np.diag([unit_mm, unit_mm, unit_mm, 1]) @ image.affine
        if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine) < 4:
            raise InputError(f"{file}: damaged NIfTI file; its affine describes no grid")
        stack_axis = _stack_axis(shape, affine)
        return placed_volume(grid, affine, stack_axis, [file] * shape[stack_axis])


def _stack_axis(shape: tuple[int, ...], affine: np.ndarray) -> int:
    """NIfTI seldom says how it was sliced: take the axis of thick voxels, else slice axially."""
    if 1 in shape:
        return shape.index(1)
    sizes_mm = nibabel.affines.voxel_sizes(affine)
    if sizes_mm.max() > THICK_SLICE_RATIO * np.median(sizes_mm):
        return int(sizes_mm.argmax())
    return int(nibabel.io_orientation(affine)[:, 0].argmax())
