import numpy as np
import pytest
from scipy import ndimage

from topovote._core import texture as core
from topovote.reference import mofs as reference
from topovote.reference.mofs import skew_divergence
from topovote.texture import _skew
from topovote.texture._codes import texture_codes
from topovote.texture._grid import read_grid


def random_codes(shape, masked, spacing=None, levels=256):
    rng = np.random.default_rng(0)
    mask = rng.random(shape) < 0.7
    mask.flat[[0, 1, -1]] = True, False, True
    grid = read_grid(shape, spacing, mask if masked else None)
    return texture_codes([rng.integers(0, levels, shape)], grid, 2)


def test_skew_divergence_by_hand():
    assert skew_divergence([0.75, 0.25], [0.25, 0.75]) == pytest.approx(0.536126, abs=1e-6)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    ("shape", "spacing"),
    [((2, 2), None), ((70, 131), None), ((9, 1, 8), None), ((5, 37, 70), (4, 1, 1.6))],
)
def test_codes(shape, spacing, masked, instruction_set):
    codes = random_codes(shape, masked, spacing)
    expected = reference.texture_codes(codes.planes[0], codes.grid.mask, spacing)
    np.testing.assert_array_equal(codes.planes, expected)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    ("shape", "window", "strides"),
    [
        ((9, 11), (5, 5), [1, 1]),
        ((3, 2), (15, 8), [1, 1]),
        ((50, 14), (4, 7), [3, 2]),
        ((2, 1100), (3, 3), [2, 2]),
        ((8, 21, 9), (3, 4, 5), [3, 2, 1]),
    ],
)
def test_window_divergence(shape, window, strides, masked, instruction_set):
    rng, codes = np.random.default_rng(0), random_codes(shape, masked, levels=9)
    footprint = rng.random(window) < 0.7
    corners = rng.integers(0, shape, (20, len(shape)))
    models = np.split(codes.histograms(corners - 4, corners + 4), [1, 18])
    found = _skew.divergences(codes, footprint, models, strides)

    margins = [(side // 2, side + stride) for side, stride in zip(window, strides, strict=True)]
    padded = np.pad(codes.planes, [(0, 0), *margins], "symmetric")
    inside = np.pad(codes.grid.mask if masked else np.ones(shape, bool), margins, "symmetric")
    last = np.subtract(found.shape[1:], 1)
    for place in [0 * last, last, rng.integers(0, last + 1)]:
        box = tuple(map(slice, place * strides, place * strides + window))
        counted = footprint & inside[box]
        counts = [
            np.bincount(plane[box][counted], minlength=bins)
            for plane, bins in zip(padded, codes.bins, strict=True)
        ]
        shares, part = np.concatenate(counts) / footprint.sum(), counted.sum() / footprint.sum()
        least = [
            min(skew_divergence(shares.tolist(), model) for model in codes.shares(own).tolist())
            for own in models
        ]
        expected = np.divide(least, len(codes.bins) * part) - np.log(part)
        np.testing.assert_allclose(found[:, *place], expected.clip(0), atol=2e-4)


@pytest.mark.parametrize(("shape", "strides"), [((300, 16), [3, 3]), ((8, 9, 10), [3, 1, 2])])
def test_lattice_is_interpolated(shape, strides, instruction_set):
    sizes = np.ceil(np.subtract(shape, 1) / strides).astype(int) + 1
    lattice = np.random.default_rng(0).uniform(0.01, 1, (1, *sizes)).astype(np.float32)
    out = np.empty((1, *shape), np.uint16)
    core.fill_from_lattice(lattice, strides, 4095, out, 2)
    places = [along / stride for along, stride in zip(np.indices(shape), strides, strict=True)]
    expected = ndimage.map_coordinates(lattice[0], places, order=1)
    np.testing.assert_allclose(out[0], 4095 * expected, atol=0.51, rtol=0)
    blended = np.ones(out.shape, np.float32)
    core.blend_in(lattice, [(0, 1 / stride) for stride in strides], 0.25, blended, 2)
    np.testing.assert_allclose(blended[0], 0.75 + 0.25 * expected, atol=1e-6)


CODES = np.full((1, 4, 4), 9, np.uint8)
BOXES = np.zeros((1, 4), np.int64)
WINDOW = np.ones((3, 3), bool)
MODEL = np.zeros((1, 256), np.float32)
IMAGE = CODES, [256], None
ALONE = np.zeros((1, 2, 1), np.int32)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (core.fill_codes, (CODES, None, [[1, 3, 2]] * 2, 1), "too few planes"),
        (core.fill_codes, (CODES.repeat(4, 0), None, [[1, 4, 2]] * 2, 1), "lag"),
        (core.box_histograms, (CODES, [], None, BOXES, 1), "number of bins"),
        (core.box_histograms, (CODES, [256], WINDOW, BOXES, 1), "mask does not fit"),
        (core.window_divergence, (*IMAGE, ~WINDOW, MODEL, [0], [1, 1], 1), "empty"),
        (core.window_divergence, (*IMAGE, WINDOW, MODEL, [1], [1, 1], 1), "needs an object"),
        (core.window_divergence, (*IMAGE, WINDOW, MODEL, [0], [1, 0], 1), "stride"),
        (core.fill_from_lattice, (MODEL[None], [1, 1], 9, CODES.astype("u2"), 1), "does not span"),
        (core.pooled, (MODEL, ALONE + 1, 1), "neighbouring patches"),
        (core.resemblance, (MODEL, ALONE, np.array([2]), 2), "a class for each patch"),
        (core.kmeans, (MODEL, 2, np.zeros(3)), "three draws"),
        (core.propagate, (np.ones((1, 3)), CODES, 1.0, None), "do not fit"),
        (core.propagate, (np.ones((1, 1)), CODES, 1.0, np.uint32([[0, 16]])), "outside the graph"),
    ],
)
def test_the_core_refuses_what_would_overrun_an_array(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
