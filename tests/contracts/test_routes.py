"""The same pixels give the same result, or the same refusal, down every route."""

import json
from pathlib import Path

import numpy as np
import pytest
from contracts import routes
from contracts.inputs import CLEAR, DOUBTFUL, SHADES, disc, organ, parcels, soft
from contracts.routes import FROM_ARRAYS, FROM_FILES
from numpy.testing import assert_array_equal

import topovote as tv

EVERY_ROUTE = pytest.mark.parametrize("route", FROM_ARRAYS + FROM_FILES)


def assert_is_the_vote(result, members, kind):
    expected = tv.reference.arithmetic_vote(members, kind=kind)
    assert_array_equal(result if kind == "labels" else result != 0, expected)


@EVERY_ROUTE
@pytest.mark.parametrize("name", CLEAR)
def test_clear_members_need_no_option(name, route):
    members, kind = CLEAR[name]
    assert_is_the_vote(route(members), members, kind)


@EVERY_ROUTE
@pytest.mark.parametrize("name", SHADES)
def test_integer_probabilities_are_known_in_files_and_declared_in_arrays(name, route):
    members = SHADES[name]
    if route in FROM_FILES:
        assert_is_the_vote(route(members), members, "probabilities")
    else:
        with pytest.raises(tv.InputError, match="kind='probabilities'"):
            route(members)
    assert_is_the_vote(route(members, kind="probabilities"), members, "probabilities")


@EVERY_ROUTE
@pytest.mark.parametrize("name", DOUBTFUL)
def test_doubtful_members_are_refused_with_advice_that_works(name, route):
    members, said, kind = DOUBTFUL[name]
    with pytest.raises(tv.InputError, match=said):
        route(members)
    assert not list(Path().glob("out.*")) + list(Path().glob("out/*.npy"))
    if kind:
        assert_is_the_vote(route(members, kind=kind), members, kind)


@pytest.mark.parametrize("route", [routes.arrays, routes.files, routes.streamed])
@pytest.mark.parametrize(
    "name", ["one object, three values", "4 against 3", "six instances", "faint"]
)
def test_size_decides_nothing(name, route, monkeypatch):
    monkeypatch.setattr("topovote._fusion.chunked.layout.BLOCK_BYTES", 1 << 21)
    monkeypatch.setattr("topovote.io._sources.slides.CHUNK_PIXELS", 1 << 18)
    members = [np.pad(each, ((500, 100), (30, 700))) for each in DOUBTFUL[name][0]]
    with pytest.raises(tv.InputError):
        route(members)


def through_a_recipe(members, content, from_files):
    Path("recipe.json").write_text(json.dumps(routes.plain_recipe(len(members), content)))
    if not from_files:
        return tv.Recipe.load("recipe.json")(members)
    routes.fused(routes.saved(members, "{}.npy"), "out.npy", recipe="recipe.json")
    return np.load("out.npy")


@pytest.mark.parametrize("from_files", [False, True])
@pytest.mark.parametrize("name", CLEAR)
def test_a_recipe_reads_clear_members_alike(name, from_files):
    members, kind = CLEAR[name]
    assert_is_the_vote(through_a_recipe(members, kind, from_files), members, kind)


@pytest.mark.parametrize("from_files", [False, True])
@pytest.mark.parametrize("name", DOUBTFUL)
def test_a_recipe_refuses_doubtful_members_alike(name, from_files):
    members, said, _ = DOUBTFUL[name]
    with pytest.raises(tv.InputError, match=said):
        through_a_recipe(members, "labels", from_files)


def scored_from_files(members, truth, **options):
    np.save("truth.npy", truth)
    case = tv.io.read_members(routes.saved(members, "{}.npy"), truth="truth.npy", **options)
    return tv.metrics.jaccard(case.masks[0], case.truth, kind=case.kind)


def scored_as_arrays(members, truth, **options):
    return tv.metrics.jaccard(members[0], truth, **options)


def scored_by_tuning(members, truth, **options):
    return tv.tune([members] * 2, [truth] * 2, **options).validation.plain


AS_THE_TRUTH = pytest.mark.parametrize(
    "score", [scored_as_arrays, scored_from_files, scored_by_tuning]
)


@AS_THE_TRUTH
@pytest.mark.parametrize(
    "name", [name for name, (_, kind) in CLEAR.items() if kind != "probabilities"]
)
def test_a_clear_member_is_its_own_truth(name, score):
    member = CLEAR[name][0][-1]
    assert score([member] * 2, member) == 1


@AS_THE_TRUTH
@pytest.mark.parametrize(
    ("member", "truth", "said"),
    [
        (organ(), organ(outer=2, inner=1), "one numbering"),
        (organ(), organ(outer=127, inner=255), "one numbering"),
        (organ(), organ() + np.uint8(1), "numbering|background"),
        (disc().astype("u1"), np.where(disc(), 1, disc(0, 30) * 255).astype("u1"), "ignore=255"),
    ],
    ids=["swapped", "grey levels", "off by one", "void"],
)
def test_a_truth_in_another_coding_is_refused(member, truth, said, score):
    with pytest.raises(tv.InputError, match=said):
        score([member] * 2, truth)
    if said == "ignore=255":
        assert score([member] * 2, truth, ignore=255) == 1


@pytest.mark.parametrize("route", FROM_FILES)
def test_masks_of_0_and_1_are_full_votes_beside_8_bit_probabilities(route):
    members = [np.rint(soft(0, 255)).astype("u1"), disc(1).astype("u1"), disc(1).astype("u1")]
    assert_array_equal(route(members) != 0, disc(1))


@pytest.mark.parametrize("route", [routes.arrays, routes.files])
def test_two_swapped_labels_among_many_are_found(route):
    labels = np.kron(parcels(), np.ones((4, 4), "u1"))
    for first in range(1, 48, 9):
        swapped = np.arange(49, dtype="u1")
        swapped[[first, first + 1]] = first + 1, first
        with pytest.raises(tv.InputError, match="one numbering"):
            route([labels, swapped[labels]])
