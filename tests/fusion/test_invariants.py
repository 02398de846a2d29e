"""What must hold of every vote, checked without the reference."""

import numpy as np
import pytest
from fusion.ensembles import (
    FORMS,
    HARD_FORMS,
    LABEL_FORMS,
    VOTES,
    ensemble,
    options_for,
    pickers,
    radius_for,
    reading_options,
    scoring_options,
)
from fusion.parity import assert_same
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal

import topovote as tv

examples = settings(max_examples=50)
# The "on" value of a result is the first member's, and class maps have one more axis.
PLAIN_FORMS = [form for form in FORMS if form not in ("on values", "classes")]


@examples
@given(pick=pickers())
def test_radius_0_on_hard_masks_is_the_arithmetic_vote(pick):
    case = ensemble(pick, HARD_FORMS)
    majority = tv.arithmetic_vote(case.masks, **case.reading)
    assert_same(tv.topological_vote(case.masks, 0, **case.reading), majority)
    assert_same(tv.hybrid_vote(case.masks, 0, **case.reading), majority)
    assert_same(tv.weighted_vote(case.masks, 0, **case.reading), majority)


@examples
@given(pick=pickers())
def test_radius_0_on_label_maps_is_the_plurality(pick):
    case = ensemble(pick, LABEL_FORMS)
    masks = [np.abs(mask.astype(np.int64) % 1000) for mask in case.masks]  # area outranks a sign
    assert_same(
        tv.topological_vote(masks, 0, kind="labels"), tv.arithmetic_vote(masks, kind="labels")
    )


@examples
@given(pick=pickers())
def test_a_radius_past_the_image_is_the_whole_image_vote(pick):
    case = ensemble(pick)
    options = reading_options(pick, case) | scoring_options(pick, case, windows=["whole"])
    radius = pick([max(case.shape) - 1, 10**6, 2**40])
    for vote in (tv.hybrid_vote, tv.weighted_vote):
        assert_same(vote(case.masks, radius, **options), vote(case.masks, **options))
    scores = np.sort(tv.agreement(case.masks, **options))
    if len(scores) == 1 or scores[-1] - scores[-2] > 1e-8:
        local = tv.topological_vote(case.masks, radius, **options)
        assert_same(local, tv.topological_vote(case.masks, **options))


@examples
@given(pick=pickers())
def test_one_region_is_the_whole_image_vote(pick):
    case, function = ensemble(pick), pick(VOTES[:3])
    vote, options = getattr(tv, function), options_for(pick, function, case, windows=["whole"])
    regions = np.full(case.shape, 3)
    assert_same(vote(case.masks, regions=regions, **options), vote(case.masks, **options))


@examples
@given(pick=pickers())
def test_selecting_one_is_the_topological_vote(pick):
    case = ensemble(pick)
    options = options_for(pick, "topological_vote", case)
    best = tv.topological_vote(case.masks, **options)
    assert_same(tv.hybrid_vote(case.masks, n_select=1, **options), best)


@examples
@given(pick=pickers())
def test_selecting_all_is_the_arithmetic_vote(pick):
    case = ensemble(pick)
    reading = options_for(pick, "arithmetic_vote", case)
    mean, options = tv.arithmetic_vote(case.masks, **reading), scoring_options(pick, case) | reading
    n = np.count_nonzero(reading.get("weights", np.ones(len(case.masks))))
    assert_same(tv.hybrid_vote(case.masks, n_select=n, **options), mean)
    assert_same(tv.hybrid_vote(case.masks, threshold=1e12, **options), mean)
    assert_same(tv.weighted_vote(case.masks, power=0, **options), mean)


@examples
@given(pick=pickers())
def test_member_order_does_not_matter(pick):
    case, function = ensemble(pick, PLAIN_FORMS), pick(VOTES)
    # Only a whole-image or region tie falls to the earlier member.
    options = options_for(pick, function, case, windows=["box"])
    order = np.random.default_rng(pick(range(50))).permutation(len(case.masks))
    expected = getattr(tv, function)(case.masks, **options)
    if "weights" in options:
        if "n_select" in options:  # members that tie may differ in weight
            return
        options["weights"] = np.take(options["weights"], order)
    assert_same(getattr(tv, function)([case.masks[k] for k in order], **options), expected)


@examples
@given(pick=pickers())
def test_flips_and_transposes_commute_with_voting(pick):
    case, function = ensemble(pick, PLAIN_FORMS), pick(VOTES)
    options = options_for(pick, function, case)
    axes = np.random.default_rng(pick(range(20))).permutation(len(case.shape))
    flipped = pick(range(len(axes)))

    def moved(image):
        return np.flip(image.transpose(axes), flipped).copy()

    expected = moved(getattr(tv, function)(case.masks, **options))
    if isinstance(options.get("radius"), tuple):
        options["radius"] = tuple(options["radius"][axis] for axis in axes)
    if isinstance(options.get("regions"), np.ndarray):
        options["regions"] = moved(options["regions"])
    result = getattr(tv, function)([moved(mask) for mask in case.masks], **options)
    assert_array_equal(result, expected, strict=True)


@examples
@given(pick=pickers())
def test_identical_members_give_that_member_back(pick):
    case = ensemble(pick, ["bool", "on values", "labels", "floats"], [1])
    member, function = case.masks[0], pick(VOTES)
    case.masks *= pick([1, 2, 3, 7, 20])
    options = options_for(pick, function, case) | {"output": "mask"}
    expected = (
        member.astype(float) >= options.get("cutoff", 0.5) if case.form == "floats" else member
    )
    result = getattr(tv, function)(case.masks, **options)
    assert_array_equal(result, expected)
    assert not np.shares_memory(result, member)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
@pytest.mark.parametrize("window", [{}, {"radius": 2}, {"regions": "objects"}])
def test_empty_members_agree_and_give_an_empty_mask(dtype, window):
    masks = np.zeros((4, 6, 7), dtype)
    assert np.all(tv.agreement(masks, **window) == 4)
    for vote in (tv.topological_vote, tv.hybrid_vote, tv.weighted_vote):
        assert_array_equal(vote(masks, **window), masks[0])
        assert_array_equal(vote(masks, output="probability", **window), masks[0])


@examples
@given(pick=pickers())
def test_scores_lie_between_1_and_n(pick):
    case = ensemble(pick)
    scores = tv.agreement(case.masks, **case.reading, **scoring_options(pick, case))
    assert 1 - 1e-6 <= scores.min() <= scores.max() <= len(case.masks) * (1 + 1e-6)
    matrix = tv.pairwise_jaccard(case.masks, **case.reading)
    assert_allclose(matrix.sum(axis=0), tv.agreement(case.masks, **case.reading))


@examples
@given(pick=pickers())
def test_no_label_is_invented(pick):
    case, function = ensemble(pick, LABEL_FORMS), pick(VOTES)
    options = options_for(pick, function, case) | {"output": "mask"}
    result = getattr(tv, function)(case.masks, **options)
    assert np.any([result == mask for mask in case.masks], axis=0).all()


@examples
@given(pick=pickers())
def test_the_winner_holds_the_voted_value(pick):
    case = ensemble(pick, ["bool", "labels"])
    options = options_for(pick, "winner", case)
    index = np.broadcast_to(tv.winner(case.masks, **options), case.shape)
    picked = np.take_along_axis(np.array(case.masks), index[None], axis=0)[0]
    assert_array_equal(tv.topological_vote(case.masks, **options), picked)


@examples
@given(pick=pickers())
def test_a_member_of_weight_0_is_not_even_read(pick):
    case, function = ensemble(pick), pick(VOTES)
    options = options_for(pick, function, case)
    expected = getattr(tv, function)(case.masks, **options)
    options["weights"] = [0, *options.get("weights", [1] * len(case.masks))]
    broken = np.full(case.masks[0].shape, np.nan)
    assert_same(getattr(tv, function)([broken, *case.masks], **options), expected)


@examples
@given(pick=pickers())
def test_radius_0_along_an_axis_votes_slice_by_slice(pick):
    case = ensemble(pick, ["bool", "floats", "many labels"], shapes=[(4, 9, 8)])
    vote, radius = getattr(tv, pick(VOTES[:3])), pick([1, 3])
    slices = [vote([m[z] for m in case.masks], radius, **case.reading) for z in range(4)]
    assert_same(vote(case.masks, (0, radius, radius), **case.reading), np.array(slices))


@examples
@given(pick=pickers())
def test_a_tile_with_its_halo_votes_like_the_whole(pick):
    case = ensemble(pick, ["bool", "floats", "many labels"], shapes=[(50, 70), (20, 21, 22)])
    vote, output = getattr(tv, pick(VOTES[:3])), pick(["mask", "probability"])
    radii = np.minimum(np.broadcast_to(radius_for(pick, case.shape), len(case.shape)), 5).tolist()
    options = {"radius": tuple(radii), "output": output, **case.reading}
    with_halo = tuple(slice(6 - r, 13 + r) for r in radii)
    tile = vote([mask[with_halo] for mask in case.masks], **options)
    whole = vote(case.masks, **options)[with_halo]
    inner = tuple(slice(r, r + 7) for r in radii)
    assert_array_equal(tile[inner], whole[inner], strict=True)
