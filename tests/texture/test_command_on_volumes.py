from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from texture.mosaics import volume

import topovote as tv
from topovote._cli import main
from topovote._cli.seed_table import read_seed_table
from topovote.metrics import weighted_dice

VOLUME, TRUTH = volume((10, 30, 44), [(0, 0, 0), (1.5, 1.5, 1.5)])  # z, y, x
AFFINE = np.array([[0, -0.5, 0, 9], [0.5, 0, 0, -4], [0, 0, 2, 7], [0, 0, 0, 1]])


@pytest.fixture
def segment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nibabel.save(nibabel.Nifti1Image(VOLUME.T, AFFINE), "in.nii.gz")
    space = {"space directions": AFFINE[:3, :3].T, "space origin": AFFINE[:3, 3]}
    nrrd.write("in.nrrd", VOLUME.T, {"space": "right-anterior-superior", **space})
    metadata = {"axes": "ZYX", "spacing": 2, "unit": "mm"}
    tifffile.imwrite("in.tif", VOLUME, imagej=True, resolution=(2, 2), metadata=metadata)

    def run(command, code=0):
        result = CliRunner().invoke(main, f"segment {command}".split(), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return run


@pytest.mark.parametrize("suffix", ["nii.gz", "nrrd", "tif"])
def test_a_volume_keeps_its_geometry_and_lends_its_spacing(segment, suffix):
    segment(f"in.{suffix} -k 2 -o out.{suffix} --save-seeds seeds.csv --overlay look.tif")
    image, saved = tv.io.read(f"in.{suffix}"), tv.io.read(f"out.{suffix}")
    expected = tv.texture.fuzzy_segment(image.array, n_classes=2, spacing=image.spacing)
    assert sorted(saved.spacing) == [0.5, 0.5, 2]
    np.testing.assert_allclose(saved.placement(), image.placement())
    np.testing.assert_array_equal(saved.array, expected.labels)
    assert tv.io.read("look.tif").array.shape == (*VOLUME.shape, 3)
    seeds = read_seed_table(Path("seeds.csv"), image.array.shape, image.axes)
    assert set(seeds.ravel()) == {0, 1, 2}
    np.testing.assert_array_equal(saved.array[seeds > 0], seeds[seeds > 0])


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("in.tif", "slice,row,column,label\n5,15,8,1\n4,12,38,2"),
        ("in.tif", "x,y,z,label\n8,15,5,1\n38,12,4,2"),
        ("in.nii.gz", "slice,row,column,label\n5,8,15,1\n4,38,12,2"),
        ("in.nrrd", "x,y,z,label\n8,15,5,1\n38,12,4,2"),
        ("in.nrrd", "index,axis-0,axis-1,axis-2,label\n0,8,15,5,1\n1,38,12,4,2"),
    ],
)
def test_the_slice_of_a_seed_counts_along_z(segment, name, table):
    Path("seeds.csv").write_text(table)
    segment(f"{name} --markers seeds.csv -o out.tif --save-seeds marks.tif")
    assert np.argwhere(tv.io.read("marks.tif").array).tolist() == [[4, 12, 38], [5, 15, 8]]
    assert np.mean(tv.io.read("out.tif").array == TRUTH) > 0.9


def test_a_mask_is_turned_to_fit(segment):
    mask = np.zeros(VOLUME.T.shape, np.uint8)
    mask[3:, :20, :7] = 5
    turned = nibabel.Nifti1Image(mask, AFFINE).as_reoriented([[1, -1], [0, 1], [2, -1]])
    nibabel.save(turned, "organ.nii")
    segment("in.nrrd -k 2 --mask organ.nii -o out.nrrd --overlay look.tif")
    expected = tv.texture.segment(VOLUME.T, n_classes=2, mask=mask, spacing=(0.5, 0.5, 2))
    np.testing.assert_array_equal(tv.io.read("out.nrrd").array, expected)
    assert "is an input" in segment("in.nrrd -k 2 --mask organ.nii -o organ.nii --overwrite", 1)


@pytest.mark.parametrize("channels", [(), (2,)])
def test_a_nifti_of_few_slices_is_a_volume(segment, channels):
    voxels = np.stack([VOLUME.T[..., :3], VOLUME.T[..., 3:6]], -1)
    nibabel.save(nibabel.Nifti1Image(voxels if channels else voxels[..., 0], AFFINE), "thin.nii")
    segment("thin.nii -k 2 -o out.nii")
    saved = nibabel.load("out.nii")
    np.testing.assert_allclose(saved.affine, AFFINE)
    assert weighted_dice(np.asarray(saved.dataobj), TRUTH.T[..., :3]) > 0.85


def test_a_time_series_is_not_taken_for_slices_unasked(segment):
    tifffile.imwrite("film.tif", VOLUME, imagej=True, metadata={"axes": "TYX"})
    assert "--ignore-geometry" in segment("film.tif -k 2 -o out.tif", 1)
    segment("film.tif -k 2 -o out.tif --ignore-geometry --spacing 4,1,1")
    expected = tv.texture.segment(VOLUME, n_classes=2, spacing=(4, 1, 1))
    np.testing.assert_array_equal(tv.io.read("out.tif").array, expected)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("5,15,8,1", "need a header"),
        ("row,column,label\n15,8,1", "need a header"),
        ("slice,row,column,label\n10,15,8,1", "line 2: slice 10 is outside"),
    ],
)
def test_bad_tables(segment, table, message):
    Path("seeds.csv").write_text(table)
    assert message in segment("in.tif --markers seeds.csv -o out.tif", 1)


def test_classes_can_be_counted(segment):
    np.save("in.npy", volume((32, 40, 48))[0])
    assert "into 2 objects" in segment("in.npy --classes auto -o out.npy")
    assert "nor 'auto'" in segment("in.npy --classes some -o other.npy", 2)
