"""Faults that users have reported of other fusion tools."""

import sys

import numpy as np
import pytest
from fusion.ensembles import VOTES
from fusion.processes import run_python
from numpy.testing import assert_allclose, assert_array_equal

import topovote as tv


@pytest.mark.parametrize("function", VOTES)
@pytest.mark.parametrize(("low", "high"), [(1, 2), (254, 255)])
def test_a_tie_invents_no_label(function, low, high):
    masks = np.uint8([[[low, low]], [[low, high]]])
    result = getattr(tv, function)(masks)
    assert result.dtype == np.uint8
    heeds_the_neighbour = function in ("topological_vote", "consensus_vote")
    assert result.tolist() == [[low, low if heeds_the_neighbour else high]]


@pytest.mark.parametrize("function", VOTES)
def test_0_255_masks_vote_like_0_1_masks(function):
    masks = np.random.default_rng(0).integers(0, 2, (5, 9, 9), np.uint8)
    vote = getattr(tv, function)
    assert_array_equal(vote(masks * np.uint8(255)), vote(masks) * np.uint8(255), strict=True)


def test_empty_members_vote_as_a_bloc(votes):
    masks = np.zeros((5, 1, 13), bool)
    masks[2:, 0, :4] = True  # each find has 4 shared pixels and 3 of its own, so J = 0.4
    for find in range(3):
        masks[2 + find, 0, 4 + 3 * find : 7 + 3 * find] = True
    assert_allclose(votes.agreement(masks), [2, 2, 1.8, 1.8, 1.8])
    assert not votes.topological_vote(masks).any()
    assert not votes.hybrid_vote(masks, threshold=2.5).any()
    assert votes.hybrid_vote(masks).sum() == 4  # none reaches 2.5, so all vote


@pytest.mark.parametrize("function", [*VOTES, "agreement"])
def test_true_may_be_any_non_zero_byte(function):
    odd = [np.frombuffer(row, bool).reshape(1, 3) for row in (b"\xff\0\2", b"\1\0\0", b"\x80\4\0")]
    plain = np.array([[[1, 0, 1]], [[1, 0, 0]], [[1, 1, 0]]], bool)
    assert getattr(tv, function)(odd).tobytes() == getattr(tv, function)(plain).tobytes()


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss has other units elsewhere")
def test_memory_does_not_grow_with_the_labels():
    growth = run_python("""
        import resource
        import numpy as np, topovote as tv

        def peak_after(ids):
            masks = np.uint16(ids)[np.arange(128) % len(ids)] * np.ones((5, 128, 128, 1), "u2")
            masks[0, 40:80] = masks[1, :, 40:80] = 0
            tv.arithmetic_vote(masks), tv.hybrid_vote(masks), tv.hybrid_vote(masks, 2)
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

        few = peak_after([1, 2])
        print(max(peak_after(range(118)), peak_after([1, 60000])) - few)
    """)
    assert float(growth) < 42  # megabytes; the input takes 21, and one-hot channels over 1000
