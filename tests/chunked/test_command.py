"""`topovote fuse` on zarr, OME-Zarr and tiled TIFF: streamed, and read whole, with one result."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import dask
import numpy as np
import pytest
import tifffile
import zarr
from chunked.cutting import as_zarr
from chunked.slide_files import (
    assert_pyramid,
    label_maps,
    read_ome_zarr,
    write_ome_tiff,
    write_ome_zarr,
)
from numpy.testing import assert_array_equal
from PIL import Image

import topovote as tv
from topovote._fusion.chunked import layout
from topovote._pipeline import routes
from topovote.io._files import open_lazily
from topovote.io._sources import slides

MASKS = label_maps()
FUSED = tv.hybrid_vote(MASKS, 3)
STREAM = "--max-size 1k"


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(layout, "BLOCK_BYTES", 1 << 20)
    monkeypatch.setattr(slides, "CHUNK_PIXELS", 1 << 18)


@pytest.fixture(params=[STREAM, ""], ids=["streamed", "whole"])
def way(request):
    return request.param


def members(suffix, write, masks=MASKS, **options):
    names = [f"m{k}{suffix}" for k in range(len(masks))]
    for name, mask in zip(names, masks, strict=True):
        write(name, mask, **options)
    return " ".join(names)


def write_zarr(path, array):
    as_zarr(array, (*array.shape[:-2], 256, 256), str(path))


def leftovers():
    return [path for path in Path().rglob(".*") if path.name.endswith(("-part", ".outdated"))]


def test_plain_zarr(fuse, way):
    said = fuse(f"{members('.zarr', write_zarr)} -o out.zarr -r 3 {way}")
    assert ("in chunks" in said) == bool(way)
    assert_array_equal(zarr.open_array("out.zarr")[...], FUSED, strict=True)
    assert not leftovers()


def test_large_members_are_streamed_unasked(fuse, monkeypatch):
    monkeypatch.setattr(routes, "STREAM_BYTES", MASKS.nbytes - 1)
    assert "in chunks" in fuse(f"{members('.zarr', write_zarr)} -o out.zarr")


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_ome_zarr_keeps_its_place_and_gets_a_pyramid(fuse, way, zarr_format):
    names = members(".ome.zarr", write_ome_zarr, zarr_format=zarr_format, shift=7.5)
    fuse(f"{names} -o out.ome.zarr -r 0.00075mm {way}")
    fields, levels = read_ome_zarr("out.ome.zarr")
    model = read_ome_zarr("m0.ome.zarr")[0]
    assert zarr.open_group("out.ome.zarr").metadata.zarr_format == zarr_format
    assert levels[0].shape == (1, 1, 1, *FUSED.shape)
    assert_pyramid(levels, FUSED)
    assert fields["image-label"] == model["image-label"]
    assert fields["multiscales"][0]["axes"] == model["multiscales"][0]["axes"]
    scale, shift = fields["multiscales"][0]["datasets"][2]["coordinateTransformations"]
    assert (scale["scale"], shift["translation"]) == ([1, 1, 1, 1, 1], [0, 0, 0, 5, 7.5])


def test_labels_inside_their_image(fuse, way):
    write_ome_zarr("slide.zarr", np.full_like(FUSED, 99), axes="yx")
    zarr.create_group("slide.zarr/labels", attributes={"ome": {"labels": ["a", "b", "c"]}})
    for name, mask in zip("abc", MASKS, strict=True):
        write_ome_zarr(f"slide.zarr/labels/{name}", mask, axes="yx")
    names = " ".join(f"slide.zarr/labels/{name}" for name in "abc")
    fuse(f"{names} -o slide.zarr/labels/fused -r 3 {way}")
    assert_array_equal(read_ome_zarr("slide.zarr/labels/fused")[1], [FUSED])
    assert zarr.open_group("slide.zarr/labels").attrs["ome"]["labels"] == [*"abc", "fused"]

    assert "choose one with --key" in fuse(f"slide.zarr slide.zarr -o one.zarr {way}", 1)
    fuse(f"slide.zarr slide.zarr --key b -o one.zarr {way}")
    assert_array_equal(read_ome_zarr("one.zarr")[1][0], MASKS[1])
    for target in ("slide.zarr", "slide.zarr/labels", "slide.zarr/labels/a/s0"):
        assert "never overwritten" in fuse(f"{names} -o {target} --overwrite {way}", 1)


@pytest.mark.parametrize("depth", [None, 3])
def test_tiled_ome_tiff(fuse, way, depth):
    masks = MASKS if depth is None else label_maps((depth, 530, 400))
    fuse(f"{members('.ome.tif', write_ome_tiff, masks)} -o out.ome.tif -r 3 {way}")
    with tifffile.TiffFile("out.ome.tif") as tiff:
        assert tiff.is_ome
        assert tiff.pages[0].is_tiled
        assert_pyramid(
            [level.asarray() for level in tiff.series[0].levels], tv.hybrid_vote(masks, 3)
        )
    assert tv.io.read("out.ome.tif").spacing == tv.io.read("m0.ome.tif").spacing is not None
    assert not leftovers()


def test_the_pixel_size_crosses_formats(fuse, way):
    def write(path, array):
        tifffile.imwrite(path, array, tile=(256, 256), resolution=(4e4, 4e4), resolutionunit=3)

    names = members(".tif", write)
    fuse(f"{names} -o out.tif -r 3 {way}")
    fuse(f"{names} -o out.zarr -r 3 {way}")
    fuse(f"out.zarr out.zarr -o back.tif {way}")
    with tifffile.TiffFile("out.tif") as tiff:
        assert [page.resolution[0] for page in tiff.pages] == [4e4, 2e4, 1e4]
    for name in ("out.tif", "out.zarr", "back.tif"):
        image = tv.io.read(name)
        assert image.spacing == pytest.approx((0.00025, 0.00025))
        assert_array_equal(image.array, FUSED, strict=True)


def test_a_sparse_tiff(fuse):
    tiles = [FUSED[300:556, 300:556].copy(), None, None, np.ones((256, 256), "u1")]
    tifffile.imwrite("a.tif", iter(tiles), shape=(512, 512), dtype="u1", tile=(256, 256))
    fuse(f"a.tif a.tif -o out.zarr {STREAM}")
    assert_array_equal(zarr.open_array("out.zarr")[...], tifffile.imread("a.tif"))


@pytest.mark.parametrize(
    ("masks", "options"),
    [
        (MASKS, "-m topological -r 2 --winner w.zarr --kind labels --probability p.tif"),
        (MASKS, "--regions m0.zarr --disagreement d.zarr --threshold 1.5"),
        (MASKS, "-m staple"),
        (MASKS, "-m simple --weights 1,0,2"),
        ((MASKS > 0) * np.uint8([255, 1, 1]).reshape(3, 1, 1), "--kind binary -r 2"),
        (MASKS > 0, "-m weighted --probability p.zarr"),
        (MASKS / np.float32(3), "-m topological --cutoff 0.3"),
        (np.stack([1 - MASKS / 4, MASKS / 4], 1), "--class-axis 0 -r 1 --probability p.zarr"),
    ],
)
def test_streaming_changes_no_output(fuse, masks, options):
    names, results = members(".zarr", write_zarr, masks[..., 200:, 600:]), []
    for way in (STREAM, ""):
        fuse(f"{names} -o o.tif --summary s.json --overwrite {options} {way}")
        maps = [tv.io.read(path).array for path in sorted(Path().glob("[dopw].*"))]
        results.append((maps, json.loads(Path("s.json").read_text())["cases"]))
    assert results[0][1] == results[1][1]
    for streamed, whole in zip(results[0][0], results[1][0], strict=True):
        assert_array_equal(streamed, whole, strict=True)


def test_pictures_to_zarr_and_back(fuse):
    names = members(".png", lambda path, mask: Image.fromarray(mask).save(path))
    fuse(f"{names} -o out.ome.zarr -r 3")
    assert_pyramid(read_ome_zarr("out.ome.zarr")[1], FUSED)
    fuse("out.ome.zarr out.ome.zarr -o back.png")
    assert_array_equal(np.asarray(Image.open("back.png")), FUSED)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scale": 0.5}, "pixel size along y is 0.5"),
        ({"unit": "millimeter"}, "pixel size along y is 250"),
        ({"shift": 0.5}, "shifted by 2 pixels along x"),
        ({"array": MASKS[0, 1:]}, "its shape is 599 x 1100"),
        ({"array": MASKS[None, :2, None]}, "--class-axis 0"),
    ],
)
def test_another_grid_is_refused(fuse, way, changes, message):
    write_ome_zarr("a.zarr", MASKS[0])
    write_ome_zarr("b.zarr", **{"array": MASKS[1]} | changes)
    said = fuse(f"a.zarr b.zarr -o out.zarr {way}", 1)
    assert message in said
    assert "b.zarr" in said


def test_a_tiff_of_another_pixel_size_is_refused(fuse, way):
    write_ome_zarr("a.zarr", MASKS[0])
    write_ome_tiff("b.ome.tif", MASKS[1], size=0.5)
    assert "b.ome.tif: not on the grid" in fuse(f"a.zarr b.ome.tif -o out.zarr {way}", 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o out.png", "out.png is not written in chunks"),
        ("-o out.zarr --regions objects", "--regions objects cannot work in chunks"),
    ],
)
def test_what_cannot_be_streamed_says_so(fuse, options, message):
    assert message in fuse(f"{members('.zarr', write_zarr)} {options} {STREAM}", 1)


@pytest.mark.parametrize("output", ["out.zarr", "out.tif"])
def test_a_bad_chunk_leaves_nothing_and_keeps_the_old_result(fuse, output):
    names = members(".zarr", write_zarr)
    fuse(f"{names} -o {output} -r 3 {STREAM}")
    assert "already exists" in fuse(f"{names} -o {output} {STREAM}", 1)
    Path("m1.zarr/c/2/4").write_bytes(b"damaged")
    said = fuse(f"{names} -o {output} --overwrite {STREAM}", 1)
    assert "m1.zarr: truncated or corrupt" in said
    assert said.count("\n") == 1
    assert_array_equal(tv.io.read(output).array, FUSED)
    assert not leftovers()


def test_a_value_against_the_kind_names_its_file(fuse):
    masks = MASKS / np.float32(3)
    masks[2, -1, -1] = np.nan
    assert "m2.zarr holds NaN" in fuse(
        f"{members('.zarr', write_zarr, masks)} -o o.zarr {STREAM}", 1
    )


def test_a_truncated_tiff_is_refused(fuse):
    tifffile.imwrite("a.tif", MASKS[0], tile=(256, 256))
    os.truncate("a.tif", os.path.getsize("a.tif") // 2)
    assert "a.tif: truncated" in fuse(f"a.tif a.tif -o out.zarr {STREAM}", 1)


def test_a_folder_that_is_not_zarr_is_never_replaced(fuse):
    Path("notes.zarr").mkdir()
    Path("notes.zarr/keep.txt").touch()
    fuse(f"{members('.zarr', write_zarr)} -o notes.zarr --overwrite", 1)
    assert Path("notes.zarr/keep.txt").exists()


def test_a_killed_run_leaves_no_result(fuse):
    command = f"{members('.zarr', write_zarr)} -o out.zarr -r 3 {STREAM}"
    script = (
        "import os; from topovote.io import _streaming as streaming; "
        "from topovote._cli import main; "
        "streaming._shrink = lambda levels: os._exit(9); main()"
    )
    assert subprocess.run([sys.executable, "-c", script, "fuse", *command.split()]).returncode == 9
    assert leftovers()
    assert not Path("out.zarr").exists()
    fuse(command)
    assert not leftovers()


def write_cases():
    for member, mask in zip("abc", MASKS, strict=True):
        write_zarr(f"{member}/large.zarr", mask)
        write_zarr(f"{member}/small.zarr", mask[-20:, -20:])


def test_folders_of_slides_resume(fuse):
    write_cases()
    command = f"a b c -o out -r 3 {STREAM}"
    assert "2 fused" in fuse(command)
    assert "2 kept" in fuse(command)
    zarr.open_array("b/large.zarr")[-1, -1] = 9
    assert "--resume" in fuse(command, 1)
    assert "1 fused, 1 kept" in fuse(f"{command} --resume")
    shutil.rmtree("out/large.zarr/c/1")
    assert "already exists" in fuse(command, 1)
    zarr.open_array("b/large.zarr")[-1, -1] = MASKS[1, -1, -1]
    assert "2 fused" in fuse(f"{command} --overwrite")
    assert_array_equal(zarr.open_array("out/large.zarr")[...], FUSED)
    assert not leftovers()


def test_on_a_cluster(fuse, folders, client):
    pictures = folders()
    write_cases()
    client.get_task_stream()
    address = client.scheduler.address
    said = fuse(f"a b c -o out -r 3 --kind labels --max-size 10k --scheduler {address}")
    assert "5 fused" in said
    ran = " ".join(str(task["key"]) for task in client.get_task_stream())
    assert ran.count("run_job") == 4
    assert "topovote-" in ran
    assert_array_equal(zarr.open_array("out/large.zarr")[...], FUSED)
    assert_array_equal(
        np.asarray(Image.open("out/one.png")) > 0, tv.hybrid_vote(pictures["one"], 3)
    )


def test_an_address_that_is_none(fuse):
    said = fuse(f"{members('.zarr', write_zarr)} -o out.zarr --scheduler nonsense://127.0.0.1", 1)
    assert "no Dask scheduler at" in said
    assert dask.config.get("scheduler", None) is None  # or later work would wait for that address


def test_a_store_that_a_worker_cannot_see_is_not_background(tmp_path):
    write_zarr(tmp_path / "a.zarr", MASKS[0])
    source = open_lazily(tmp_path / "a.zarr", None).array
    shutil.rmtree(tmp_path / "a.zarr")
    with pytest.raises(ValueError, match="every worker must see it"):
        source[:5, :5]
    with pytest.raises(ValueError, match="every worker must see it"):
        source[:5, :5] = 1


@pytest.mark.parametrize("dtype", [">u2", "i8"])
@pytest.mark.parametrize("output", ["out.ome.tif", "out.ome.zarr"])
def test_zarr_2_of_other_dtypes(fuse, way, dtype, output):
    masks = (MASKS * np.int64(300)).astype(dtype)
    names = members(
        ".zarr", lambda path, mask: zarr.create_array(path, data=mask, zarr_format=2), masks
    )
    fuse(f"{names} -o {output} -r 3 {way}")
    assert_array_equal(tv.io.read(output).array, FUSED * np.int64(300))


def test_an_ome_tiff_with_a_thumbnail(fuse, way):
    with tifffile.TiffWriter("a.ome.tif") as tiff:
        tiff.write(FUSED, tile=(256, 256))
        tiff.write(FUSED[::8, ::8], metadata={"Name": "thumbnail"})
    fuse(f"a.ome.tif a.ome.tif -o out.zarr {way}")
    assert_array_equal(tv.io.read("out.zarr").array, FUSED, strict=True)
