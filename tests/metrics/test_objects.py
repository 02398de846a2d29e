"""Scores of instance masks."""

import numpy as np
import pytest

from topovote import InputError, metrics


def test_a_worked_example():
    # One exact match, one at a Jaccard index of 3/4, one miss and one false find.
    mask, truth = [[5, 5, 0, 3, 3, 3, 0, 0, 0, 9]], [[1, 1, 0, 2, 2, 2, 2, 0, 3, 0]]
    assert metrics.object_f1(mask, truth) == pytest.approx(2 / 3)
    assert metrics.mean_precision(mask, truth) == pytest.approx((2 / 4 + 1 / 5) / 2)
    assert metrics.object_f1(mask, truth, ignore=3) == pytest.approx(4 / 5)


@pytest.mark.parametrize("metric", [metrics.mean_precision, metrics.object_f1])
def test_ids_and_layout_do_not_matter(metric):
    truth = np.random.default_rng(0).integers(0, 9, (4, 5, 6))
    assert metric(np.asfortranarray(truth * -(2**40)), truth) == 1
    assert metric(truth * 0, truth * 0) == 1
    assert metric(truth * 0, truth) == metric(truth > 0, truth) == 0


def test_instances_are_not_scored_by_their_numbers():
    with pytest.raises(InputError, match="mean_precision"):
        metrics.dice([[1, 2]], [[2, 1]], kind="instances")
    with pytest.raises(InputError, match="mask holds fractions"):
        metrics.mean_precision([[0.5, 2]], [[2, 1]])
