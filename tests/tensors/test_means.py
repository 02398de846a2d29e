"""The mean of whole rows, logits, one-hot members and overshoot."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import topovote as tv

SETS = tv.build_info()["instruction_sets"]


def on_every_set(call):
    """Its result, which must have the same bits on each."""
    results = []
    for name in SETS:
        with tv.use_instruction_set(name):
            results.append(call())
    assert len({result.tobytes() for result in results}) == 1
    return results[0]


def some_logits(*shape, dtype="f4"):
    return (4 * np.random.default_rng(1).standard_normal(shape)).astype(dtype)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f2", "f4", "f8"])
@pytest.mark.parametrize(
    ("count", "shape"), [(1, (3, 5)), (4, (9, 235)), (7, (1, 65)), (40, (3, 50)), (300, (1, 70))]
)
@pytest.mark.parametrize("class_axis", [None, 0, -1])
def test_the_mean_is_the_references(dtype, count, shape, class_axis):
    classes = None if class_axis is None else 3
    rng = np.random.default_rng(count)
    # Quarters make many ties.
    values = rng.multinomial(4, [1 / (classes or 2)] * (classes or 2), (count, *shape)) / 4
    values[..., ::2, :] = rng.dirichlet([1] * (classes or 2), values[..., ::2, :].shape[:-1])
    values = np.moveaxis(values, -1, class_axis or 1) if classes else values[..., 0]
    members = (values * (np.iinfo(dtype).max if "u" in dtype else 1)).astype(dtype, order="C")
    options = {"kind": "probabilities", "class_axis": class_axis}
    variants = [{}, {"weights": rng.integers(1, 4, count)}]
    variants += [] if classes else [{"cutoff": cutoff} for cutoff in (1e-13, 0.3, 1.0)]
    for more in variants:
        for output, close in (("mask", 0), ("probability", 1e-14 if dtype == "f8" else 1e-7)):
            asked = options | more | {"output": output}
            found = on_every_set(lambda asked=asked: tv.arithmetic_vote(members, **asked))
            expected = tv.reference.arithmetic_vote(members, **asked)
            assert found.dtype == expected.dtype
            assert_allclose(found * 1.0, expected * 1.0, rtol=0, atol=close)


def test_rounding_neither_moves_nor_overturns_a_unanimous_mean():
    values = np.random.default_rng(0).random((2, 100))
    values[0, :2] = 0.5, np.nextafter(0.5, 0)
    options = {"weights": [0.1, 0.7, 0.3]}
    assert_array_equal(tv.arithmetic_vote([values] * 3, output="probability", **options), values)
    assert_array_equal(tv.arithmetic_vote([values] * 3, **options), values >= 0.5)


@pytest.mark.parametrize("stray", [np.nan, 1.01, -0.01, np.inf])
@pytest.mark.parametrize("place", [0, 2047, 4999])
def test_one_stray_value_is_found_in_any_group_and_place(stray, place):
    members = np.full((13, 1, 5000), 0.25, "f4")
    members[place % 13, 0, place] = stray
    with pytest.raises(tv.InputError, match=f"member {place % 13} holds"):
        tv.arithmetic_vote(members, kind="probabilities")


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f4"])
@pytest.mark.parametrize("width", [7, 64, 333])
@pytest.mark.parametrize("class_axis", [None, 0, -1])
def test_logits_give_their_softmax_or_sigmoid(dtype, width, class_axis):
    logits = some_logits(4, 3, width, dtype=dtype)
    logits[0, 0, :3] = 0, -200, 200
    wide = logits.astype("f8")
    expected = expit(wide) if class_axis is None else softmax(wide, class_axis)
    options = {"class_axis": class_axis, "logits": True, "output": "probability"}
    found = on_every_set(lambda: tv.arithmetic_vote([logits], **options))
    assert_allclose(found, expected, rtol=1e-13 if dtype == "f8" else 4e-6, atol=1e-30)


def test_infinite_logits_are_certain_and_nan_is_refused():
    inf, options = np.inf, {"logits": True, "output": "probability"}
    assert_array_equal(tv.arithmetic_vote([[[-inf, 0, inf]]], **options), [[0, 0.5, 1]])
    pixels = np.array([[[[inf, 3], [-inf, 3], [inf, inf], [-inf, -inf]]]])
    for module in (tv, tv.reference):
        found = module.arithmetic_vote(pixels, class_axis=-1, **options)
        assert_array_equal(found, [[[1, 0], [0, 1], [0.5, 0.5], [0.5, 0.5]]])
    for class_axis in (None, 0):
        for channel in range(3):
            logits = some_logits(2, 3, 4, 100)
            logits[1, channel, 2, 77] = np.nan
            with pytest.raises(tv.InputError, match="member 1 holds NaN"):
                tv.arithmetic_vote(logits, class_axis=class_axis, logits=True)


CALLS = {
    "consensus": tv.consensus_vote,
    "ties": lambda masks, **more: tv.arithmetic_vote(masks, ties="background", **more),
    "local": lambda masks, **more: tv.hybrid_vote(masks, 2, **more),
    "weighted": lambda masks, **more: tv.weighted_vote(masks, output="probability", **more),
    "staple": tv.staple,
    "simple": tv.simple,
    "uncertainty": tv.uncertainty,
    "pairs": tv.pairwise_jaccard,
    "kappa": lambda masks, **more: tv.rater_agreement(masks, **more).label_kappa,
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("class_axis", [None, 0])
@pytest.mark.parametrize("abstain", [None, np.nan])
def test_every_function_sees_the_same_probabilities(name, class_axis, abstain):
    logits, options = some_logits(4, 3, 9, 70), {"class_axis": class_axis}
    soft = np.array(
        [tv.arithmetic_vote([x], logits=True, output="probability", **options) for x in logits]
    )
    if abstain is not None:
        logits[1, :, 2:5, 10:] = soft[1, :, 2:5, 10:] = np.nan
    options["abstain"] = abstain
    expected = CALLS[name](soft, **options)
    assert_array_equal(CALLS[name](logits, logits=True, **options), expected)
    # Rounding has carried some past the ends.
    soft[soft < 1e-3], soft[soft > 0.999] = 0, 1
    expected = CALLS[name](soft, **options)
    for dtype, step in (("f4", 2**-23), ("f4", 2**-7), ("f8", 1e-15)):
        over = soft.astype(dtype)
        over[soft == 0], over[soft == 1] = -step, 1 + step
        assert_allclose(CALLS[name](over, **options) * 1.0, expected * 1.0, atol=1e-6)


def test_every_half_is_read_exactly():
    halves = np.arange(2**16, dtype="u2").view("f2")[np.newaxis]
    inside, known = halves[:, : 0x3C00 + 1], halves[:, ~np.isnan(halves[0])]
    found = on_every_set(lambda: tv.arithmetic_vote([inside], output="probability"))
    assert_array_equal(found, inside)
    options = {"logits": True, "output": "probability"}
    found = on_every_set(lambda: tv.arithmetic_vote([known], **options))
    assert_array_equal(found, tv.arithmetic_vote([known.astype("f4")], **options))


def test_halves_may_overshoot():
    members = np.array([[[1.001, -0.0005, 0.5] * 30]] * 2, "f2")
    for module in (tv, tv.reference):
        assert_array_equal(
            module.arithmetic_vote(members, output="probability"), [[1, 0, 0.5] * 30]
        )


def test_logits_are_not_copied():
    logits = some_logits(4, 6, 200, 200)
    tv.hybrid_vote(logits[..., :9], 1, class_axis=0, logits=True)
    for options in ({}, {"kind": "multilabel"}):
        tracemalloc.start()
        tv.hybrid_vote(logits, 1, class_axis=0, logits=True, **options)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < logits[0].nbytes * 0.75


@pytest.mark.parametrize("dtype", ["?", "u1", "u2", "i8"])
@pytest.mark.parametrize("name", CALLS)
def test_one_hot_members_are_those_floats(dtype, name):
    labels = np.random.default_rng(0).integers(3, size=(4, 1, 9, 70))
    one_hot = labels == np.arange(3)[:, None, None]
    hidden = np.zeros(one_hot.shape, bool)
    hidden[1, :, :3] = True
    for mask in (False, hidden):
        members, floats = (np.ma.MaskedArray(one_hot.astype(d), mask) for d in (dtype, "f4"))
        assert_array_equal(CALLS[name](members, class_axis=0), CALLS[name](floats, class_axis=0))
    expected = tv.reference.consensus_vote(members, class_axis=0)
    assert_array_equal(tv.consensus_vote(members, class_axis=0), expected)


def test_refusals_name_the_option_that_works():
    logits = some_logits(3, 3, 20, 20)
    scaled = (255 * softmax(logits, 1)).astype("u1")
    for members, given, advice in [
        (logits, {}, {"logits": True}),
        (logits, {"class_axis": 0}, {"logits": True}),
        (logits, {"class_axis": 0, "kind": "multilabel"}, {"logits": True}),
        (expit(logits), {"class_axis": 0}, {"kind": "multilabel"}),
        (logits > 0, {"class_axis": 0}, {"kind": "multilabel"}),
        (scaled, {"class_axis": 0}, {"kind": "probabilities"}),
    ]:
        ((name, value),) = advice.items()
        with pytest.raises(tv.InputError, match=f"{name}={value!r}"):
            tv.consensus_vote(members, **given)
        tv.consensus_vote(members, **given, **advice)
    with pytest.raises(tv.InputError, match=r"member 0 has dtype uint8, but logits needs floats"):
        tv.consensus_vote(scaled, logits=True)
    with pytest.raises(tv.InputError, match="logits does not go with kind='labels'"):
        tv.consensus_vote(logits, logits=True, kind="labels")
