"""What the consensus vote decides, and the paths of its core that small ensembles do not reach."""

import random

import dask.array as da
import numpy as np
import pytest
from fusion.ensembles import ensemble, levels, options_for
from fusion.parity import assert_parity
from numpy.testing import assert_array_equal

import topovote as tv

OUTPUTS = pytest.mark.parametrize("output", ["mask", "probability"])


def test_a_thin_line_that_most_members_see_survives(votes):
    members = np.zeros((4, 20, 20, 20), bool)
    members[:, :8, :8, :8] = True
    members[:3, 14, 14, :] = True
    assert_array_equal(votes.consensus_vote(members), members[0])


def test_finds_that_hardly_overlap_lose_to_the_empty_mask(votes):
    members = np.zeros((5, 30, 30), np.float32)
    members[0, :16, :16] = members[1, 14:, 14:] = members[2, :16, 14:] = 1
    assert votes.arithmetic_vote(members).any()
    assert not votes.consensus_vote(members).any()


def test_members_that_agree_outweigh_as_many_that_do_not(votes):
    members = np.zeros((4, 30, 60), np.uint8)
    members[:2, 5:25, 5:25] = 1
    members[2:, 5:25, 5:25] = 2
    members[2, :, 30:45] = members[3, :, 45:] = 3
    assert votes.arithmetic_vote(members, kind="labels")[15, 15] == 2
    assert_array_equal(votes.consensus_vote(members, kind="labels"), members[0])


def test_a_label_on_whose_place_no_majority_agrees_is_kept(votes):
    members = np.zeros((5, 60, 60), np.uint8)
    members[:, :40] = 1
    for member, start in zip(members, range(5, 30, 5), strict=True):
        member[45:55, start : start + 10] = 2
    assert 2 not in votes.arithmetic_vote(members)
    assert (votes.consensus_vote(members)[46:54, 11:29] == 2).all()


@pytest.mark.parametrize("dtype", [bool, np.float32])
def test_the_probability_says_what_the_mask_says(dtype):
    members = np.random.default_rng(0).random((5, 40, 50)) ** 2
    members = members > 0.5 if dtype is bool else members.astype(dtype)
    mask = tv.consensus_vote(members)
    assert (mask != tv.arithmetic_vote(members)).any()
    assert_array_equal(tv.consensus_vote(members, output="probability") >= 0.5, mask)


@pytest.mark.parametrize("form", ["bool", "labels", "floats", "classes"])
@pytest.mark.parametrize(("n", "shape"), [(5, (700, 900)), (5, (37, 95, 171)), (33, (4, 9, 70))])
def test_many_pixels_or_members(n, shape, form):
    pick = random.Random(f"{shape} {form}").choice
    case = ensemble(pick, [form], [n], [shape if form == "bool" else (*shape[:-1], shape[-1] // 3)])
    assert_parity("consensus_vote", case.masks, **options_for(pick, "consensus_vote", case))


@OUTPUTS
@pytest.mark.parametrize("shape", [(11, 9000), (3, 4, 8200), (60000, 3)], ids=str)
def test_binary_masks_across_bands(shape, output):
    masks = levels(np.random.default_rng(0), "noise", 3, shape, 2) > 0
    assert_parity("consensus_vote", masks, output=output)


@pytest.mark.parametrize("kind", ["binary", "labels"])
def test_the_greatest_sum_of_weights(kind):
    masks = np.random.default_rng(0).integers(0, 2 if kind == "binary" else 3, (1024, 2, 3), "u1")
    # Each tiny weight is rounded up to 1.
    weights = np.append(np.full(1023, 1e-9), 1)
    assert_array_equal(tv.consensus_vote(masks, kind=kind, weights=weights), masks[-1])


def test_more_claims_than_the_core_keeps():
    masks = np.random.default_rng(0).integers(0, 9, (6, 1200, 1200), np.uint8)
    in_chunks = tv.consensus_vote(da.from_array(masks, (6, 600, 1200)), kind="labels")
    assert_array_equal(tv.consensus_vote(masks, kind="labels"), in_chunks.compute())


@OUTPUTS
@pytest.mark.parametrize("count", [2, 4])
def test_out_with_gaps_and_reversed_rows(count, output):
    masks = levels(np.random.default_rng(0), "blobs", 5, (6, 20, 70), count).astype(np.uint8)
    expected = tv.reference.consensus_vote(masks, output=output)
    out = np.zeros((9, 23, 73), expected.dtype)[3:, :2:-1, 3:]
    assert_array_equal(tv.consensus_vote(masks, output=output, out=out), expected)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
@pytest.mark.parametrize("shape", [(3, 20, 30), (3, 0, 5), (2, 4, 0, 3)], ids=str)
def test_empty_members_give_an_empty_mask(shape, dtype):
    masks = np.zeros(shape, dtype)
    assert_array_equal(tv.consensus_vote(masks), masks[0])
    assert_array_equal(tv.consensus_vote(da.from_array(masks, 10)).compute(), masks[0])
