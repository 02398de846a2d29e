"""What OME-Zarr declares is followed, streamed or whole, and other readers accept the results."""

import numpy as np
import pytest
import SimpleITK as sitk
import zarr
from chunked.slide_files import read_ome_zarr
from numpy.testing import assert_allclose, assert_array_equal

import topovote as tv

MASK = np.zeros((43, 37), np.uint8)
MASK[5:20, 8:30], MASK[30:, :9] = 1, 2
CUBE = np.stack([MASK[:37] * (z < 9) for z in range(37)])


@pytest.fixture(params=["--max-size 1k", ""], ids=["streamed", "whole"])
def way(request):
    return request.param


def write_image(path, levels, axes, origin=None, zarr_format=3):
    datasets = []
    for number, level in enumerate(levels):
        steps = [{"type": "scale", "scale": np.divide(levels[0].shape, level.shape).tolist()}]
        steps += [{"type": "translation", "translation": origin}] * bool(origin)
        datasets.append({"path": f"s{number}", "coordinateTransformations": steps})
    space = {"type": "space", "unit": "millimeter"}
    named = [{"name": name} | ({"type": "channel"} if name == "c" else space) for name in axes]
    fields = {"multiscales": [{"axes": named, "datasets": datasets, "version": "0.4"}]}
    if zarr_format == 3:
        del fields["multiscales"][0]["version"]
        fields = {"ome": {"version": "0.5", **fields}}
    group = zarr.create_group(path, zarr_format=zarr_format, attributes=fields)
    for number, level in enumerate(levels):
        names = list(axes) if zarr_format == 3 else None
        group.create_array(f"s{number}", data=level, dimension_names=names)


def add_labels(image, **labels):
    zarr.create_group(f"{image}/labels", attributes={"ome": {"labels": list(labels)}})
    for name, mask in labels.items():
        write_image(f"{image}/labels/{name}", [mask], "yx")


@pytest.mark.parametrize("axes", ["zxy", "yxz"])
def test_axes_are_matched_by_name(fuse, way, axes):
    stored = CUBE.transpose(["zyx".index(name) for name in axes])
    write_image("a.zarr", [stored], axes)
    write_image("b.zarr", [CUBE], "zyx")
    fuse(f"a.zarr b.zarr b.zarr -o out.zarr -m arithmetic {way}")
    fields, levels = read_ome_zarr("out.zarr")
    assert "".join(axis["name"] for axis in fields["multiscales"][0]["axes"]) == axes
    assert_array_equal(levels[0], stored)


def test_the_depth_of_one_plane_is_compared(fuse, way):
    for name, z in (("a", 0.0), ("b", 40.0)):
        write_image(f"{name}.zarr", [MASK[None]], "zyx", [z, 0.0, 0.0])
    assert "40 pixels along z" in fuse(f"a.zarr b.zarr -o out.zarr {way}", 1)
    fuse(f"a.zarr b.zarr -o out.zarr --ignore-geometry {way}")
    assert_array_equal(tv.io.read("out.zarr").array, MASK)


def test_the_origin_crosses_formats(fuse):
    write_image("a.zarr", [CUBE], "zyx", [100.0, 20.0, 30.0])
    for name in ("b.nii", "b.mha", "b.nrrd"):
        fuse(f"a.zarr a.zarr -o {name}")
        assert sitk.ReadImage(name).GetOrigin() == (30, 20, 100)
    fuse("b.nii a.zarr -o back.zarr")
    assert_allclose(tv.io.read("back.zarr").origin, (100, 20, 30))
    write_image("c.zarr", [CUBE], "zyx", [100.0, 20.0, 33.0])
    assert "shifted by 3 voxels" in fuse("b.nii c.zarr -o out.nii", 1)


@pytest.mark.parametrize("axis", [0, 2])
def test_classes_are_a_channel_and_come_first(fuse, way, axis):
    shares = np.float32([MASK == 0, MASK > 0])
    zarr.create_array("a.zarr", data=np.moveaxis(shares, 0, axis))
    fuse(f"a.zarr a.zarr -o o.zarr --class-axis {axis} --probability p.ome.zarr {way}")
    fields, levels = read_ome_zarr("p.ome.zarr")
    assert [each["name"] for each in fields["multiscales"][0]["axes"]] == ["c", "y", "x"]
    assert_array_equal(levels[0], shares)


@pytest.mark.filterwarnings("ignore:Consolidated")
def test_labels_that_were_added_to_a_consolidated_image_are_found(fuse):
    write_image("a.zarr", [MASK * 0 + 99], "yx")
    zarr.consolidate_metadata("a.zarr")
    assert "--key cells chooses nothing" in fuse("a.zarr a.zarr --key cells -o out.zarr", 1)
    add_labels("a.zarr", cells=MASK)
    for key in (None, "cells", "labels/cells"):
        assert_array_equal(tv.io.read("a.zarr", key=key).array, MASK)


@pytest.mark.parametrize("key", ["cells", "0/labels/cells"])
def test_a_key_reaches_into_a_bioformats2raw_store(fuse, key):
    zarr.create_group("a.zarr", attributes={"ome": {"bioformats2raw.layout": 3}})
    write_image("a.zarr/0", [MASK * 0 + 99], "yx")
    add_labels("a.zarr/0", nuclei=MASK * 0, cells=MASK)
    assert_array_equal(tv.io.read("a.zarr", key=key).array, MASK)


@pytest.mark.filterwarnings("ignore:Consolidated")
@pytest.mark.parametrize(("zarr_format", "version"), [(2, "v04"), (3, "v05")])
def test_a_label_follows_the_pyramid_of_its_image(fuse, way, zarr_format, version):
    models = pytest.importorskip(f"ome_zarr_models.{version}.image")
    shapes = [(43, 37), (21, 18), (15, 13)]
    levels = [np.ones((3, *shape), "u2") for shape in shapes]
    write_image("image.zarr", levels, "cyx", [0.0, 5.0, 7.0], zarr_format)
    zarr.consolidate_metadata("image.zarr")
    zarr.create_array("a.zarr", data=MASK.astype("f4"))
    fuse(f"a.zarr a.zarr -o image.zarr/labels/fused {way}")
    maps = "-o o.zarr --kind binary --probability image.zarr/labels/p"
    assert "whole numbers" in fuse(f"a.zarr a.zarr {maps} {way}", 1)

    models.Image.from_zarr(zarr.open_group("image.zarr", mode="r"))
    listing = zarr.open_group("image.zarr", mode="r")["labels"].attrs
    assert listing.get("ome", listing)["labels"] == ["fused"]
    fields, levels = read_ome_zarr("image.zarr/labels/fused")
    assert [(level.shape[1:], level.dtype.kind) for level in levels] == [(s, "u") for s in shapes]
    assert_array_equal(levels[1][0], MASK[:42:2, :36:2])
    places = (
        each["multiscales"][0]["datasets"] for each in (fields, read_ome_zarr("image.zarr")[0])
    )
    ours, theirs = ([level["coordinateTransformations"] for level in each] for each in places)
    assert ours == theirs


def test_a_label_takes_the_axes_of_its_image(fuse, way):
    write_image("image.zarr", [CUBE.T], "xyz")
    write_image("a.zarr", [CUBE], "zyx")
    fuse(f"a.zarr a.zarr -o image.zarr/labels/fused -m arithmetic {way}")
    assert_array_equal(read_ome_zarr("image.zarr/labels/fused")[1], [CUBE.T])


def test_nan_is_refused_whatever_the_size(fuse, way):
    zarr.create_array("a.zarr", data=np.where(MASK, 1, np.nan))
    assert "holds NaN" in fuse(f"a.zarr a.zarr -o out.zarr {way}", 1)


def test_a_map_takes_no_legend(fuse, way):
    write_image("a.zarr", [MASK], "yx", zarr_format=2)
    legend = {"properties": [{"label-value": 1, "class": "tumour"}]}
    zarr.open_group("a.zarr").attrs["image-label"] = legend
    fuse(f"a.zarr a.zarr -o out.zarr -m topological -r 2 --winner w.zarr {way}")
    assert "properties" in read_ome_zarr("out.zarr")[0]["image-label"]
    assert "properties" not in read_ome_zarr("w.zarr")[0]["image-label"]


@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_openslide_reads_a_tiff_pyramid(fuse, way, dtype):
    openslide, mask = pytest.importorskip("openslide"), np.kron(MASK > 0, np.ones((16, 16), "u1"))
    zarr.create_array("a.zarr", data=mask.astype(dtype))
    fuse(f"a.zarr a.zarr -o out.tif -m arithmetic {way}")
    with openslide.OpenSlide("out.tif") as slide:
        half = slide.read_region((0, 0), 1, slide.level_dimensions[1])
    assert_array_equal(np.asarray(half)[..., 0] > 0, mask[::2, ::2])
