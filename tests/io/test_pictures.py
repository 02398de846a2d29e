import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from topovote import io

COLOURS = np.array([[0, 0, 0], [128, 0, 0], [0, 128, 0], [9, 9, 200], [128, 128, 128]], np.uint8)


def indexed(indices, palette):
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(np.asarray(palette, np.uint8).tobytes())
    return picture


def shown(path):
    with Image.open(path) as picture:
        return np.asarray(picture.convert("RGB"))


def with_alpha(rgb, alpha):
    return Image.fromarray(np.dstack([rgb, alpha]).astype(np.uint8))


ENCODINGS = {
    "1-bit.png": lambda a: Image.fromarray(a > 0),
    "grey.png": Image.fromarray,
    "on-255.gif": lambda a: Image.fromarray((a > 0) * np.uint8(255)),
    "16-bit.png": lambda a: Image.fromarray(a * np.uint16(1000)),
    "on-65535.png": lambda a: Image.fromarray((a > 0) * np.uint16(65535)),
    "16-bit.pgm": lambda a: Image.fromarray(a * np.uint16(1000)),
    "palette.png": lambda a: indexed(a, COLOURS),
    "palette.gif": lambda a: indexed(a, COLOURS),
    "palette.bmp": lambda a: indexed(a, COLOURS),
    "palette.tif": lambda a: indexed(a, COLOURS),
    "grey-palette.png": lambda a: indexed(a, np.repeat([200, 0, 90, 1, 7], 3)),
    "colours.png": lambda a: Image.fromarray(COLOURS[a]),
    "colours.ppm": lambda a: Image.fromarray(COLOURS[a]),
    "colours.tif": lambda a: Image.fromarray(COLOURS[a]),
    "grey-rgb.bmp": lambda a: Image.fromarray(a).convert("RGB"),
    "opaque.png": lambda a: Image.fromarray(COLOURS[a]).convert("RGBA"),
    "transparent.png": lambda a: with_alpha(np.where(a[..., None], COLOURS[a], 255), (a > 0) * 160),
    "alpha-only.png": lambda a: with_alpha(np.zeros((*a.shape, 3)), (a > 0) * 255),
    "grey-alpha.png": lambda a: Image.fromarray(a).convert("LA"),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_three_copies_come_back(name, labels, majority):
    ENCODINGS[name](labels).save(name, optimize=False)
    ensemble = majority([name] * 3, f"out-{name}")
    assert len(np.unique(ensemble.masks[0])) in (2, 4)
    with Image.open(name) as given, Image.open(f"out-{name}") as fused:
        assert fused.mode == given.mode
        assert_array_equal(np.asarray(fused), np.asarray(given))
    assert_array_equal(shown(f"out-{name}"), shown(name))


def test_binary_encodings_mix_and_the_first_is_kept(labels, majority):
    mask = labels > 0
    Image.fromarray(mask * np.uint8(255)).save("a.gif")
    indexed(mask, [4, 2, 4, 252, 254, 252, 0, 19, 0]).save("b.gif", optimize=False)
    Image.fromarray(mask * np.uint16(65535)).save("c.png")
    indexed(~mask, [255, 255, 255, 0, 0, 0]).save("d.png")
    Image.fromarray(mask * np.uint8(255)).convert("RGB").save("e.jpg", quality=70)
    Image.fromarray(mask[..., None] * np.uint8([255, 0, 0])).save("f.png")
    np.save("g.npy", mask.astype(np.float32))
    ensemble = majority(["a.gif", "b.gif", "c.png", "d.png", "e.jpg", "f.png", "g.npy"], "out.png")
    assert ensemble.kind == "binary"
    assert_array_equal(ensemble.masks, [mask] * 7)
    assert_array_equal(shown("out.png"), shown("a.gif"))


def test_an_empty_first_member_takes_the_next_on_value(labels, majority):
    Image.fromarray(labels * 0).save("empty.png")
    Image.fromarray((labels > 0) * np.uint16(65535)).save("full.png")
    majority(["empty.png", "full.png", "full.png"], "out.png")
    assert_array_equal(Image.open("out.png"), (labels > 0) * 65535)


@pytest.mark.parametrize("first", ["palette.png", "colours.png", "shuffled.png"])
def test_colours_match_across_palettes_and_rgb(first, labels, majority):
    for name in ("palette.png", "colours.png"):
        ENCODINGS[name](labels).save(name)
    order = np.array([3, 2, 0, 4, 1])
    indexed(order[labels], COLOURS[np.argsort(order)]).save("shuffled.png")
    ensemble = majority([first, "shuffled.png", "colours.png", "palette.png"], "out.png")
    assert_array_equal(ensemble.masks, [ensemble.masks[0]] * 4)
    assert_array_equal(Image.open("out.png"), Image.open(first))


def test_fixed_palettes_of_other_colours_match_by_index(labels):
    indexed(labels, COLOURS).save("a.png")
    indexed(labels, COLOURS // 2 + [[0], [1], [1], [1], [1]]).save("b.png")
    assert_array_equal(io.read_members(["a.png", "b.png"]).masks, [labels, labels])


def test_colours_against_numbers_are_refused(labels):
    ENCODINGS["colours.png"](labels).save("a.png")
    Image.fromarray(labels).save("b.png")
    with pytest.raises(io.FileError, match=r"b\.png.*colours of a\.png"):
        io.read_members(["a.png", "b.png"])


def test_black_on_white(labels, majority):
    mask = labels > 0
    Image.fromarray(~mask * np.uint8(255)).save("dark.png")
    Image.fromarray(np.full_like(labels, 255)).save("blank.png")
    Image.fromarray(mask).save("light.png")
    ensemble = majority(["blank.png", "dark.png", "light.png"], "out.png", invert=(0, 1))
    assert_array_equal(ensemble.masks, [mask & False, mask, mask])
    assert_array_equal(Image.open("out.png"), ~mask * 255)


def test_16_bit_colour_keeps_its_low_byte(labels):
    rgb = np.repeat(labels.astype(np.uint16)[..., None], 3, axis=-1)
    imagecodecs.imwrite("a.png", rgb)
    assert_array_equal(io.read_members(["a.png"]).masks[0], labels)


def test_pillows_pixel_limit_does_not_apply(labels, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    Image.fromarray(labels).save("a.png")
    assert_array_equal(io.read("a.png").array, labels)
    assert Image.MAX_IMAGE_PIXELS == 100


def test_jpeg_labels_are_refused_and_jpeg_is_not_written(labels):
    Image.fromarray(labels * 60).save("a.jpg")
    with pytest.raises(io.FileError, match="kind="):
        io.read_members(["a.jpg"])
    with pytest.raises(io.FileError, match="JPEG"):
        io.write("out.jpg", labels)


def test_values_that_a_format_cannot_hold_are_refused(labels):
    with pytest.raises(io.FileError, match=r"out\.gif.*0 to 255"):
        io.write("out.gif", labels * np.uint16(100))


@pytest.mark.parametrize("slices", [3, 4, 7])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_tiff_stack_is_never_colour(slices, volume, majority):
    stack = volume.T[:slices]
    tifffile.imwrite("a.tif", stack, compression="lzw")
    for page in stack:
        tifffile.imwrite("b.tif", page, append=True)
    majority(["a.tif", "b.tif"], "out.tif")
    with Image.open("out.tif") as fused:
        assert (fused.n_frames, fused.mode) == (slices, "L")
    assert_array_equal(tifffile.imread("out.tif"), stack)


def test_bool_tiff_shows_the_object_white(labels):
    io.write("out.tif", labels > 0)
    assert_array_equal(Image.open("out.tif"), labels > 0)


@pytest.mark.parametrize("flavour", ["ome", "imagej"])
def test_tiff_voxel_size_is_read_and_kept(flavour, volume, majority):
    if flavour == "ome":
        sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 2.0}
        tifffile.imwrite("a.tif", volume.T, ome=True, metadata={"axes": "ZYX", **sizes})
    else:
        metadata = {"axes": "ZYX", "spacing": 2.0, "unit": "um"}
        tifffile.imwrite("a.tif", volume.T, imagej=True, resolution=(2, 4), metadata=metadata)
    majority(["a.tif"], "out.tif")
    assert io.read("out.tif").spacing == pytest.approx((2e-3, 0.25e-3, 0.5e-3))
    with tifffile.TiffFile("out.tif") as fused:
        assert flavour in fused.flags
        assert_array_equal(fused.asarray(), volume.T)
