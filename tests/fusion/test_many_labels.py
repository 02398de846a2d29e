"""Many members that each give another label, whose votes are added up in a table."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import topovote as tv


@pytest.mark.parametrize(
    "options",
    [{}, {"weights": [0.1, 0.2, 0.3, 0] * 10}, {"abstain": 3}, {"ties": "background"}],
    ids=["plain", "weights", "abstain", "ties"],
)
@pytest.mark.parametrize(("least", "past"), [(0, 12), (0, 100), (-128, 128), (0, 257), (900, 960)])
def test_the_vote_is_the_references(least, past, options, instruction_set):
    masks = np.random.default_rng(0).integers(least, past, (40, 9, 37), "i2")
    masks[:, 0] = 3
    options = options | {"kind": "labels"}
    assert_array_equal(
        tv.arithmetic_vote(masks, **options), tv.reference.arithmetic_vote(masks, **options)
    )
    options.pop("ties", None)
    assert_allclose(
        tv.disagreement(masks, **options), tv.reference.disagreement(masks, **options), atol=1e-6
    )
    assert_array_equal(
        tv.hybrid_vote(masks, 2, n_select=9, **options),
        tv.reference.hybrid_vote(masks, 2, n_select=9, **options),
    )
