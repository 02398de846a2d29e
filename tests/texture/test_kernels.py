import numpy as np
import pytest
from scipy import ndimage

from topovote._core import texture as core
from topovote.reference.mofs import skew_divergence
from topovote.texture import _skew
from topovote.texture._codes import texture_codes


def test_skew_divergence_by_hand():
    assert skew_divergence([0.75, 0.25], [0.25, 0.75]) == pytest.approx(0.536126, abs=1e-6)


@pytest.mark.parametrize("shape", [(2, 2), (70, 131)])
def test_codes(shape, instruction_set):
    grey = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    codes = texture_codes([grey], 2).planes
    grey = codes[0].astype(int)
    padded = np.pad(grey, 3, "symmetric")

    def change(down, right):
        return padded[3 + down :, 3 + right :][: shape[0], : shape[1]] - grey

    for plane, lag in zip(codes[1:3], (1, 3), strict=True):
        across, down = np.digitize([change(0, lag), change(lag, 0)], [-48, -16, -4, 1, 5, 17, 49])
        np.testing.assert_array_equal(plane, 8 * across + down)
    ring = [(y, x) for y in (-2, 0, 2) for x in (-2, 0, 2) if y or x]
    pattern = sum((change(*offset) > 0) << bit for bit, offset in enumerate(ring))
    np.testing.assert_array_equal(codes[3], pattern)


@pytest.mark.parametrize(
    ("shape", "window", "stride"),
    [((9, 11), (5, 5), 1), ((3, 2), (15, 8), 1), ((50, 14), (4, 7), 3), ((2, 1100), (3, 3), 2)],
)
def test_window_divergence(shape, window, stride, instruction_set):
    rng = np.random.default_rng(0)
    codes = texture_codes([rng.integers(0, 9, shape)], 2)
    footprint = rng.random(window) < 0.7
    corners = rng.integers(0, shape, (20, 2))
    models = np.split(codes.histograms(corners - 4, corners + 4), [1, 18])
    found = _skew.divergences(codes, footprint, models, stride)

    padded = np.pad(codes.planes, [(0, 0)] + [(n // 2, n + stride) for n in window], "symmetric")
    last = np.subtract(found.shape[1:], 1)
    for row, column in [(0, 0), last, *rng.integers(0, found.shape[1:], (4, 2))]:
        box = padded[:, row * stride :, column * stride :][:, : window[0], : window[1]]
        counts = [
            np.bincount(b[footprint], minlength=n) for b, n in zip(box, codes.bins, strict=True)
        ]
        shares = (np.concatenate(counts) / footprint.sum()).tolist()
        least = [
            min(skew_divergence(shares, m) for m in codes.shares(own).tolist()) for own in models
        ]
        np.testing.assert_allclose(found[:, row, column], np.divide(least, 4), atol=5e-5)


def test_lattice_is_interpolated(instruction_set):
    lattice = np.random.default_rng(0).uniform(1, 4095, (35, 6)).astype(np.float32)
    out = np.empty((102, 16), np.uint16)
    core.fill_from_lattice(lattice, 3, out, 2)
    expected = ndimage.map_coordinates(lattice, np.indices(out.shape) / 3, order=1)
    np.testing.assert_allclose(out, expected, atol=0.51, rtol=0)


CODES = np.full((1, 4, 4), 9, np.uint8)
BOXES = np.zeros((1, 4), np.int64)
WINDOW = np.ones((3, 3), bool)
MODEL = np.zeros((1, 256), np.float32)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (core.fill_codes, (CODES, 1), "four planes"),
        (core.box_histograms, (CODES, [9], BOXES, 1), "outside its histogram"),
        (core.box_histograms, (CODES, [], BOXES, 1), "number of bins"),
        (core.window_divergence, (CODES, [256], ~WINDOW, MODEL, [0], 1, 1), "empty"),
        (core.window_divergence, (CODES, [256], WINDOW, MODEL, [-1], 1, 1), "needs an object"),
        (core.window_divergence, (CODES, [256], WINDOW, MODEL, [0], 0, 1), "stride"),
        (core.fill_from_lattice, (MODEL, 1, np.zeros((4, 4), np.uint16), 1), "does not span"),
        (core.propagate, (np.ones((1, 3)), CODES, 1.0, None), "do not fit"),
        (core.propagate, (np.ones((1, 1)), CODES, 1.0, np.uint32([[0, 16]])), "outside the graph"),
    ],
)
def test_the_core_refuses_what_would_overrun_an_array(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
