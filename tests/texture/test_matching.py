import itertools

import numpy as np
import pytest

from topovote.metrics import match_labels, weighted_dice


def test_weighted_dice_by_hand():
    assert weighted_dice([7, 7, 3, 3, 3, 3], [0, 0, 0, 0, 1, 1]) == pytest.approx(2 / 3)
    assert weighted_dice([5, 5, 5, 5], [0, 0, 0, 1]) == pytest.approx(0.75 * 6 / 7)


def test_weighted_dice_is_the_best_over_all_pairings():
    labels, truth = np.random.default_rng(0).integers(0, 4, (2, 9, 7))

    def score(order):
        pairs = [(labels == a, truth == b) for b, a in enumerate(order)]
        return sum(b.mean() * 2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs)

    best = max(map(score, itertools.permutations(range(4))))
    assert weighted_dice(labels, truth) == pytest.approx(best)


@pytest.mark.parametrize("values", [[2, 0, 1], [-4, 10**9, 3], [2.0, 5.0, 1.0]])
def test_matching_undoes_a_renumbering(values):
    reference = np.random.default_rng(1).integers(0, 3, (4, 5, 6)).astype(np.uint8)
    matched = match_labels(np.array(values)[reference], reference)
    np.testing.assert_array_equal(matched, reference, strict=True)


def test_left_over_regions_get_new_values_without_wrapping():
    matched = match_labels([1, 1, 2, 2, 3], np.array([0, 0, 255, 255, 255], np.uint8))
    assert matched.tolist() == [0, 0, 255, 255, 256]
    assert match_labels([1, 1, 2, 2, 3], [True, True, False, False, False])[-1] == 2


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([1, 2, 3], "shapes differ"),
        ([0.5, 1], "whole numbers"),
        ([np.nan, 1], "whole numbers"),
        ([], "non-empty"),
        (np.arange(5000), "at most 4096"),
    ],
)
def test_bad_label_maps(labels, message):
    with pytest.raises(ValueError, match=message):
        weighted_dice(labels, [0, 1])
