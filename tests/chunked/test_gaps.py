"""Streamed files with pixels at which a member has no say give what whole files give."""

import numpy as np
import pytest
import tifffile
from fusion.ensembles import levels
from numpy.testing import assert_array_equal

import topovote as tv
from topovote._fusion.chunked import layout
from topovote.io._sources import slides

NO_DATA_TAG = 42113
RNG = np.random.default_rng(1)
MASKS = levels(RNG, "blobs", 4, (96, 160), 3).astype(np.uint8)
HIDDEN = levels(RNG, "copies", 4, (96, 160), 4) == 1
HIDDEN[0, 40:], HIDDEN[:, :5] = True, True


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(layout, "BLOCK_BYTES", 1 << 14)
    monkeypatch.setattr(slides, "CHUNK_PIXELS", 1 << 12)


def both_ways(fuse, masks, flags, no_data=None):
    tags = [] if no_data is None else [(NO_DATA_TAG, "s", 0, str(no_data), False)]
    for k, mask in enumerate(masks):
        tifffile.imwrite(f"m{k}.tif", mask, tile=(32, 32), extratags=tags)
    names = " ".join(f"m{k}.tif" for k in range(len(masks)))
    fuse(f"{names} -o whole.tif {flags}")
    fuse(f"{names} -o streamed.tif --max-size 1k {flags}")
    whole = tifffile.imread("whole.tif")
    assert_array_equal(tifffile.imread("streamed.tif"), whole, strict=True)
    return whole


@pytest.mark.parametrize(("flags", "vote"), [("", tv.consensus_vote), ("-m staple", tv.staple)])
def test_a_value(fuse, flags, vote):
    fused = both_ways(fuse, np.where(HIDDEN, 255, MASKS), f"--abstain 255 {flags}")
    assert_array_equal(fused, vote(np.ma.MaskedArray(MASKS, HIDDEN)))


def test_nan_among_probabilities(fuse):
    maps = np.where(HIDDEN, np.nan, 0.1 + 0.4 * MASKS).astype(np.float32)
    fused = both_ways(fuse, maps, "--abstain nan -r 3")
    assert_array_equal(fused > 0, tv.hybrid_vote(maps, 3, abstain=np.nan))


def test_declared_no_data(fuse):
    fused = both_ways(fuse, np.where(HIDDEN, 255, MASKS), "", no_data=255)
    expected = tv.consensus_vote(np.ma.MaskedArray(MASKS, HIDDEN))
    assert_array_equal(fused, np.where(HIDDEN.all(axis=0), 255, expected))


def test_no_data_round_an_object_is_background(fuse):
    fused = both_ways(fuse, np.where(MASKS == 1, 1, 255).astype(np.uint8), "", no_data=255)
    assert_array_equal(fused, tv.consensus_vote(MASKS == 1))


@pytest.mark.parametrize(("ties", "label"), [("background", 0), ("300", 300)])
@pytest.mark.parametrize("masks", [MASKS[:2], (MASKS[:2] > 0) * np.uint8(255)])
def test_ties(fuse, masks, ties, label):
    fused = both_ways(fuse, masks, f"--ties {ties}")
    assert_array_equal(fused, np.where(masks[0] == masks[1], masks[0].astype(int), label))
