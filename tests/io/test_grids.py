"""Members on other grids: what is accepted as it is, and what resampling gives or refuses."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, special

import topovote as tv
from topovote import io

SHAPE = (30, 28, 12)
SCAN = nib.affines.from_matvec(
    nib.eulerangles.euler2mat(0.2, -0.1, 0.3) * [0.8, 0.8, 2.5], [-90, 40, 17]
)


def grid(shift=(0, 0, 0), size=(1, 1, 1), turn=0.0, of=SCAN):
    return of @ nib.affines.from_matvec(nib.eulerangles.euler2mat(z=turn) * size, shift)


OTHER, OTHER_SHAPE = grid((1.3, -2.4, 0.25), (1.5, 1.3, 0.8), 0.15), (20, 23, 14)


def save(path, array, affine=SCAN):
    Path(path).parent.mkdir(exist_ok=True)
    nib.Nifti1Image(array, affine, dtype=array.dtype).to_filename(path)
    return path


def depth(affine=SCAN, shape=SHAPE):
    """Millimetres inside one ball, on any grid."""
    there = nib.affines.apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))
    return 8 - np.linalg.norm(there - nib.affines.apply_affine(SCAN, (15, 14, 6)), axis=-1)


def ball(affine=SCAN, shape=SHAPE):
    return np.select([depth(affine, shape) > 4, depth(affine, shape) > 0], [7, 2]).astype("u1")


def soft(affine=SCAN, shape=SHAPE):
    return np.clip(1.02 * special.expit(2 * depth(affine, shape)) - 0.01, 0, 1).astype("f4")


def by_scipy(values, affine, onto=SCAN, shape=SHAPE, fill=0):
    """Linear interpolation, up to the outer edge of the last voxel."""
    back = np.linalg.solve(affine, onto)
    there = nib.affines.apply_affine(back, np.moveaxis(np.indices(shape), 0, -1))
    inside = ((there >= -0.5) & (there < np.subtract(values.shape, 0.5))).all(axis=-1)
    found = ndimage.affine_transform(values.astype(float), back, 0, shape, order=1, mode="nearest")
    return np.where(inside, found, fill)


def heaviest(labels, *grids):
    weights = [by_scipy(labels == label, *grids) for label in (0, 2, 7)]
    return np.take([0, 2, 7], np.argmax(weights, axis=0))


def assert_nearly_equal(mask, expected, share=5e-4):
    assert np.mean(mask != expected) <= share


@pytest.mark.parametrize("resample", [None, "first"])
@pytest.mark.parametrize(
    "affine", [grid((0.49, -0.49, 0.49)), grid(size=(1.016, 1, 1)), grid((0.2, 0, 0), turn=0.01)]
)
def test_an_offset_under_half_a_voxel_moves_nothing(affine, resample):
    values = np.random.default_rng(0).random(SHAPE, "f4")
    paths = [save("a.nii", values), save("b.nii", values, affine)]
    ensemble = io.read_members(paths, resample=resample)
    assert_array_equal(ensemble.masks[1], values)
    assert ensemble.resampled == ()


@pytest.mark.parametrize(
    "affine",
    [grid((0.5, 0, 0)), grid((0, 0.7, 0)), grid((0, 0, 1)), grid((0.3, 0, 0), (1.01, 1, 1))],
)
def test_half_a_voxel_at_any_corner_is_refused_with_the_option(affine):
    with pytest.raises(io.FileError, match="resample='first'"):
        io.read_members([save("a.nii", ball()), save("b.nii", ball(), affine)])


def test_pixel_sizes_are_compared_at_the_last_pixel(labels):
    def picture(path, size):
        sizes = {"axes": "YX", "PhysicalSizeX": size, "PhysicalSizeY": 1.0}
        tifffile.imwrite(path, labels, ome=True, metadata=sizes)
        return path

    assert_array_equal(
        io.read_members([picture("a.tif", 1), picture("b.tif", 1.01)]).masks[1], labels
    )
    with pytest.raises(io.FileError, match="resample='first'"):
        io.read_members(["a.tif", picture("c.tif", 1.011)])


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8", "f4"])
def test_each_voxel_takes_the_label_of_most_weight(dtype):
    values = ball(OTHER, OTHER_SHAPE)
    paths = [save("a.nii", ball()), save("b.nii", values.astype(dtype), OTHER)]
    ensemble = io.read_members(paths, resample="first")
    assert_nearly_equal(ensemble.masks[1], heaviest(values, OTHER))
    assert set(np.unique(ensemble.masks[1])) == {0, 2, 7}
    assert ensemble.resampled == (1,)


@pytest.mark.parametrize("kind", [None, "probabilities"])
@pytest.mark.parametrize(("dtype", "one"), [("f4", 1), ("f8", 1), ("u1", 255), ("u2", 65535)])
def test_probabilities_are_linear(dtype, one, kind):
    ours, theirs = ((each * one).astype(dtype) for each in (soft(), soft(OTHER, OTHER_SHAPE)))
    paths = [save("a.nii", ours), save("b.nii", theirs, OTHER)]
    ensemble = io.read_members(paths, resample="first", kind=kind)
    assert (ensemble.kind, ensemble.masks[1].dtype) == ("probabilities", dtype)
    assert_allclose(ensemble.masks[1], by_scipy(theirs, OTHER), atol=1e-4 * one + (one > 1) / 2)


def test_classes_sum_to_1_beyond_their_field_too():
    def classes(share):
        return np.stack([1 - share, share * 0.25, share * 0.75], axis=-1)

    theirs = classes(soft(OTHER, OTHER_SHAPE))
    paths = [save("a.nii", classes(soft())), save("b.nii", theirs, OTHER)]
    moved = io.read_members(paths, resample="first", class_axis=3).masks[1]
    assert_allclose(moved.sum(axis=-1), 1, atol=1e-6)
    assert_allclose(moved[..., 0], by_scipy(theirs[..., 0], OTHER, fill=1), atol=1e-4)


def test_classes_sum_to_1_beside_a_gap():
    theirs = np.tile(np.float32([0.25, 0.75]), (*OTHER_SHAPE, 1))
    theirs[:9] = np.nan
    ours = np.full((*SHAPE, 2), 0.5, "f4")
    paths = [save("a.nii", ours), save("b.nii", theirs, OTHER)]
    ensemble = io.read_members(paths, resample="first", class_axis=3, abstain=np.nan, pad=True)
    moved = ensemble.stacks[0][1]
    assert_allclose(moved.sum(axis=-1), 1, atol=1e-6)
    assert_array_equal(np.unique(moved[..., 1].round(5)), [0, 0.75])
    assert ensemble.gaps[1].any()
    assert not moved[ensemble.gaps[1], 1].any()


def test_nnunet_predictions_are_linear():
    for name, where in {"a": (SCAN, SHAPE), "b": (OTHER, OTHER_SHAPE)}.items():
        share = soft(*where)
        save(f"{name}/case.nii", (share > 0.5).astype("u1"), where[0])
        np.savez(f"{name}/case.npz", probabilities=[1 - share.T, share.T])
        Path(name, "dataset.json").write_text(
            '{"labels": {"background": 0, "ball": 1}, "file_ending": ".nii"}'
        )
    background, found = io.read_members(["a/case.npz", "b/case.npz"], resample="first").channels(1)
    assert_allclose(found, by_scipy(share, OTHER), atol=1e-4)
    assert_allclose(background + found, 1, atol=1e-6)


def test_a_gap_moves_with_its_member_and_dims_nothing():
    values = np.full((8, 8), 0.75, "f4")
    values[:, :4] = -1
    sizes = {"axes": "YX", "PhysicalSizeX": 2, "PhysicalSizeY": 2}
    tifffile.imwrite("b.tif", values, ome=True, metadata=sizes, extratags=[(42113, "s", 0, "-1")])
    expected = np.zeros((16, 16), "f4")
    expected[:, 8:] = 0.75
    sizes |= {"PhysicalSizeX": 1, "PhysicalSizeY": 1}
    tifffile.imwrite("a.tif", expected, ome=True, metadata=sizes)
    moved = io.read_members(["a.tif", "b.tif"], resample="first").masks[1]
    assert_allclose(np.ma.filled(moved, 0), expected, atol=1e-6)


@pytest.mark.parametrize("offset", [0, 0.4])
def test_a_crop_of_the_lattice_keeps_every_voxel(offset):
    lines = np.zeros(SHAPE, "u1")
    lines[8:20, 9, 5] = lines[10, 12:20, 7] = 1
    crop = grid(np.add((24, 4, 2), offset), (-1, 1, 1))
    paths = [save("a.nii", lines), save("b.nii", lines[24:3:-1, 4:, 2:], crop)]
    ensemble = io.read_members(paths, resample="first")
    assert_array_equal(ensemble.masks[1], lines)
    assert ensemble.resampled == ((1,) if offset else ())


def test_a_halved_grid_keeps_a_thin_sheet_and_a_lone_voxel_and_grows_no_block():
    fine, coarse = np.zeros(SHAPE, "u1"), np.zeros((15, 14, 6), "u1")
    fine[5], fine[10, 10, 4], fine[15:25] = 1, 2, 3
    save("coarse.nii", coarse, grid((0.5, 0.5, 0.5), (2, 2, 2)))
    coarse[2], coarse[5, 5, 2], coarse[7:12] = 1, 2, 3
    mirrored = save("b.nii", fine[::-1], grid((29, 0, 0), (-1, 1, 1)))
    ensemble = io.read_members([save("a.nii", fine), mirrored], resample="coarse.nii")
    assert_array_equal(ensemble.masks, [coarse, coarse])


@pytest.mark.parametrize("suffix", [".nii", ".nrrd", ".mha"])
@pytest.mark.parametrize("target", ["finest", "scan.nii", "scan.nrrd", "series.nii"])
def test_the_result_is_written_on_the_chosen_grid(target, suffix, majority):
    io.write("scan.nrrd", soft(), like=io.read(save("scan.nii", soft())))
    save("series.nii", np.stack([soft()] * 2, axis=-1))
    coarse = io.read(save("coarse.nii", ball(OTHER, OTHER_SHAPE), OTHER))
    io.write(f"a{suffix}", coarse.array, like=coarse)
    paths = [f"a{suffix}", save("b.nii", ball()), "b.nii"]
    assert majority(paths, f"out{suffix}", resample=target).resampled == (0,)
    result = io.read(f"out{suffix}")
    assert_array_equal(result.array, ball(), strict=True)
    assert_allclose(result.affine, SCAN, atol=1e-4)


def test_a_truth_is_moved_to_the_members_and_is_never_the_finest():
    coarse = save("a.nii", ball(OTHER, OTHER_SHAPE), OTHER)
    ensemble = io.read_members([coarse, coarse], truth=save("t.nii", ball()), resample="finest")
    assert ensemble.resampled == (2,)
    assert_nearly_equal(ensemble.truth, heaviest(ball(), SCAN, OTHER, OTHER_SHAPE))


def test_images_are_linear_and_regions_are_labels():
    ensemble = io.read_members([save("a.nii", ball())] * 2, resample="first")
    regions = np.where(depth(OTHER, OTHER_SHAPE) > 0, 900, -300).astype("i2")
    image = io.read(save("other.nii", regions, OTHER))
    assert set(np.unique(ensemble.read_aligned("other.nii"))) == {-300, 0, 900}
    moved = ensemble.grid.take(image, image.array, linear=True)
    assert_allclose(moved, by_scipy(regions, OTHER, fill=-300), atol=0.1)


@pytest.mark.parametrize("size", [1, 1.1])
def test_marks_beyond_the_grid_are_refused_or_make_it_grow(size, majority):
    narrow = save("narrow.nii", ball()[12:], grid((12, 0, 0)))
    affine = grid(size=(size, 1, 1))
    paths = [narrow, *[save("b.nii", ball(affine), affine)] * 2]
    with pytest.raises(io.FileError, match=r"b\.nii: some of what it marks .* pad=True"):
        io.read_members(paths, resample="first")
    majority(paths, "out.nii", resample="first", pad=True)
    result = io.read("out.nii")
    assert_nearly_equal(result.array, ball(result.affine, result.array.shape), 0.02)
    assert np.count_nonzero(result.array) == pytest.approx(np.count_nonzero(ball()), rel=0.03)
    majority([narrow] * 2 + paths, "out.nii", resample="first", pad=True)
    assert_array_equal(io.read("out.nii").array, ball()[12:])


@pytest.mark.parametrize("size", [1, 1.1])
def test_a_member_that_lies_elsewhere_is_refused(size):
    paths = [save("a.nii", ball()), save("b.nii", 0 * ball(), grid((40, 0, 0), (size, 1, 1)))]
    with pytest.raises(io.FileError, match=r"b\.nii: lies wholly outside"):
        io.read_members(paths, resample="first", pad=True)


def test_a_placeholder_is_not_resampled_against_its_voxels():
    paths = [save("a.nii", ball(), np.diag([2.0, 2, 2, 1])), save("b.nii", ball(), np.eye(4))]
    with pytest.raises(io.FileError, match="placeholder"):
        io.read_members(paths, resample="first")


def test_a_grid_past_the_size_limit_is_refused():
    paths = [save("a.nii", ball()), save("b.nii", ball().astype("i8"))]
    save("fine.nii", np.zeros((60, 56, 12), "u1"), grid(size=(0.5, 0.5, 1)))
    with pytest.raises(io.FileError, match=r"b\.nii: on the grid of fine\.nii, it is too large"):
        io.read_members(paths, resample="fine.nii", max_bytes=100_000)


def test_layers_of_segments_are_resampled_each_as_labels(majority):
    import nrrd

    def layered(path, affine, shape):
        header = {"space": "RAS", "space origin": affine[:3, 3]}
        header["space directions"] = np.vstack([[np.nan] * 3, affine[:3, :3].T])
        for k, name in enumerate(("organ", "core")):
            header |= {f"Segment{k}_Name": name, f"Segment{k}_Layer": str(k)}
        nrrd.write(path, np.uint8([depth(affine, shape) > deep for deep in (0, 4)]), header)
        return path

    paths = [layered("a.seg.nrrd", OTHER, OTHER_SHAPE), layered("b.seg.nrrd", SCAN, SHAPE)]
    for target in ("finest", save("scan.nii", soft())):
        majority(paths, "out.seg.nrrd", resample=target)
        result = io.read("out.seg.nrrd")
        assert [segment.name for segment in result.segments] == ["organ", "core"]
        assert_nearly_equal(result.array > 0, [depth() > 0, depth() > 4], 0.01)
        assert_allclose(result.affine, SCAN, atol=1e-4)
        assert np.isnan(nrrd.read_header("out.seg.nrrd")["space directions"][0]).all()


def test_a_slice_is_resampled_in_its_plane(labels):
    coarse = grid((0.5, 0.5, 0), (2, 2, 1))
    doubled = labels.repeat(2, 0).repeat(2, 1)
    paths = [save("a.nii", labels, coarse), save("b.nii", doubled)]
    assert_array_equal(io.read_members(paths, resample="first").masks[1], labels)
    with pytest.raises(io.FileError, match="one is 2D and the other 3D"):
        io.read_members([save("c.nii", ball(OTHER), OTHER), "a.nii"], resample="first")


def test_files_without_an_origin_are_resampled_only_if_they_cover_one_field(labels, majority):
    def picture(path, array, size):
        sizes = {"axes": "YX", "PhysicalSizeX": size, "PhysicalSizeY": size}
        tifffile.imwrite(path, array, ome=True, metadata=sizes)
        return path

    fine = labels.repeat(3, 0).repeat(3, 1)
    paths = [picture("a.ome.tif", labels, 3), picture("b.ome.tif", fine, 1)]
    assert_array_equal(io.read_members(paths, resample="first").masks[1], labels)
    majority(paths, "out.ome.tif", resample="finest")
    assert io.read("out.ome.tif").spacing == io.read("b.ome.tif").spacing
    with pytest.raises(io.FileError, match="may cover different fields"):
        io.read_members([paths[0], picture("c.ome.tif", fine[:90], 1)], resample="first")
    io.write("d.png", fine)
    with pytest.raises(io.FileError, match="a position or a pixel size"):
        io.read_members([paths[0], "d.png"], resample="first")


def test_maps_are_resampled_by_their_place_on_the_ground(labels):
    def mapped(path, array, east, size):
        tags = [(33550, "d", 3, (size, size, 0)), (33922, "d", 6, (0, 0, 0, east, 4e6, 0))]
        tifffile.imwrite(path, array, extratags=tags)
        return path

    paths = [
        mapped("a.tif", labels, 0, 30),
        mapped("b.tif", labels[:, 2:].repeat(3, 0).repeat(3, 1), 60, 10),
    ]
    assert_array_equal(io.read_members(paths, resample="first").masks[1], labels)
    # Neither the shift nor the stretch is half a pixel, but their sum is.
    with pytest.raises(io.FileError, match="resample='first'"):
        io.read_members(["a.tif", mapped("c.tif", labels, 9, 30.15)])


def test_the_files_of_one_member_come_together_and_count_as_resampled():
    for member in "ab":
        Path(member).mkdir()
        save(f"{member}/case/core.nii", (depth() > 4).astype("u1"))
    shell = (ball() == 2).astype("u1")
    save("a/case/shell.nii", shell)
    save("b/case/shell.nii", (ball(OTHER, OTHER_SHAPE) == 2).astype("u1"), OTHER)
    ensemble = io.read_members(io.find_cases(["a", "b"])[0].paths, resample="first")
    assert ensemble.resampled == (1,)
    ours, theirs = np.any(list(ensemble.layers()), axis=0)
    assert_array_equal(ours, ball() > 0)
    assert_nearly_equal(theirs, ours, 0.02)


def test_the_target_must_be_a_file():
    with pytest.raises(tv.InputError, match=r"first, finest or a file: coarsest"):
        io.read_members([save("a.nii", ball())] * 2, resample="coarsest")
