"""Chunked results against those in memory, bit for bit."""

import os
import random

import dask.array as da
import numpy as np
import pytest
from chunked.cutting import as_zarr, chunked, random_chunks, speckled
from fusion.ensembles import FORMS, FUNCTIONS, ensemble, options_for
from numpy.testing import assert_array_equal

import topovote as tv
from topovote._fusion import consensus
from topovote._fusion.chunked import layout

SHAPES = [(1, 9), (13, 17), (31, 33), (3, 65), (50, 41), (1, 6, 7), (9, 8, 7), (14, 17, 19)]
ROUNDS = int(os.environ.get("TOPOVOTE_ROUNDS", "2"))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(layout, "BLOCK_BYTES", 1)


def assert_identical(function, masks, lazy_masks, **options):
    expected = getattr(tv, function)(masks, **options)
    lazy = getattr(tv, function)(lazy_masks, **options)
    assert isinstance(lazy, da.Array)
    actual = lazy.compute(scheduler="sync")
    assert (lazy.shape, lazy.dtype) == (actual.shape, actual.dtype)
    assert_array_equal(actual, expected, err_msg=str(options))
    return actual.dtype == getattr(expected, "dtype", actual.dtype)


def with_kind(case, options):
    """Adds `kind` where dtypes cannot tell it."""
    floats = any(mask.dtype.kind == "f" for mask in case.masks)
    if case.form == "on values":
        return options | {"kind": "binary"}
    if "labels" in case.form and (floats or options.get("output") == "probability"):
        return options | {"kind": "labels"}
    return options


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("function", FUNCTIONS)
def test_random_chunkings(function, form):
    for turn in range(ROUNDS):
        pick = random.Random(f"{function} {form} {turn}").choice
        rng = np.random.default_rng(pick(range(10**6)))
        case = ensemble(pick, [form], [3, 1, 2, 4, 5], SHAPES)
        options = options_for(pick, function, case, windows=["box", "whole", "regions"])
        if pick([True, True, False]) and "radius" in options:
            options["radius"] = tuple(pick([0, 1, 1, 2, 3]) for _ in case.shape)
        options = with_kind(case, options)
        same_dtype = assert_identical(function, case.masks, chunked(rng, case.masks), **options)
        assert same_dtype or form in ("float labels", "mixed labels")


@pytest.mark.parametrize("radius", [None, 0, 2, (1, 3), 9, 500])
@pytest.mark.parametrize("function", ["topological_vote", "hybrid_vote", "weighted_vote"])
def test_masks_of_0_and_255_with_ties_and_empty_chunks(function, radius):
    masks = speckled((45, 60), 4).astype("u1") * 255
    masks[:, :20] = masks[1:, :, :15] = 0
    masks[2] = masks[3]
    assert assert_identical(function, masks, da.from_array(masks, (1, 10, 15)), radius=radius)


@pytest.mark.parametrize("distance", ["jaccard", "dice", "accuracy", "euclidean"])
@pytest.mark.parametrize("radius", [None, 2])
def test_a_label_that_only_one_chunk_holds(distance, radius):
    masks = speckled((40, 40)).astype("u1")
    masks[:3, 30:, 30:] *= 7
    lazy = da.from_array(masks, (5, 10, 10))
    assert assert_identical("agreement", masks, lazy, radius=radius, distance=distance)


@pytest.mark.parametrize("radius", [1, 4, 11])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_radius_past_the_chunks_in_3d(radius, order):
    masks = [np.asarray(mask, order=order) for mask in speckled((50, 19, 47), 3)]
    lazy = [da.from_array(mask, (5, 10, 7)) for mask in masks]
    assert assert_identical("hybrid_vote", masks, lazy, radius=radius, threshold=1.6)


@pytest.mark.parametrize("labels", [1, 3])
@pytest.mark.parametrize(
    ("shape", "chunks"), [((7, 9), 1), ((7, 9), 2), ((5, 7, 8), (1, 3, 4))], ids=str
)
def test_the_consensus_counts_each_pixel_of_thin_chunks_once(shape, chunks, labels, monkeypatch):
    masks = np.random.default_rng(0).integers(0, labels + 1, (5, *shape), "u1")
    lazy = [da.from_array(mask, chunks) for mask in masks]
    totals, choose_cuts = [], consensus.choose_cuts

    def spy(voters, model, counts):
        totals.append(sorted(counts.tolist()))
        return choose_cuts(voters, model, counts)

    monkeypatch.setattr(consensus, "choose_cuts", spy)
    assert assert_identical("consensus_vote", masks, lazy, kind="labels")
    tv.consensus_vote(da.from_array(masks), kind="labels").compute()
    in_chunks, whole = totals
    assert in_chunks == whole


def test_zarr_members_with_different_chunks():
    masks = speckled((70, 90))
    stored = [as_zarr(mask, (20 + k, 45 - 7 * k)) for k, mask in enumerate(masks)]
    assert assert_identical("weighted_vote", masks, stored, radius=3, output="probability")
    assert assert_identical("topological_vote", masks, iter(stored))


def test_only_the_regions_are_chunked():
    masks, regions = speckled((30, 30)), np.arange(900).reshape(30, 30) // 70
    lazy = tv.topological_vote(masks, regions=as_zarr(regions, (8, 8)))
    assert lazy.numblocks == (4, 4)
    assert_array_equal(lazy.compute(), tv.topological_vote(masks, regions=regions), strict=True)


def test_many_chunks_and_a_part_of_the_result():
    masks = speckled((100, 100))
    lazy = da.from_array(masks, ((5,), *random_chunks(np.random.default_rng(1), (100, 100), 30)))
    assert lazy.npartitions > 100
    assert assert_identical("pairwise_jaccard", masks, lazy)
    part = tv.hybrid_vote(lazy, 2)[40:55, 10:30].compute()
    assert_array_equal(part, tv.hybrid_vote(masks, 2)[40:55, 10:30], strict=True)


@pytest.mark.parametrize("radius", [None, 2])
def test_an_image_of_no_pixels(radius):
    masks = np.zeros((3, 0, 20), bool)
    assert assert_identical("hybrid_vote", masks, da.from_array(masks, 10), radius=radius)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("function", ["staple", "simple"])
def test_methods_on_vote_patterns(function, form):
    for turn in range(ROUNDS):
        pick = random.Random(f"{function} {form} {turn}").choice
        rng = np.random.default_rng(pick(range(10**6)))
        case = ensemble(pick, [form], [3, 1, 2, 4, 9], SHAPES)
        options = with_kind(case, options_for(pick, "arithmetic_vote", case))
        assert_identical(function, case.masks, chunked(rng, case.masks), **options)


@pytest.mark.parametrize("rare_label", [False, True])
@pytest.mark.parametrize("on", [1, 255])
def test_staple_takes_integers_for_what_the_whole_image_holds(on, rare_label):
    masks = speckled((40, 40), 9) * np.uint8(on)
    masks[:, :10, :10] = 0
    masks[:6, 35:, 35:] = 7 if rare_label else on
    lazy = da.from_array(masks, (9, 10, 10))
    assert assert_identical("staple", masks, lazy)
    assert_array_equal(tv.staple_rates(lazy).sensitivity, tv.staple_rates(masks).sensitivity)
    assert_array_equal(tv.simple_weights(lazy), tv.simple_weights(masks))


def test_small_chunks_of_a_large_array_are_joined(monkeypatch):
    monkeypatch.setattr(layout, "BLOCK_BYTES", 5 * 400)
    masks = speckled((70, 70))
    lazy = da.from_array(masks, 5)
    assert tv.hybrid_vote(lazy, 1).chunksize == (20, 20)
    assert assert_identical("hybrid_vote", masks, lazy, radius=1)
