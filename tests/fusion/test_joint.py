"""The joint vote equals its reference, and keeps its promises."""

import numpy as np
import pytest
from fusion.atlases import atlases

import topovote as tv
from topovote import joint_vote, reference

IMAGE_DTYPES = ["?", "u1", "i1", "u2", ">i2", "u4", "i4", "u8", "i8", "f2", "f4", ">f4", "f8"]


def assert_parity(masks, images, target, *radii, **options):
    options.setdefault("kind", None if masks[0].dtype == bool else "labels")
    for output in ("mask", "probability"):
        expected = reference.joint_vote(masks, images, target, *radii, output=output, **options)
        assert not np.isnan(expected).any()
        for name in tv.build_info()["instruction_sets"]:
            for threads in (1, 3):
                with tv.use_instruction_set(name):
                    result = joint_vote(
                        masks, images, target, *radii, output=output, threads=threads, **options
                    )
                np.testing.assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize(
    ("shape", "patch_radius", "search_radius"),
    [
        ((70, 130), 2, 3),
        ((400, 330), 1, 1),  # more tiles than one round takes
        ((30, 30), 20, 1),
        ((24, 24), 1, 20),
        ((40, 50), 0, 0),
        ((40, 50), (0, 5), (4, 0)),
        ((1, 90), 2, 3),
        ((90, 1), 2, 3),
        ((1, 1), 2, 3),
        ((8, 9, 10), 2, 3),
        ((34, 7, 34), 2, 1),
        ((66, 34, 34), 1, (0, 0, 1)),
        ((3, 40, 7), (2, 18, 1), (0, 1, 1)),  # a patch reaches past the next tile
        ((10, 11, 12), 5, 1),  # fewer levels, for the sums to fit
        ((5, 20, 30), (0, 2, 2), (0, 2, 2)),
        ((2, 3, 2), 4, 4),
    ],
)
def test_shapes_and_radii(shape, patch_radius, search_radius):
    assert_parity(*atlases(shape, n=3)[:3], patch_radius, search_radius)


@pytest.mark.parametrize("n", [1, 2, 8, 9, 17, 40])
def test_member_counts(n):
    assert_parity(*atlases((30, 40), n)[:3], 2, 1)


@pytest.mark.parametrize("cutoff", [1e-15, 0.3, 0.5, 1])
def test_binary_masks(cutoff):
    masks, images, target, _ = atlases((40, 70))
    assert_parity([mask > 1 for mask in masks], images, target, cutoff=cutoff)


def test_a_binary_mask_keeps_its_on_value():
    masks, images, target, _ = atlases((40, 70))
    masks = [(mask > 1) * np.uint8(255) for mask in masks]
    assert_parity(masks, images, target, kind=None)
    assert joint_vote(masks, images, target).max() == 255


def test_any_byte_is_true():
    masks, images, target, _ = atlases((40, 70))
    odd = [(mask * (k + 1)).astype(np.uint8).view(bool) for k, mask in enumerate(masks)]
    expected = joint_vote([mask > 0 for mask in masks], images, target)
    np.testing.assert_array_equal(joint_vote(odd, images, target), expected)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"])
def test_any_ids_and_their_ties(dtype):
    masks, images, target, _ = atlases((30, 70))
    limits = np.iinfo(dtype)
    ids = np.array([limits.max, 5, limits.min, limits.max - 1], dtype)
    masks = [ids[mask] for mask in masks]
    assert_parity(masks, images, target, 1, 1)
    assert_parity(masks, np.zeros_like(images), target, 1, 1)


def test_a_label_for_every_pixel():
    masks, images, target, _ = atlases((20, 20))
    assert_parity(np.arange(np.size(masks)).reshape(np.shape(masks)), images, target, 1, 1)


@pytest.mark.parametrize("dtype", IMAGE_DTYPES)
def test_image_dtypes(dtype):
    masks, images, target, _ = atlases((30, 70))
    images = [image > 50 if dtype == "?" else image.astype(dtype) for image in images]
    assert_parity(masks, images, target, 2, 1)


@pytest.mark.parametrize("axes", [(2, 1, 0), (1, 2, 0), (0, 2, 1)])
def test_memory_order(axes):
    def reordered(array):
        return array.transpose(axes).copy().transpose(np.argsort(axes))

    masks, images, target, _ = atlases((14, 19, 33))
    coarse = [image // 25 for image in images]  # so that offsets tie
    coarse[0], coarse[1] = reordered(coarse[0]), coarse[1][::-1, :, ::-1].copy()[::-1, :, ::-1]
    assert_parity([reordered(mask) for mask in masks], coarse, target // 25, (1, 2, 1), 1)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 0, 1e308, -1e308, 5e-324])
def test_odd_intensities(value):
    masks, images, target, _ = atlases((40, 40))
    images[0][:], images[1][:20], images[2][::3], target[10:30, 10:30] = [value] * 4
    images[2][1::3] = -value
    assert_parity(masks, images, target, 2, 1)
    assert_parity(masks, images, np.full_like(target, value), 2, 1)


def test_the_largest_differences_do_not_overflow():
    masks, images, target, _ = atlases((30, 40), n=2)
    masks[0][:19, :19], masks[1][:19, :19] = 0, 1
    images[0][:19, :19], target[:19, :19] = np.inf, -np.inf
    assert_parity(masks, images, target, 12, 0)


def test_few_atlases_are_mended_beside_a_dispute():
    truth = np.tile(np.arange(40) >= 20, (30, 1))
    masks = [np.tile(np.arange(40) >= edge, (30, 1)) for edge in (21, 22)]
    np.testing.assert_array_equal(joint_vote(masks, masks, truth), truth)


def test_no_pixels():
    nothing = np.zeros((2, 0, 5), np.uint8)
    assert joint_vote(nothing, nothing, nothing[0]).shape == (0, 5)


def test_it_beats_the_plurality():
    masks, images, target, truth = atlases((30, 40, 40), n=5)
    wrong = np.sum(joint_vote(masks, images, target) != truth)
    assert wrong < np.sum(tv.arithmetic_vote(masks, kind="labels") != truth) / 2


def test_identical_members_come_back():
    masks, images, target, _ = atlases((40, 50))
    np.testing.assert_array_equal(joint_vote([masks[0]] * 4, images, target), masks[0])


def test_flat_images_give_the_plurality():
    masks, images, target, _ = atlases((40, 50))
    result = joint_vote(masks, np.ones_like(images), np.ones_like(target))
    np.testing.assert_array_equal(result, tv.arithmetic_vote(masks, kind="labels"))


def test_intensity_scales_and_hot_pixels_hardly_matter():
    masks, images, target, _ = atlases((80, 90))
    expected = joint_vote(masks, images, target)
    scaled = [(image + 1e4 * k) * 1e-9**k for k, image in enumerate(images)]
    scaled[0][::40, ::40] = 1e30
    assert np.mean(joint_vote(masks, scaled, target * 1e100) != expected) < 0.002


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"images": np.zeros((3, 9, 9))}, "each of the 2 members, got 3"),
        ({"images": np.zeros((2, 9, 8))}, "image of member 0 has shape"),
        ({"images": None}, "one image for each member"),
        ({"target": None}, "target has dtype"),
        ({"masks": np.full((2, 9, 9), 0.5)}, "does not take probabilities"),
        ({"kind": "instances"}, "does not take instance masks"),
        ({"patch_radius": 1.5}, "patch_radius"),
        ({"patch_radius": None}, "patch_radius"),
        ({"target": np.zeros((9, 9), complex)}, "target has dtype"),
        ({"patch_radius": -1}, "patch_radius"),
        ({"search_radius": 21}, "search_radius"),
        ({"search_radius": (1, 1, 1)}, "search_radius"),
        ({"output": "scores"}, "output"),
    ],
)
def test_mistakes_are_named(change, message):
    stack = np.zeros((2, 9, 9), np.uint8)
    with pytest.raises(tv.InputError, match=message):
        joint_vote(**{"masks": stack, "images": stack, "target": stack[0]} | change)


def test_out_is_filled_but_is_never_an_image():
    masks, images, target, _ = atlases((30, 40))
    out = np.empty_like(masks[0])
    assert joint_vote(masks, images, target, out=out) is out
    np.testing.assert_array_equal(out, joint_vote(masks, images, target))
    with pytest.raises(tv.InputError, match="shares memory with an image"):
        joint_vote(masks, images, out, out=out)


@pytest.mark.parametrize("which", range(3))
def test_chunks_are_refused(which):
    da = pytest.importorskip("dask.array")
    given = list(atlases((20, 20))[:3])
    given[which] = da.from_array(np.array(given[which]))
    with pytest.raises(tv.InputError, match="cannot work in chunks"):
        joint_vote(*given)
