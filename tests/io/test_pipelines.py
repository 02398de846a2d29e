"""Files as other libraries and programs save them."""

from pathlib import Path

import imagecodecs
import matplotlib.image
import nibabel as nib
import nrrd
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from scipy import ndimage

from topovote import io


@pytest.fixture
def mask(labels):
    Image.fromarray((labels > 0) * np.uint8(255)).save("plain.png")
    return labels > 0


@pytest.fixture
def sitk():
    return pytest.importorskip("SimpleITK")


def seen(path):
    with Image.open(path) as picture:
        return np.asarray(ImageOps.exif_transpose(picture).convert("RGBA"))


def two_entries(indices, palette, name, **options):
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(palette)
    picture.save(name, optimize=False, **options)


SAVERS = {
    "red-on-clear.png": lambda m, n: two_entries(~m, [255, 0, 0, 9, 99, 9], n, transparency=1),
    "red-on-clear.gif": lambda m, n: two_entries(~m, [255, 0, 0, 9, 99, 9], n, transparency=1),
    "black-on-clear.png": lambda m, n: two_entries(m, [255] * 3 + [0] * 3, n, transparency=0),
    "all-black.png": lambda m, n: two_entries(m, [0] * 6, n, transparency=0),
    "colour-key.png": lambda m, n: Image.fromarray(
        np.where(m[..., None], np.uint8([255, 0, 0]), np.uint8(255))
    ).save(n, transparency=(255, 255, 255)),
    "web-palette.png": lambda m, n: Image.fromarray(m).convert("RGB").convert("P").save(n),
    "viridis.png": lambda m, n: matplotlib.image.imsave(n, m),
    "cmyk.tif": lambda m, n: Image.fromarray(m).convert("L").convert("CMYK").save(n),
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_binary_mask_equals_its_plain_copy(name, mask, majority):
    SAVERS[name](mask, name)
    ensemble = majority([name, "plain.png", "plain.png"], f"out-{name}")
    assert ensemble.kind == "binary"
    assert_array_equal(ensemble.masks, [mask] * 3)
    assert_array_equal(seen(f"out-{name}"), seen(name))


@pytest.mark.parametrize("inks", [(254, 255, 1), ((255, 0, 0), (0, 255, 0)), (None, 255, 255)])
def test_one_object_in_different_values_needs_a_kind(inks, labels, mask):
    paths = [f"{index}.png" for index in range(len(inks))]
    for path, ink in zip(paths, inks, strict=True):
        io.write(path, labels if ink is None else np.multiply.outer(mask, np.uint8(ink)))
    with pytest.raises(io.FileError, match="kind='binary'"):
        io.read_members(paths)
    assert_array_equal(io.read_members(paths, kind="binary").masks, [mask] * len(inks))


def test_alpha_that_repeats_the_grey_is_not_a_cut_out(labels, majority):
    Image.fromarray(np.dstack([labels] * 4)).save("a.png")
    assert_array_equal(majority(["a.png"], "out.png").masks[0], labels)
    assert_array_equal(seen("out.png"), seen("a.png"))


def test_a_mask_in_the_transparency_is_not_written_without_it(mask, majority):
    Image.fromarray(mask[..., None] * np.uint8([0, 0, 0, 255])).save("a.png")
    with pytest.raises(io.FileError, match="lose the transparency"):
        majority(["a.png"], "out.gif")


@pytest.mark.parametrize("colours", ["viridis", "jet"])
def test_heat_maps_are_not_taken_for_classes(colours, mask):
    for blur in (2, 3):
        matplotlib.image.imsave(
            f"{blur}.png", ndimage.gaussian_filter(mask * 1.0, blur), cmap=colours
        )
    with pytest.raises(io.FileError, match="kind="):
        io.read_members(["2.png", "3.png"])


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("tag", range(2, 9))
def test_pictures_are_matched_as_they_are_seen(tag, suffix, labels, majority):
    exif, name = Image.Exif(), f"turned{suffix}"
    exif[274] = tag
    for path in {name, "turned.png"}:
        Image.fromarray(labels).save(path, exif=exif)
    upright = seen("turned.png")[..., 0]
    Image.fromarray(upright).save("upright.png")
    assert_array_equal(io.read_members(["upright.png", name]).masks, [upright] * 2)
    assert_array_equal(majority([name, "upright.png"], f"out{suffix}").masks, [labels] * 2)
    assert io.read(f"out{suffix}").orientation == tag


@pytest.mark.parametrize(("magic", "highest"), [("P5", 4), ("P5", 999), ("P6", 65535), ("P2", 4)])
def test_netpbm_numbers_are_not_rescaled(magic, highest, labels):
    stored = labels.repeat(3 if magic == "P6" else 1).astype(">u2" if highest > 255 else "u1")
    body = " ".join(map(str, stored)).encode() if magic == "P2" else stored.tobytes()
    Path("a.ppm").write_bytes(f"{magic}\n50 40\n{highest}\n".encode() + body)
    assert_array_equal(io.read_members(["a.ppm"]).masks[0], labels)


@pytest.mark.parametrize("mode", ["YCbCr", "LAB", "PA"])
def test_other_tiff_colour_models_are_refused(mode, labels):
    Image.fromarray(labels).convert("RGB").convert(mode).save("a.tif")
    with pytest.raises(io.FileError, match="save it as grey or RGB"):
        io.read("a.tif")


def test_an_inverted_lookup_table_does_not_invert_the_mask(mask):
    tifffile.imwrite("a.tif", mask * np.uint8(255), photometric="miniswhite")
    assert_array_equal(io.read_members(["a.tif"]).masks[0], mask)


@pytest.mark.parametrize("batch", [(1,), (1, 1)])
def test_batch_axes_come_back(batch, volume, majority):
    np.save("a.npy", volume.reshape(batch + volume.shape))
    assert_array_equal(majority(["a.npy"], "out.npy").masks[0], volume)
    assert_array_equal(np.load("out.npy"), np.load("a.npy"), strict=True)


def test_classes_after_a_batch_axis(volume, majority):
    np.save("a.npy", np.stack([volume == 0, volume > 0])[None].astype(np.float32))
    majority(["a.npy"], "out.npy", class_axis=1)
    assert_array_equal(np.load("out.npy"), volume > 0)


@pytest.mark.parametrize(("suffix", "axis"), [(".nrrd", 0), (".mha", 0), (".nii", 3)])
def test_the_channels_of_a_slice_are_not_taken_for_slices(suffix, axis, labels, sitk):
    channels = np.dstack([labels == 0, labels > 0]).astype(np.uint8)
    sitk.WriteImage(sitk.GetImageFromArray(channels, isVector=True), f"a{suffix}")
    with pytest.raises(io.FileError, match=f"class_axis={axis}"):
        io.read_members([f"a{suffix}"])
    assert io.read_members([f"a{suffix}"], class_axis=axis).masks[0].shape[axis] == 2


@pytest.mark.parametrize("suffix", [".nrrd", ".mha"])
def test_a_series_of_one_volume_is_that_volume(suffix, volume, sitk, majority):
    image = sitk.GetImageFromArray(volume.T)
    image.SetSpacing((0.5, 1, 2))
    sitk.WriteImage(sitk.JoinSeries([image]), f"a{suffix}")
    majority([f"a{suffix}"], f"out{suffix}")
    fused = sitk.ReadImage(f"out{suffix}")
    assert fused.GetSpacing() == (0.5, 1, 2)
    assert_array_equal(sitk.GetArrayFromImage(fused), volume.T)


@pytest.mark.parametrize(("scale", "kind"), [(1, "labels"), (4, "probabilities")])
def test_rounding_noise_is_ignored(scale, kind, volume):
    noise = np.random.default_rng(0).uniform(-1e-7, 1e-7, volume.shape)
    nib.Nifti1Image(volume / scale + noise, np.eye(4)).to_filename("a.nii")
    ensemble = io.read_members(["a.nii"])
    assert ensemble.kind == kind
    assert_array_equal(ensemble.masks[0].round(3), volume / scale)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(1, 1), (9, 7), (9, 7, 2), (9, 7, 3), (9, 7, 4)])
def test_libpng_reads_the_pngs_that_are_written(shape, dtype):
    noise = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)
    io.write("a.png", np.asfortranarray(noise))
    assert_array_equal(imagecodecs.png_decode(Path("a.png").read_bytes()), noise, strict=True)


def test_a_png_keeps_its_resolution(labels, majority):
    Image.fromarray(labels).save("a.png", dpi=(254, 127))
    majority(["a.png"], "out.png")
    with Image.open("out.png") as fused:
        assert fused.info["dpi"] == pytest.approx((254, 127))


def test_a_raw_nrrd_may_end_with_a_line_break(volume):
    nrrd.write("a.nrrd", volume, {"encoding": "raw"})
    Path("a.nrrd").write_bytes(Path("a.nrrd").read_bytes() + b"\n")
    assert_array_equal(io.read("a.nrrd").array, volume)


@pytest.mark.parametrize(
    ("sound", "damaged"),
    [
        (b"DimSize", b"DimSizX"),
        (b"MET_UCHAR", b"MET_UCHAT"),
        (b"NDims = 3", b"NDims = 5"),
        (b"Offset = 0", b"Offset = 1e999"),
        (b"Offset =", b"Offset +"),
    ],
)
def test_itk_prints_nothing_about_a_damaged_header(sound, damaged, volume, sitk, capfd):
    io.write("a.mha", volume)
    Path("a.mha").write_bytes(Path("a.mha").read_bytes().replace(sound, damaged))
    with pytest.raises(io.FileError, match=r"^a\.mha: .* header is damaged$"):
        io.read("a.mha")
    assert capfd.readouterr() == ("", "")
