import sys
from pathlib import Path

import nibabel as nib
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from topovote import io

AFFINE = np.array([[0, -0.8, 0, 30], [0.7, 0, 0, -11], [0, 0, 2.5, 4], [0, 0, 0, 1]])


def save(path, array, affine=AFFINE):
    nib.Nifti1Image(array, affine, dtype=array.dtype).to_filename(path)
    return path


def moved(*voxels):
    return AFFINE @ nib.affines.from_matvec(np.eye(3), voxels)


def voxels_of(path):
    return np.asarray(nib.load(path).dataobj)


def slicer(path, array, segments, origin=(0, 0, 0)):
    header = {"space": "left-posterior-superior", "space origin": np.array(origin, float)}
    header["space directions"] = np.vstack([np.full((array.ndim - 3, 3), np.nan), np.eye(3)])
    for index, (name, layer, value) in enumerate(segments):
        fields = {"ID": f"Segment_{index}", "Name": name, "Layer": layer, "LabelValue": value}
        header |= {f"Segment{index}_{key}": str(text) for key, text in fields.items()}
    nrrd.write(path, array, header)
    return path


@pytest.mark.parametrize("version", [nib.Nifti1Image, nib.Nifti2Image])
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_nifti_header_comes_back(version, name, volume, majority):
    sheared = AFFINE.copy()
    sheared[0, 2] = 0.4
    image = version(volume[..., None].astype(np.int16), sheared)
    image.header["descrip"] = "a rater"
    image.header.extensions.append(nib.nifti1.Nifti1Extension(6, b"the label table"))
    image.to_filename(name)
    majority([name] * 3, f"out-{name}")
    given, fused = nib.load(name), nib.load(f"out-{name}")
    assert fused.header.binaryblock == given.header.binaryblock
    assert fused.header.extensions == given.header.extensions
    assert_array_equal(fused.dataobj, given.dataobj)


def test_rescaled_and_float_label_maps_are_labels(volume, majority):
    nib.Nifti1Image(volume.astype(float), AFFINE, dtype=np.uint8).to_filename("scaled.nii.gz")
    assert 2 not in voxels_of("scaled.nii.gz")
    ensemble = majority(["scaled.nii.gz", save("f.nii.gz", volume.astype(float))], "out.nii.gz")
    assert ensemble.kind == "labels"
    assert_array_equal(ensemble.masks, [volume, volume])
    assert_array_equal(voxels_of("out.nii.gz"), volume)


def test_a_probability_map_is_not_squeezed_into_the_members_dtype(volume):
    shares = (volume / 7).astype(np.float32)
    io.read_members([save("a.nii", volume)]).write("out.nii", shares)
    assert_array_equal(voxels_of("out.nii"), shares)


def test_flips_permutations_and_formats_align(volume, majority):
    first = nib.load(save("a.nii.gz", volume))
    first.as_reoriented([[2, -1], [0, 1], [1, -1]]).to_filename("turned.nii.gz")
    save("noisy.nii.gz", volume, AFFINE + np.pad(np.full((3, 4), 2e-6), ((0, 1), (0, 0))))
    for name in ("b.nrrd", "c.mha"):
        sitk.WriteImage(sitk.ReadImage("turned.nii.gz"), name, True)
    tifffile.imwrite("d.tif", volume.T)
    np.save("e.npy", volume.T)
    names = ["a.nii.gz", "turned.nii.gz", "noisy.nii.gz", "b.nrrd", "c.mha", "d.tif", "e.npy"]
    assert_array_equal(majority(names, "out.nii.gz").masks, [volume] * 7)
    assert_array_equal(nib.load("out.nii.gz").affine, first.affine)


@pytest.mark.parametrize("source", ["a.nii.gz", "a.nrrd", "a.mha"])
@pytest.mark.parametrize("target", ["out.nii.gz", "out.nrrd", "out.mha"])
@pytest.mark.parametrize("ndim", [2, 3])
def test_itk_finds_the_result_where_the_member_was(source, target, ndim, volume, majority):
    given = sitk.ReadImage(save("start.nii", volume))
    given = given if ndim == 3 else given[:, :, 0]
    sitk.WriteImage(given, source)
    majority([source], target)
    fused = sitk.ReadImage(target)
    assert_array_equal(sitk.GetArrayFromImage(fused), sitk.GetArrayFromImage(given))
    for fact in ("GetOrigin", "GetSpacing", "GetDirection"):
        assert_allclose(getattr(fused, fact)(), getattr(given, fact)(), atol=1e-5)


def test_the_axis_order_of_a_cube_is_told_from_its_content(volume):
    cube = np.pad(volume[:30, :30], ((0, 0), (0, 0), (0, 23)))
    np.save("same.npy", cube)
    np.save("reversed.npy", cube.T)
    members = io.read_members([save("a.nii", cube), "same.npy", "reversed.npy"]).masks
    assert_array_equal(members, [cube] * 3)


@pytest.mark.parametrize(
    ("affine", "why"),
    [
        (moved(0.5, 0, 0), "shifted by 0.5"),
        (AFFINE @ np.diag([1.02, 1, 1, 1]), "spacing"),
        (AFFINE @ nib.affines.from_matvec(nib.eulerangles.euler2mat(z=0.05)), "orientation"),
        (moved(3, 0, 0), "pad=True"),
    ],
)
def test_another_grid_is_refused_with_both_names(affine, why, volume):
    with pytest.raises(io.FileError, match=why) as caught:
        io.read_members([save("a.nii", volume), save("b.nii", volume, affine)])
    assert "a.nii" in str(caught.value)
    assert "b.nii" in str(caught.value)


def test_padding_keeps_the_first_extent_unless_that_would_cut_the_result(volume, majority):
    names = [save("a.nii", volume[1:, :, :6], moved(1, 0, 0)), save("b.nii", volume)]
    majority(names, "out.nii", pad=True)
    assert_array_equal(voxels_of("out.nii"), volume[1:, :, :6])
    majority([save("c.nii", volume[10:], moved(10, 0, 0)), "b.nii", "b.nii"], "out.nii", pad=True)
    assert_array_equal(voxels_of("out.nii"), volume)
    assert_allclose(nib.load("out.nii").affine, AFFINE, atol=1e-5)


def test_padding_is_within_the_size_limit(volume):
    with pytest.raises(io.FileError, match="too large"):
        io.read_members(
            [save("a.nii", volume), save("b.nii", volume, moved(*[9000] * 3))], pad=True
        )


def test_a_series_is_refused_by_name(volume):
    with pytest.raises(io.FileError, match=r"a\.nii: is 4D"):
        io.read_members([save("a.nii", np.stack([volume] * 2, axis=-1))])


def test_segments_match_by_name_and_cropped_files_are_padded(volume, majority):
    slicer("a.seg.nrrd", volume[:24], [("liver", 0, 1), ("spleen", 0, 4)])
    other = np.array([0, 2, 1, 0, 3], np.uint8)[volume[2:]]
    slicer("b.seg.nrrd", other, [("gut", 0, 1), ("Liver", 0, 2), ("spleen", 0, 3)], (2, 0, 0))
    majority(["a.seg.nrrd", "b.seg.nrrd", "b.seg.nrrd"], "out.seg.nrrd")
    fused, header = nrrd.read("out.seg.nrrd")
    values = {header[f"Segment{k}_Name"]: header[f"Segment{k}_LabelValue"] for k in range(3)}
    assert values == {"liver": "1", "spleen": "4", "gut": "5"}
    assert len({header[f"Segment{k}_ID"] for k in range(3)}) == 3
    assert_array_equal(fused, np.where(volume == 2, 5, volume))


def test_overlapping_segments_stay_whole(volume, majority):
    organ, lesion = volume == 1, np.roll(volume == 1, 5, axis=0)
    slicer("flat.seg.nrrd", organ * np.uint8(1), [("organ", 0, 1), ("lesion", 0, 2)])
    slicer("b.seg.nrrd", np.uint8([lesion, organ]), [("lesion", 0, 1), ("organ", 1, 1)])
    majority(["flat.seg.nrrd", "b.seg.nrrd", "b.seg.nrrd"], "out.seg.nrrd")
    fused, header = nrrd.read("out.seg.nrrd")
    for index, expected in enumerate([organ, lesion]):
        layer, value = (int(header[f"Segment{index}_{key}"]) for key in ("Layer", "LabelValue"))
        assert_array_equal(fused[layer] == value, expected)
    assert sitk.ReadImage("out.seg.nrrd").GetSize() == volume.shape
    with pytest.raises(io.FileError, match="overlapping"):
        majority(["b.seg.nrrd"], "out.nii")


def test_segments_without_a_common_name_need_a_kind(volume, majority):
    mask = (volume > 0) * np.uint8(1)
    slicer("a.seg.nrrd", mask * 3, [("tumour", 0, 3)])
    slicer("b.seg.nrrd", mask, [("Segment_1", 0, 1)])
    with pytest.raises(io.FileError, match="no segment name"):
        io.read_members(["a.seg.nrrd", "b.seg.nrrd"])
    majority(["a.seg.nrrd", "b.seg.nrrd"], "out.seg.nrrd", kind="binary")
    assert_array_equal(nrrd.read("out.seg.nrrd")[0], mask * 3)


def test_segment_names_keep_every_character(volume, majority):
    path, name = Path(slicer("a.seg.nrrd", volume, [("NAME", 0, 1)])), "Läsion 肝 50%41".encode()
    path.write_bytes(path.read_bytes().replace(b"NAME", name))
    majority([path], "out.seg.nrrd")
    assert b"Segment0_Name:=" + name + b"\n" in Path("out.seg.nrrd").read_bytes()


def test_mha_names_its_extra(volume, monkeypatch):
    io.write("a.mha", volume)
    monkeypatch.setitem(sys.modules, "SimpleITK", None)
    with pytest.raises(io.FileError, match=r"a\.mha.*topovote\[mha\]"):
        io.read("a.mha")


def test_npz_arrays_are_chosen_by_key(volume, majority):
    np.savez("a.npz", image=volume * 9, seg=volume)
    with pytest.raises(io.FileError, match="key"):
        io.read("a.npz")
    majority(["a.npz"], "out.npz", key="seg")
    assert_array_equal(np.load("out.npz")["seg"], volume)
