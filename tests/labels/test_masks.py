import nibabel
import numpy as np
import pytest
from PIL import Image, ImageFilter

from tfsono.data.labels import read_mask, read_masks
from tfsono.data.labels.slices import read_slices
from tfsono.errors import InputError

ORGANS = np.zeros((80, 100), np.uint8)
ORGANS[5:35, 5:45], ORGANS[45:75, 50:90] = 1, 2
AFFINE = np.diag([-1.5, -1.5, 8, 1])


def saved(image, path):
    path.parent.mkdir(exist_ok=True)
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path)
    return path


@pytest.mark.parametrize(("name", "level"), [("m.png", 1), ("m.png", 200), ("m.jpg", 255)])
def test_one_structure_at_any_level(name, level, tmp_path):
    np.testing.assert_array_equal(
        read_mask(saved(np.uint8(level) * (ORGANS > 0), tmp_path / name)), ORGANS > 0
    )


@pytest.mark.parametrize("blur", [ImageFilter.BoxBlur(1), ImageFilter.GaussianBlur(3)])
def test_soft_edges_are_no_structures(blur, tmp_path):
    soft = Image.fromarray(np.uint8(255) * (ORGANS > 0)).filter(blur)
    np.testing.assert_array_equal(read_mask(saved(soft, tmp_path / "m.png")), np.array(soft) > 127)


def with_palette():
    image = Image.fromarray(ORGANS)
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    return image


@pytest.mark.parametrize(
    ("image", "values"),
    [
        (ORGANS, (1, 2)),
        (ORGANS * 126, (126, 252)),
        (ORGANS * np.uint16(900), (900, 1800)),
        (with_palette(), (1, 2)),
    ],
)
def test_several_structures_need_a_choice(image, values, put, tmp_path):
    put("images/a.png"), saved(image, tmp_path / "masks/a.png")
    with pytest.raises(
        InputError, match=f"a.png: .*values {values[0]}, {values[1]}. Choose with a mask_value"
    ):
        read_masks(tmp_path)
    table = put("l.csv", f"image,mask,mask_value\nimages/a.png,masks/a.png,{values[1]}")
    np.testing.assert_array_equal(read_masks(table)[0].read_mask(), ORGANS == 2)
    for choice, expected in [(values[0], ORGANS == 1), (values, ORGANS > 0), ("all", ORGANS > 0)]:
        np.testing.assert_array_equal(read_masks(tmp_path, mask_value=choice)[0].read_mask(), expected)
    with pytest.raises(InputError, match="no mask has the value 7"):
        read_masks(tmp_path, mask_value=7)


def test_masks_of_different_structures_are_not_merged_either(put, tmp_path):
    for value in (1, 2):
        put(f"images/{value}.png"), saved(ORGANS * (value == ORGANS), tmp_path / f"masks/{value}.png")
    with pytest.raises(InputError, match="the masks hold several structures"):
        read_masks(tmp_path)


@pytest.fixture
def volume_mask(put, tmp_path):
    def read(mask, affine=AFFINE, **options):
        for name, voxels, placing in [("t2.nii", ORGANS, AFFINE), ("m.nii", mask, affine)]:
            nibabel.save(nibabel.Nifti1Image(np.dstack([voxels.T] * 3), placing), tmp_path / name)
        return read_slices(put("l.csv", "image,mask\nt2.nii,m.nii"), **options)[0].mask

    return read


def test_a_volumes_organs_and_rounding_errors(volume_mask):
    np.testing.assert_array_equal(volume_mask(np.float32(ORGANS == 1) * 0.9999 + 1e-7), ORGANS == 1)
    np.testing.assert_array_equal(volume_mask(np.float32(ORGANS) + 1e-7, mask_value=2), ORGANS == 2)
    assert not volume_mask(np.full(ORGANS.shape, 1e-7)).any()
    with pytest.raises(InputError, match=r"values 1, 2\. Choose"):
        volume_mask(ORGANS)


@pytest.mark.parametrize(
    "affine", [np.eye(4), np.abs(AFFINE), None, nibabel.affines.from_matvec(AFFINE[:3, :3], [0, 0, 8])]
)
def test_a_mask_must_lie_on_its_scan(affine, volume_mask):
    with pytest.raises(InputError, match="the mask's and the scan's affines differ"):
        volume_mask(ORGANS // 2, affine)
