"""Positions, units, axes and gaps that the headers of volumes and pictures declare."""

import gzip
import json
from pathlib import Path

import nibabel as nib
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import topovote as tv
from topovote import io

SCAN = np.array([[-0.3, 0, 0, 30], [0, -0.3, 0, -11], [0, 0, 2.5, 4], [0, 0, 0, 1]])


def save(path, array, sform, qform=None):
    image = nib.Nifti1Image(array, sform)
    if qform is not None:
        image.set_qform(qform, "scanner")
    image.header.set_sform(sform, "aligned")
    nib.Nifti1Image(array, None, image.header).to_filename(path)
    return path


def mirrored(affine, array):
    return affine @ nib.affines.from_matvec(np.diag([-1, 1, 1]), [len(array) - 1, 0, 0])


def geotiff(path, array, east=500000, system=32633, size=10, valid=None, **options):
    rasterio = pytest.importorskip("rasterio")
    options |= {"crs": f"EPSG:{system}", "transform": rasterio.Affine(size, 0, east, 0, -size, 4e6)}
    with rasterio.open(
        path, "w", "GTiff", *array.shape[::-1], 1, dtype=array.dtype, **options
    ) as f:
        f.write(array, 1)
        if valid is not None:
            f.write_mask(valid)
    return path


def as_gdal_reads(path):
    with pytest.importorskip("rasterio").open(path) as file:
        return file.read(1, masked=True), (file.crs, file.transform)


@pytest.mark.parametrize("change", ["shift", "mirror"])
def test_a_file_whose_forms_disagree_matches_its_copies(change, volume, majority):
    sform = SCAN + np.eye(4, k=3) * 5.3 if change == "shift" else mirrored(SCAN, volume)
    sitk.WriteImage(sitk.ReadImage(save("a.nii", volume, sform, SCAN)), "itk.nii")
    paths = ["a.nii", "itk.nii", save("nibabel.nii", volume, sform)]
    assert_array_equal(majority(paths, "out.nrrd").masks, [volume] * 3)
    assert_allclose(sitk.ReadImage("out.nrrd").GetOrigin(), sitk.ReadImage("a.nii").GetOrigin())


def test_forms_that_disagree_never_mirror_in_silence(volume):
    save("a.nii", volume, mirrored(SCAN, volume), SCAN)
    with pytest.raises(io.FileError, match=r"qform and the sform of a\.nii"):
        io.read_members(["a.nii", save("b.nii", volume[::-1], SCAN)])


@pytest.mark.parametrize("pad", [False, True])
@pytest.mark.parametrize(
    "real",
    [
        np.diag([-1.0, -1, 1, 1]),
        mirrored(np.eye(4), range(40)),
        np.eye(4) - 19 * np.eye(4, k=3),
        SCAN,
    ],
)
def test_a_placeholder_is_named_and_can_be_passed_over(real, pad, volume, majority):
    paths = [save("a.nii", volume, real), save("b.nii", volume, np.eye(4))]
    with pytest.raises(io.FileError, match=r"placeholder.*ignore_geometry=True$"):
        io.read_members(paths, pad=pad)
    ensemble = majority(paths, "out.nii", ignore_geometry=True)
    assert_array_equal([*ensemble.masks, ensemble.read_aligned("b.nii")], [volume] * 3)
    assert_allclose(nib.load("out.nii").affine, real)


def test_a_true_identity_is_believed(volume):
    turned = save("b.nii", volume[::-1], mirrored(np.eye(4), volume))
    assert_array_equal(io.read_members([save("a.nii", volume, np.eye(4)), turned]).masks[1], volume)


@pytest.mark.parametrize(
    ("affine", "why"),
    [
        (nib.affines.from_matvec(nib.eulerangles.euler2mat(x=np.radians(9))) @ SCAN, "by 9 deg"),
        (SCAN @ np.diag([1, 1.02, 1, 1]), r"0.3 x 0.306 x 2.5 mm against 0.3 x 0.3 x 2.5 mm"),
        (SCAN + np.eye(4, k=3) * 0.3 * 7.25, "shifted by 7.25 voxels"),
    ],
)
def test_another_grid_is_described_by_its_cause_and_size(affine, why, volume):
    with pytest.raises(io.FileError, match=why):
        io.read_members([save("a.nii", volume, SCAN), save("b.nii", volume, affine)])


def test_a_slice_matches_its_copy_by_itk(labels):
    sitk.WriteImage(sitk.ReadImage(save("a.nii", labels, SCAN)), "b.nrrd")
    assert_array_equal(io.read_members(["a.nii", "b.nrrd"]).masks, [labels] * 2)


@pytest.mark.parametrize(
    "header",
    [
        {"spacings": [-0.5, 0.5, 2000], "units": ["um"] * 3},
        {"space units": ["micrometer"] * 3, "space directions": np.diag([0.5, 0.5, 2000])},
        {"space units": ["um", "microns", "mm"], "space directions": np.diag([0.5, 0.5, 2])},
    ],
)
def test_nrrd_units(header, volume, majority):
    nrrd.write("a.nrrd", volume, header if "units" in header else header | {"space dimension": 3})
    for output in ("out.nrrd", "out.nii"):
        majority(["a.nrrd"] * 2, output)
        assert io.read(output).spacing == pytest.approx((5e-4, 5e-4, 2))


def test_nrrd_axis_mins_are_a_position(volume, majority):
    nrrd.write("a.nrrd", volume[7:], {"spacings": [2, 2, 2], "axis mins": [14, 0, 0]})
    nrrd.write("b.nrrd", volume, {"spacings": [2, 2, 2], "axis mins": [0, 0, 0]})
    majority(["a.nrrd", "b.nrrd", "b.nrrd"], "out.nrrd", pad=True)
    assert sitk.ReadImage("out.nrrd").GetOrigin() == (0, 0, 0)
    assert_array_equal(nrrd.read("out.nrrd")[0], volume)


@pytest.mark.parametrize("scale", [1, 99999])
def test_imagejs_unit_for_z_is_kept_whatever_the_dtype(scale, volume):
    metadata = {"axes": "ZYX", "spacing": 0.05, "unit": "nm", "zunit": "um"}
    tifffile.imwrite("a.tif", volume.T, imagej=True, resolution=(0.25, 0.25), metadata=metadata)
    io.read_members(["a.tif"] * 2).write("out.tif", volume.T * np.uint32(scale))
    assert io.read("out.tif").spacing == pytest.approx((5e-5, 4e-6, 4e-6))


def test_pixel_sizes_count_without_one_in_z(volume, majority):
    for name, size in (("a", 0.5), ("b", 2)):
        metadata = {"axes": "ZYX", "PhysicalSizeX": size, "PhysicalSizeY": size}
        tifffile.imwrite(f"{name}.ome.tif", volume.T, metadata=metadata)
    np.save("first.npy", volume.T)
    with pytest.raises(io.FileError, match=r"b\.ome.*a\.ome.*0.002 x 0.002 mm against 0.0005"):
        io.read_members(["first.npy", "a.ome.tif", "b.ome.tif"])
    majority(["a.ome.tif"] * 2, "out.mha")
    assert sitk.ReadImage("out.mha").GetSpacing() == pytest.approx((5e-4, 5e-4, 1))


@pytest.mark.parametrize("tiled", [False, True])
def test_gdal_finds_the_result_where_the_members_were(tiled, labels, majority):
    majority([geotiff("a.tif", labels, tiled=tiled)] * 2, "out.tif").write("map.tif", labels / 4)
    pixels, place = as_gdal_reads("out.tif")
    assert place == as_gdal_reads("a.tif")[1] == as_gdal_reads("map.tif")[1]
    assert_array_equal(pixels, labels)


@pytest.mark.parametrize(
    ("change", "why"),
    [({"east": 500450}, "by 45 pixels"), ({"system": 32634}, "EPSG:32634"), ({"size": 20}, "20.0")],
)
def test_geotiffs_of_other_places_are_refused(change, why, labels):
    paths = [geotiff("a.tif", labels), geotiff("b.tif", labels, **change)]
    with pytest.raises(io.FileError, match=why):
        io.read_members(paths)
    assert io.read_members(paths, ignore_geometry=True).kind == "labels"


@pytest.mark.parametrize("marking", ["value", "page", "probabilities", "nan"])
def test_no_data_is_no_class_and_is_kept(marking, labels, majority):
    valid = np.broadcast_to(np.arange(50) < 40, labels.shape)
    shares = np.float32((labels > 0) * 0.8 + 0.1)
    array, options = {
        "value": (np.where(valid, labels, 255).astype("u1"), {"nodata": 255}),
        "page": (labels, {"valid": valid}),
        "probabilities": (np.where(valid, shares, -9999), {"nodata": -9999}),
        "nan": (np.where(valid, shares, np.nan), {"nodata": np.nan}),
    }[marking]
    majority([geotiff("a.tif", array, **options)] * 2, "out.tif")
    fused = as_gdal_reads("out.tif")[0]
    assert_array_equal(fused.mask, ~valid)
    assert_array_equal(fused[valid], (labels if array.dtype == "u1" else (labels > 0) * 255)[valid])


@pytest.mark.parametrize(("interleave", "axis"), [("band", 0), ("pixel", 2)])
def test_the_bands_of_a_geotiff_come_back_as_bands(interleave, axis, labels):
    rasterio, shares = pytest.importorskip("rasterio"), np.float32([labels == 0, labels > 0])
    with rasterio.open(geotiff("one.tif", shares[0])) as model:
        profile = model.profile | {"count": 2, "interleave": interleave}
    with rasterio.open("a.tif", "w", **profile) as file:
        file.write(shares)
    options = {"method": "arithmetic", "class_axis": axis, "probability": "p.tif"}
    tv.fuse_files(["a.tif"] * 2, "out.tif", **options)
    with rasterio.open("p.tif") as mean:
        assert mean.transform == profile["transform"]
        assert_array_equal(mean.read(), shares)


def test_a_copy_keeps_its_no_data_value(labels):
    image = io.read(geotiff("a.tif", labels, nodata=2))
    io.write("out.tif", image.array, like=image)
    assert_array_equal(as_gdal_reads("out.tif")[0].mask, labels == 2)


def test_no_data_is_not_scored_and_casts_no_vote(labels):
    geotiff("gap.tif", np.where(labels == 2, 9, labels).astype("u1"), nodata=9)
    ensemble = io.read_members([geotiff("a.tif", labels, nodata=0)] * 2, truth="gap.tif")
    assert_array_equal(ensemble.ignored, labels == 2)
    masks = io.read_members(["a.tif", "gap.tif", "gap.tif"]).masks
    assert_array_equal(tv.arithmetic_vote(masks), labels)


def test_nan_round_an_object_is_background(volume):
    masks = [volume > 0, volume > 1]
    paths = [save(f"{k}.nii", np.where(mask, 1, np.nan), SCAN) for k, mask in enumerate(masks)]
    assert_array_equal(io.read_members(paths).masks, masks)


@pytest.mark.parametrize("axes", ["ZCYX", "CYX"])
@pytest.mark.parametrize("flavour", ["ome", "imagej"])
def test_a_map_per_class_names_its_axes(axes, flavour, volume):
    shares = np.float32(np.stack([volume.T == 0, volume.T > 0], 1))[... if "Z" in axes else 0]
    tifffile.imwrite("a.tif", shares, metadata={"axes": axes}, **{flavour: True})
    options = {"method": "arithmetic", "class_axis": axes.index("C"), "probability": "p.tif"}
    tv.fuse_files(["a.tif"] * 2, "out.tif", **options)
    with tifffile.TiffFile("p.tif") as mean, tifffile.TiffFile("out.tif") as mask:
        assert (mean.series[0].axes, mask.series[0].axes) == (axes, axes.replace("C", ""))
        assert_array_equal(mean.asarray(), shares)


def test_itk_reads_a_vector_per_voxel_back(volume):
    shares = np.float32(np.stack([volume.T == 0, volume.T > 0], -1))
    sitk.WriteImage(sitk.GetImageFromArray(shares, isVector=True), "a.nii")
    maps = {"probability": "p.nii", "disagreement": "d.nii"}
    tv.fuse_files(["a.nii"] * 2, "out.nii", method="arithmetic", class_axis=3, **maps)
    assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage("p.nii")), shares)
    assert nib.load("d.nii").header.get_intent()[0] == "none"


@pytest.mark.parametrize("shape", [[60, 70], [80, 50], [20, 25], [5, 40, 50], "ome", "imagej"])
def test_a_stale_description_is_passed_over(shape, labels):
    description = json.dumps({"shape": shape})
    if isinstance(shape, str):
        tifffile.imwrite("whole.tif", np.zeros((5, 60, 70), "u1"), **{shape: True})
        description = tifffile.tiffcomment("whole.tif")
    Image.fromarray(labels).save("a.tif", description=description)
    assert_array_equal(io.read("a.tif").array, labels)


@pytest.mark.parametrize("options", [{"imagej": True}, {"software": "other"}])
@pytest.mark.parametrize("truncate", [False, True])
def test_a_stack_that_was_cut_short_is_not_stale(options, truncate, volume):
    tifffile.imwrite("a.tif", volume.T, truncate=truncate, **options)
    assert_array_equal(io.read("a.tif").array, volume.T)
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[:9000])
    with pytest.raises(io.FileError, match="truncated"):
        io.read("a.tif")


def test_an_ome_tiff_does_not_lead_into_other_files(labels):
    planes = "".join(
        f'<TiffData FirstZ="{z}" IFD="0"><UUID FileName="{z}.tif">{z}</UUID></TiffData>'
        for z in range(2)
    )
    for z in range(2):
        description = (
            f'<?xml version="1.0"?><OME UUID="{z}"><Image><Pixels DimensionOrder="XYZCT" '
            'SizeX="50" SizeY="40" SizeZ="2" SizeC="1" SizeT="1" Type="uint8">'
            f"{planes}</Pixels></Image></OME>"
        )
        tifffile.imwrite(f"{z}.tif", labels + z, description=description, metadata=None)
    assert len(tifffile.imread("0.tif")) == 2
    assert_array_equal(io.read("0.tif").array, labels)


@pytest.mark.parametrize("exact", [False, True])
def test_jpeg_2000_is_lossy_if_it_says_so(exact, labels):
    arguments = {"reversible": exact, "level": 0 if exact else 40}
    tifffile.imwrite("a.tif", labels * 60, compression="jpeg2000", compressionargs=arguments)
    assert io.read("a.tif").lossy != exact


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(("suffix", "written"), [(".mhd", ".mha"), (".nhdr", ".nrrd")])
def test_detached_headers(suffix, written, compressed, volume):
    given = sitk.ReadImage(save("start.nii", volume, SCAN))
    for folder in "ab":
        Path(folder).mkdir()
        sitk.WriteImage(given, f"{folder}/case{suffix}", compressed)
    tv.fuse_files(["a", "b"], "out")
    fused = sitk.ReadImage(f"out/case{written}")
    assert fused.GetOrigin() == given.GetOrigin()
    assert_array_equal(sitk.GetArrayFromImage(fused), volume.T)

    (voxels,) = Path("a").glob("*raw*")
    voxels.write_bytes(voxels.read_bytes()[:-30])
    (case,) = tv.fuse_files(["a", "b"], "out", resume=True)
    assert "truncated" in case["error"]
    voxels.unlink()
    with pytest.raises(io.FileError, match=rf"{voxels.name}.*not one file in its folder"):
        io.read(f"a/case{suffix}")


@pytest.mark.parametrize("path", ["a.mgz", "a.mgh"])
def test_freesurfer(path, volume, majority):
    nib.MGHImage(volume.astype("i4"), SCAN).to_filename(path)
    assert_array_equal(majority([path, save("b.nii", volume, SCAN)], "out.nii").masks, [volume] * 2)
    assert_allclose(nib.load("out.nii").affine, SCAN, atol=1e-5)
    with pytest.raises(io.FileError, match=r"write \.nii\.gz"):
        io.write("out.mgz", volume)


def test_headers_as_loose_as_itk_allows(volume):
    voxels = volume.tobytes("F")
    start = b"NRRD0004\ntype: uint8\ndimension: 3\nsizes: 40 50 7\nencoding: GZIP\n\n"
    Path("a.nrrd").write_bytes(start + gzip.compress(voxels))
    start = b"NDims = 3\nDimSize = 40 50 7\nComment: hi\nElementType = MET_UCHAR\n"
    Path("a.mha").write_bytes(start + b"ElementDataFile = LOCAL\n" + voxels)
    assert_array_equal([io.read("a.nrrd").array, io.read("a.mha").array], [volume] * 2)


def test_a_png_keeps_a_late_orientation_and_a_transparent_grey(labels, majority):
    exif = Image.Exif()
    exif[274] = 3
    Image.fromarray(labels).save("a.png", exif=exif, transparency=0)
    content = Path("a.png").read_bytes()
    tag, pixels, end = (content.index(name) - 4 for name in (b"eXIf", b"IDAT", b"IEND"))
    parts = content[:tag], content[pixels:end], content[tag:pixels], content[end:]
    Path("a.png").write_bytes(b"".join(parts))
    majority(["a.png"] * 2, "out.png")
    with Image.open("out.png") as fused:
        assert (fused.getexif()[274], fused.info["transparency"]) == (3, 0)


def test_a_key_must_choose_something_and_serves_the_truth(labels):
    np.save("a.npy", labels)
    for path in ("b.npz", "truth.npz"):
        np.savez(path, image=labels * 9, seg=labels)
    ensemble = io.read_members(["a.npy", "b.npz"], truth="truth.npz", key="seg")
    assert_array_equal(ensemble.truth, labels)
    with pytest.raises(io.FileError, match="key='seg' chooses nothing"):
        io.read_members(["a.npy"] * 2, key="seg")
