"""Members that have no say at some pixels, and what tied pixels get."""

import numpy as np
import pytest
from fusion.ensembles import (
    FUNCTIONS,
    HARD_FORMS,
    LABEL_FORMS,
    ensemble,
    laid_out,
    levels,
    options_for,
    pickers,
    reading_options,
)
from fusion.parity import assert_parity, assert_same
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal

import topovote as tv

TAKE_TIES = ["arithmetic_vote", "hybrid_vote", "weighted_vote", "consensus_vote"]
EVERY = [*FUNCTIONS, "staple", "simple", "simple_weights"]
VOTES = [*TAKE_TIES, "topological_vote", "staple", "simple"]
few = settings(max_examples=25)


def hide(pick, case):
    """The members as masked arrays, with what their kind would not allow under the masks."""
    rng, n = np.random.default_rng(pick(range(100))), len(case.masks)
    hidden = levels(rng, pick(["blobs", "noise", "specks", "copies"]), n, case.shape, 2) > 0
    # The first pixel tells what kind the members are.
    hidden.reshape(n, -1)[:, 0] = False
    axis, members = case.reading.get("class_axis", ()), []
    for number, (mask, flags) in enumerate(zip(case.masks, hidden, strict=True)):
        flags = np.broadcast_to(np.expand_dims(flags, axis), mask.shape)
        if number and pick([False] * 7 + [True]):
            flags = np.broadcast_to(True, mask.shape)
        data = mask.copy(order="K")
        data[flags] = np.nan if mask.dtype.kind == "f" else 77
        members.append(np.ma.MaskedArray(data, laid_out(flags, pick(["C", "F"]))))
    return members


def declared(case, options):
    """The few pixels that are left may not show the kind."""
    return options | ({"kind": "labels"} if case.form in LABEL_FORMS else {})


def any_options(pick, function, case):
    is_peer = function not in FUNCTIONS
    options = reading_options(pick, case) if is_peer else options_for(pick, function, case)
    if function in ("staple", "simple"):
        options["output"] = pick(["mask", "probability"])
    if function in ("staple", "staple_rates"):
        options["max_iterations"] = 4
    if function in VOTES and function != "topological_vote" and options["output"] == "mask":
        options["ties"] = pick(["object", "background", 9])
    return declared(case, options)


@pytest.mark.parametrize("function", EVERY)
@few
@given(pick=pickers())
def test_parity(function, pick):
    case = ensemble(pick)
    masks = hide(pick, case) if pick([True, True, False]) else case.masks
    options = any_options(pick, function, case)
    if function in ("staple", "simple") and options["output"] == "probability":
        ours, theirs = (getattr(m, function)(masks, **options) for m in (tv, tv.reference))
        assert_allclose(ours, theirs, atol=1e-6, strict=True)
    else:
        assert_parity(function, masks, **options)


@few
@given(pick=pickers())
def test_parity_of_rates(pick):
    case = ensemble(pick)
    masks, options = hide(pick, case), any_options(pick, "staple_rates", case)
    ours, theirs = (m.staple_rates(masks, **options) for m in (tv, tv.reference))
    for field in ("labels", "prior", "sensitivity", "specificity", "confusion"):
        assert_allclose(getattr(ours, field), getattr(theirs, field), atol=1e-9, err_msg=field)


def test_a_member_of_tiny_weight_still_rules_a_label_out():
    """Member 0 says 1 only where all do, so it has no false alarm, and is believed there."""
    masks = np.array([[[0, 1, 0, 0]], [[0, 1, 0, 1]], [[0, 1, 1, 0]]])
    options = {"weights": [0.001, 40, 40], "output": "probability", "max_iterations": 4}
    posterior = tv.staple(masks, **options)
    assert posterior[0, 1] == 1
    assert_allclose(posterior, tv.reference.staple(masks, **options), atol=1e-6)


@few
@given(pick=pickers())
def test_parity_of_unbounded_distances(pick):
    case = ensemble(pick, HARD_FORMS + LABEL_FORMS)
    distance = pick(["hausdorff", lambda a, b: np.count_nonzero((a != 0) != (b != 0))])
    function = pick(["topological_vote", "winner"])
    assert_parity(function, hide(pick, case), distance=distance, **declared(case, case.reading))


@few
@given(pick=pickers())
def test_parity_of_instances(pick):
    case = ensemble(pick, ["labels"])
    masks = hide(pick, case)
    assert_parity("consensus_vote", masks, kind="instances")
    assert_parity("object_support", masks)


@few
@given(pick=pickers())
def test_parity_of_the_joint_vote(pick):
    case = ensemble(pick, ["bool", "labels"], counts=(2, 3, 9))
    masks = hide(pick, case) if pick([True, True, False]) else case.masks
    *images, target = np.random.default_rng(0).integers(
        0, pick([1, 9]), (len(masks) + 1, *case.shape)
    )
    options = pick([{"output": "probability"}, {}, {"ties": 9}])
    radii = {"patch_radius": 1, "search_radius": pick([0, 1])}
    assert_parity(
        "joint_vote", masks, images=images, target=target, **declared(case, options | radii)
    )


# Dask joins masked float16 with a default fill value that overflows.
@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
@pytest.mark.parametrize("function", EVERY)
@settings(max_examples=4)
@given(pick=pickers())
def test_chunks_give_the_result_of_memory(function, pick):
    da = pytest.importorskip("dask.array")
    case = ensemble(pick, ["bool", "labels", "floats", "classes"], shapes=[(13, 17), (9, 8, 7)])
    masks, options = hide(pick, case), any_options(pick, function, case)
    if isinstance(options.get("regions"), str):
        del options["regions"]
    chunks = [
        n if axis == options.get("class_axis", 9) % 9 else 7
        for axis, n in enumerate(masks[0].shape)
    ]
    lazy = [
        da.from_array(masks[0], chunks),
        *(pick([da.from_array(m, chunks), m]) for m in masks[1:]),
    ]
    found, expected = (getattr(tv, function)(each, **options) for each in (lazy, masks))
    assert_same(np.asarray(found, np.asarray(expected).dtype), np.asarray(expected))


def study(dtype="u1"):
    return levels(np.random.default_rng(3), "blobs", 5, (30, 70), 2).astype(dtype)


@pytest.mark.parametrize("function", VOTES)
@pytest.mark.parametrize("output", ["mask", "probability"])
@pytest.mark.parametrize("in_chunks", [False, True])
def test_one_that_never_speaks_is_not_there(function, output, in_chunks):
    masks, vote = study(), getattr(tv, function)
    options = {"output": output} | ({"radius": 2} if function == "hybrid_vote" else {})
    expected = vote(masks, **options)
    for members in (masks, np.insert(masks, 2, 255, axis=0)):
        if in_chunks:
            members = pytest.importorskip("dask.array").from_array(members, (1, 16, 40))
        assert_array_equal(np.asarray(vote(members, abstain=255, **options)), expected, strict=True)


@pytest.mark.parametrize(("dtype", "void"), [("u1", 255), ("i2", -1), ("f4", np.nan), ("f8", -9.5)])
def test_a_value_is_a_mask_and_does_not_decide_the_kind(votes, dtype, void):
    masks = study(dtype)
    hidden = levels(np.random.default_rng(4), "blobs", 5, (30, 70), 3) == 2
    fused = votes.hybrid_vote(np.where(hidden, void, masks).astype(dtype), abstain=void, cutoff=0.6)
    assert_same(fused, votes.hybrid_vote(np.ma.MaskedArray(masks, hidden), cutoff=0.6))
    assert fused.max() == 1


@pytest.mark.parametrize("function", VOTES)
def test_a_skipped_organ_is_not_voted_against(votes, function):
    organs = np.zeros((20, 30), np.uint8)
    organs[2:8, 2:12], organs[12:18, 5:25] = 1, 2
    masks = np.array([organs] * 3)
    masks[1:, 10:], masks[:, :, 28:] = 255, 255
    assert_array_equal(getattr(votes, function)(masks, abstain=255), organs)


def test_pairs_are_compared_where_both_speak(votes):
    masks = np.array([[[1, 1, 1, 0, 9]], [[1, 0, 9, 9, 9]], [[9, 9, 1, 1, 9]]])
    expected = [[1, 0.5, 0.5], [0.5, 1, np.nan], [0.5, np.nan, 1]]
    assert_array_equal(votes.pairwise_jaccard(masks, abstain=9), expected)
    assert_array_equal(votes.agreement(masks, abstain=9), [2, 2.25, 2.25])
    assert_array_equal(votes.winner(masks, 9, abstain=9), [[0, 0, 0, 0, -1]])
    assert_array_equal(
        votes.arithmetic_vote(masks, abstain=9, output="probability"), [[1, 0.5, 1, 0.5, 0]]
    )


def test_objects_hold_what_the_first_member_skips(votes):
    masks = np.array([[[9, 9, 0, 1]], [[1, 1, 0, 1]], [[1, 1, 0, 0]]])
    scores = votes.agreement(masks, regions="objects", abstain=9)
    assert_array_equal(scores[:, 0], [[0, 0, 3, 2], [2, 2, 3, 2], [2, 2, 3, 1]])


def test_an_absent_member_is_never_read():
    masks = study()
    absent = np.ma.MaskedArray(
        np.broadcast_to(np.nan, masks.shape[1:]), np.broadcast_to(True, masks.shape[1:])
    )
    assert_array_equal(tv.consensus_vote([absent, *masks]), tv.consensus_vote(masks), strict=True)
    assert_array_equal(tv.agreement([absent, *masks]), [0, *tv.agreement(masks)])
    assert not tv.consensus_vote([absent, absent]).any()


def test_an_object_is_kept_where_the_others_abstain(votes):
    cells = np.zeros((3, 8, 20), np.uint8)
    cells[0, 2:6, 2:6], cells[:, 2:6, 9:17] = 4, 7
    cells[1:, :, :12] = 255
    fused = votes.consensus_vote(cells, kind="instances", abstain=255)
    assert_array_equal(fused, (cells[0] == 4) + 2 * (cells[0] == 7))
    assert_array_equal(votes.object_support(cells, abstain=255), [1, 1])


def test_a_recipe_corrects_only_where_all_speak():
    truths = [np.tri(32, k=shift, dtype=bool) for shift in range(6)]
    cases = np.array([[0.6 * truth, 0.3 * truth, 0.2 * truth] for truth in truths])
    cases[:, 1, 28:], cases[0, 2] = np.nan, np.nan
    recipe = tv.tune(iter(cases), truths, abstain=np.nan)
    fused, plain = recipe(cases[3], abstain=np.nan), tv.consensus_vote(cases[3], abstain=np.nan)
    assert_array_equal(fused[:28], truths[3][:28])
    assert_array_equal(fused[28:], plain[28:])
    assert not plain.any()
    assert_array_equal(
        recipe(cases[0], abstain=np.nan), tv.consensus_vote(cases[0], abstain=np.nan)
    )
    lazy = pytest.importorskip("dask.array").from_array(cases[3], (1, 16, 16))
    assert_array_equal(recipe(lazy, abstain=np.nan).compute(), fused)


@pytest.mark.parametrize("function", [*TAKE_TIES, "simple"])
def test_two_members_give_their_intersection(votes, function):
    one, other = masks = study(bool)[:2]
    vote = getattr(votes, function)
    if function == "simple":
        masks = one, other = one, one[:, ::-1]
    assert_array_equal(vote(masks, ties="background"), one & other, strict=True)
    assert_array_equal(
        vote(masks, ties=7), (one & other) + np.uint8(7) * (one ^ other), strict=True
    )


def test_the_label_of_ties_widens_the_mask():
    masks = np.array([[[1, 2, 3]], [[1, 3, 0]]], np.uint8)
    out = np.empty((1, 3), np.int16)
    assert tv.consensus_vote(masks, ties=-1, out=out) is out
    assert out.tolist() == [[1, -1, -1]]
    assert tv.arithmetic_vote(masks, ties=300).dtype == np.uint16


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ties": "union"}, "ties must be 'object', 'background' or an integer"),
        ({"ties": 2, "output": "probability"}, "has no effect"),
        ({"ties": 2, "kind": "instances"}, "does not apply to instance masks"),
        ({"abstain": "void"}, "abstain must be a number"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        tv.consensus_vote(study(), **options)


@pytest.mark.parametrize(
    ("dtype", "void", "options"),
    [("f4", np.nan, {}), ("f4", -1, {"kind": "probabilities"}), ("u1", 255, {"cutoff": 0.6})],
)
def test_the_refusal_of_a_void_value_names_the_option(dtype, void, options):
    masks = study(dtype)
    masks[0, :9] = void
    with pytest.raises(ValueError, match="abstain"):
        tv.arithmetic_vote(masks, **options)
    assert tv.arithmetic_vote(masks, abstain=void, **options).max() == 1
