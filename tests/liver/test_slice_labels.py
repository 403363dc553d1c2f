import nibabel
import numpy as np
import pytest
from PIL import Image

from tfsono.data.labels.slices import read_slices
from tfsono.errors import InputError

VOXELS = np.arange(6 * 8 * 3, dtype=np.float32).reshape(3, 6, 8)


@pytest.fixture
def read(tmp_path):
    affine = np.diag([-1.5, -2.0, 8.0, 1.0])
    nibabel.save(nibabel.Nifti1Image(VOXELS.T, affine), tmp_path / "t2.nii.gz")
    # The same grid, stored from the head down.
    mask = (VOXELS[::-1] > 100).astype(np.uint8)
    downward = affine @ nibabel.affines.from_matvec(np.diag([1, 1, -1]), [0, 0, 2])
    nibabel.save(nibabel.Nifti1Image(mask.T, downward), tmp_path / "liver.nii.gz")
    nibabel.save(nibabel.Nifti1Image(VOXELS, np.diag([8.0, 1, 1, 1])), tmp_path / "sagittal.nii.gz")
    Image.fromarray(VOXELS[0].astype(np.uint8)).save(tmp_path / "one.png")

    def read_text(text):
        (tmp_path / "labels.csv").write_text(text)
        return read_slices(tmp_path / "labels.csv")

    return read_text


def test_a_row_stands_for_every_slice(read):
    slices = read("image,mask,patient\nt2.nii.gz,liver.nii.gz,7\n")
    np.testing.assert_array_equal([one.pixels for one in slices], VOXELS)
    np.testing.assert_array_equal([one.mask for one in slices], VOXELS > 100)
    assert {(one.spacing_mm, one.label, one.patient) for one in slices} == {((2.0, 1.5), None, "7")}


def test_grades_of_single_slices_and_pictures(read):
    slices = read("image,slice,label\nt2.nii.gz,2,ND\nt2.nii.gz,0,Diagnostic\none.png,,non diagnostic\n")
    assert [(one.index, one.label) for one in slices] == [
        (2, "non-diagnostic"),
        (0, "diagnostic"),
        (0, "non-diagnostic"),
    ]
    np.testing.assert_array_equal(slices[0].pixels, VOXELS[2])
    assert slices[2].spacing_mm is None and slices[2].mask is None


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("t2.nii.gz,3,D,", "from 0 to 2"),
        ("t2.nii.gz,1,blurry,", "must be diagnostic or"),
        ("t2.nii.gz,1,,", "neither"),
        ("t2.nii.gz,0,ND,", "already labelled"),
        ("t2.nii.gz,1,D,one.png", "the mask has shape"),
        ("sagittal.nii.gz,1,D,", "sagittal"),
        ("absent.nii.gz,1,D,", "absent.nii.gz"),
    ],
)
def test_a_bad_row_is_named(read, row, cause):
    with pytest.raises(InputError, match=f"line 3.*{cause}"):
        read(f"image,slice,label,mask\nt2.nii.gz,0,D,\n{row}\n")
