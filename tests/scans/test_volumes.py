import itertools

import nibabel
import numpy as np
import pytest
from pydicom import uid
from scipy.spatial.transform import Rotation

from tests.scans.writers import dicom, item, save
from tfsono import InputError
from tfsono.data.readers import Failure, open_scan, open_scans, read_volume

GRID = np.arange(5 * 4 * 3, dtype=np.int16).reshape(5, 4, 3)  # x, y, z, toward right, front and head
AFFINE = np.diag([1.0, 1.5, 6.0, 1.0])
SAGITTAL = [0, 1, 0, 0, 0, -1]


def test_all_48_orientations_read_alike_and_return_to_their_grid(tmp_path):
    for axes, signs in itertools.product(
        itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)
    ):
        image = nibabel.Nifti1Image(GRID, AFFINE).as_reoriented(np.column_stack([axes, signs]))
        nibabel.save(image, tmp_path / "a.nii")
        volume = read_volume(tmp_path / "a.nii")
        assert np.array_equal(volume.voxels, GRID[::-1, ::-1].T)
        assert (volume.orientation, volume.pixel_spacing_mm, volume.slice_spacing_mm) == (
            "axial",
            (1.5, 1),
            6,
        )
        assert np.array_equal(volume.to_input_grid(volume.voxels), image.get_fdata())
        assert np.array_equal(volume.affine, image.affine)


def test_oblique_gzipped_nifti_2_without_its_extension(tmp_path):
    affine = (
        nibabel.affines.from_matvec(Rotation.from_euler("xyz", [44, 46, 45], degrees=True).as_matrix())
        @ AFFINE
    )
    nibabel.save(nibabel.Nifti2Image(GRID, affine), tmp_path / "a.nii.gz")
    volume = read_volume((tmp_path / "a.nii.gz").rename(tmp_path / "b"))
    assert len(volume.voxels) == 3
    assert np.array_equal(volume.to_input_grid(volume.voxels), GRID)


def test_thick_slices_give_the_orientation(tmp_path):
    nibabel.save(nibabel.Nifti1Image(GRID, np.diag([1, 6, 1, 1])), tmp_path / "a.nii")
    assert read_volume(tmp_path / "a.nii").orientation == "coronal"


def test_bad_nifti(tmp_path):
    path = tmp_path / "a.nii"
    nibabel.save(nibabel.Nifti1Image(np.stack([GRID] * 2, -1), AFFINE), path)
    with pytest.raises(InputError, match="not one 3D volume"):
        read_volume(path)
    header = nibabel.Nifti1Header()
    for shape, cause in [((2000, 2000, 2000), "between 1 and 268,435,456 voxels"), ((9, 9, 9), "truncated")]:
        header.set_data_shape(shape)
        path.write_bytes(header.binaryblock + bytes(40))
        with pytest.raises(InputError, match=cause):
            read_volume(path)


def write_series(folder, positions_mm, series="1.2.3", **attributes):
    """Sagittal slices, each filled with its x; names and numbers say nothing of their order."""
    for number, x in enumerate(positions_mm):
        geometry = {
            "ImagePositionPatient": [x, 0, 0],
            "ImageOrientationPatient": SAGITTAL,
            "PixelSpacing": [2, 1],
        }
        header = {
            "Modality": "MR",
            "SeriesInstanceUID": series,
            "InstanceNumber": number,
            **geometry,
            **attributes,
        }
        save(dicom(np.full((4, 6), x, np.int16), **header), folder / f"{series}_{number}")


def test_shuffled_sagittal_series_sorts_along_its_normal(tmp_path):
    write_series(tmp_path, [5, -5, 10, 0], RescaleSlope=2, RescaleIntercept=1)
    volume = read_volume(tmp_path)
    assert volume.voxels[:, 0, 0].tolist() == [21, 11, 1, -9]
    assert [file[-1] for file in volume.files] == list("2031")
    assert (volume.orientation, volume.modality, volume.pixel_spacing_mm) == ("sagittal", "MR", (2, 1))
    assert nibabel.affines.apply_affine(volume.affine, [1, 1, 3]).tolist() == [5, -1, -2]


def test_series_and_echoes_are_kept_apart(tmp_path):
    write_series(tmp_path, [0, 5])
    write_series(tmp_path / "a", [0, 5, 10], "1.2.4", EchoNumbers=1)
    write_series(tmp_path / "b", [0, 5, 10], "1.2.4", EchoNumbers=2)
    assert [len(list(scan.frames())) for scan in open_scans(tmp_path)] == [2, 3, 3]


@pytest.mark.parametrize(
    ("positions_mm", "attributes", "problem"),
    [
        ([0, 5, 15], {}, "gaps"),
        ([0, 5, 5], {}, "repeat another's position"),
        ([0, 5, 10], {"ImagePositionPatient": None}, "positions are missing"),
    ],
)
def test_problems_are_reported_after_the_slices(tmp_path, positions_mm, attributes, problem):
    write_series(tmp_path, positions_mm, **attributes)
    scan = open_scan(tmp_path)
    assert scan.volume.affine is None
    frames = scan.frames()
    assert [next(frames).index for _ in range(3)] == [0, 1, 2]
    with pytest.raises(InputError, match=problem):
        next(frames)
    with pytest.raises(InputError, match=problem):
        read_volume(tmp_path)


def test_a_damaged_slice_costs_only_itself(tmp_path):
    write_series(tmp_path, [0, 5, 10])
    (tmp_path / "1.2.3_0").write_bytes((tmp_path / "1.2.3_0").read_bytes()[:-9])
    failure, scan = open_scans(tmp_path)
    assert isinstance(failure, Failure)
    assert scan.volume.voxels[:, 0, 0].tolist() == [10, 5]


def test_enhanced_mr_takes_geometry_from_its_functional_groups(tmp_path):
    xs = [5, 10, 0]
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=SAGITTAL)],
        PixelMeasuresSequence=[item(PixelSpacing=[2, 1])],
    )
    dataset = dicom(np.int16(xs)[:, None, None] * np.ones((4, 6), np.int16), frames=3, Modality="MR")
    dataset.SOPClassUID, dataset.SharedFunctionalGroupsSequence = uid.EnhancedMRImageStorage, [shared]
    dataset.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=[item(ImagePositionPatient=[x, 0, 0])]) for x in xs
    ]
    volume = read_volume(save(dataset, tmp_path / "a"))
    assert (volume.voxels[:, 0, 0].tolist(), volume.slice_spacing_mm) == ([10, 5, 0], 5)


def test_a_real_series_equals_its_nifti(real_data):
    series, nifti = (read_volume(real_data / "chaos_t2" / name) for name in ("31_dicom", "31_t2.nii.gz"))
    assert np.array_equal(series.voxels, nifti.voxels)
    np.testing.assert_allclose(series.affine, nifti.affine, atol=1e-3)


def test_cosines_and_spacings_that_differ_by_rounding_are_one_stack(tmp_path):
    for index, sine in enumerate([0.035001, 0.034999] * 2):
        plane = {
            "ImageOrientationPatient": [0.999387, sine, 0, -sine, 0.999387, 0],
            "PixelSpacing": [1 + sine] * 2,
        }
        write_series(tmp_path / str(index), [0], ImagePositionPatient=[0, 0, 5 * index], **plane)
    volume = read_volume(tmp_path)
    assert (len(volume.voxels), volume.slice_spacing_mm) == (4, pytest.approx(5))


@pytest.mark.parametrize(
    ("keyword", "values"),
    [
        ("ImageType", [["DERIVED", "PRIMARY", "W"], ["DERIVED", "PRIMARY", "F"]]),
        ("EchoTime", [2.3, 4.6]),
        ("DiffusionBValue", [0, 800]),
        ("AcquisitionNumber", [1, 2]),
        ("InstanceNumber", [1, 2]),
    ],
)
def test_stacks_at_the_same_positions_are_kept_apart(tmp_path, keyword, values):
    for stack, x in itertools.product(range(2), (0, 5, 10)):
        folder = tmp_path / f"{x}_{(stack + x) % 2}"
        write_series(
            folder, [x], **{"TriggerTime": x, "RescaleIntercept": 100 * stack, keyword: values[stack]}
        )
    assert [scan.volume.voxels[:, 0, 0].tolist() for scan in open_scans(tmp_path)] == [
        [10, 5, 0],
        [110, 105, 100],
    ]


def test_a_stack_taken_in_two_breath_holds_stays_whole(tmp_path):
    write_series(tmp_path / "a", [0, 10, 20], AcquisitionNumber=1)
    write_series(tmp_path / "b", [5, 15], AcquisitionNumber=2)
    assert read_volume(tmp_path).voxels[:, 0, 0].tolist() == [20, 15, 10, 5, 0]


def test_float_slices_keep_their_values(tmp_path):
    voxels = np.float32([[0.25, -3], [np.nan, 1e6]])
    volume = read_volume(save(dicom(voxels, Modality="MR"), tmp_path / "a"))
    assert volume.voxels.tolist() == [[[0.25, -3], [0, 1e6]]]
