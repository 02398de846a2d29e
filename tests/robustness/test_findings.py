"""Calls that were undefined behaviour or gave the wrong error. Some show only under UBSan."""

import numpy as np
import pytest
from fusion.ensembles import laid_out
from numpy.testing import assert_array_equal

import topovote as tv
from topovote._core import fusion, patterns, texture

LABELS = np.random.default_rng(0).integers(0, 4, (3, 5, 7), np.uint8)
MEMBERS = fusion.Members(list(LABELS), None)
ENSEMBLE = fusion.Ensemble(MEMBERS, fusion.Kind.labels, LABELS.dtype, [0, 0, 0], 0.5)
SCORING = fusion.Scoring(fusion.Distance.jaccard, 0, 1, True)


def test_unaligned_tables():
    sums = fusion.region_sums(ENSEMBLE, SCORING, None, 1, 1)
    keys, counts = patterns.count(ENSEMBLE, 1)
    assert_array_equal(
        fusion.region_scores(ENSEMBLE, SCORING, laid_out(sums, "unaligned"), [1, 1, 1]),
        fusion.region_scores(ENSEMBLE, SCORING, sums, [1, 1, 1]),
    )
    merged = patterns.merge([(laid_out(keys, "unaligned"), laid_out(counts, "unaligned"))])
    assert_array_equal(merged[1], counts)


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_weights_that_elect_no_label(weight):
    out, mask = np.empty_like(LABELS[0]), fusion.Product.mask
    with pytest.raises(ValueError, match="weight"):
        fusion.share_vote(ENSEMBLE, None, np.full((1, 3), weight, float), mask, out, 1, 1)
    with pytest.raises(ValueError, match="weight"):
        fusion.local_vote(
            ENSEMBLE, SCORING, [1, 1], fusion.Rule.power, 2, [weight] * 3, [(mask, out)], 1, 1
        )


def test_a_result_whose_size_overflows():
    with pytest.raises(MemoryError):
        tv.disagreement([np.broadcast_to(True, (2**21, 2**21, 2**20))])


def test_an_infinite_lattice():
    lattice, out = np.full((1, 2, 2), np.inf, "f4"), np.empty((1, 2, 2), "u2")
    texture.fill_from_lattice(lattice, [1, 1], 9, out, 1)
    assert 1 <= out.min() <= out.max() <= 9


@pytest.mark.parametrize("axis", [2**31, 2**64, 1.5])
def test_a_channel_axis_that_is_no_axis(axis):
    with pytest.raises(ValueError, match="channel_axis"):
        tv.texture.segment(np.zeros((40, 40, 3)), n_classes=2, channel_axis=axis)


def test_numbers_that_the_pattern_bindings_cannot_use():
    keys, counts = patterns.count(ENSEMBLE, 1)
    values, out = np.zeros(len(keys), np.uint8), np.empty_like(LABELS[0])
    with pytest.raises(ValueError, match="on value"):
        patterns.paint(ENSEMBLE, keys, values, fusion.Product.mask, out, np.nan, 1)
    with pytest.raises(ValueError, match="counts"):
        patterns.merge([(keys, np.full_like(counts, 2**62))] * 2)
    with pytest.raises(ValueError, match="weight"):
        patterns.fit_labels(
            keys, counts, LABELS.dtype, 4, [1, np.nan, 1], patterns.Stopping(1e-7, 5, 1e9), 1, None
        )


def test_a_footprint_whose_true_is_not_1():
    codes, models = LABELS[:1], np.full((1, 4), 0.25, np.float32)
    plain, odd = (np.full((1, 3, 3), byte, np.uint8).view(bool) for byte in (1, 254))
    assert_array_equal(
        *(
            texture.window_divergence(codes, [4], None, each, models, [0], [1, 1], 1)
            for each in (plain, odd)
        )
    )
