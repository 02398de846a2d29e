"""The fast path against the reference, on each instruction set and several thread counts."""

import random

import numpy as np
import pytest
from fusion import ensembles
from fusion.ensembles import DISTANCES, FORMS, FUNCTIONS, ensemble, options_for, pickers
from fusion.parity import assert_parity, assert_same
from hypothesis import given, note, settings

import topovote as tv

KINDS = ["bool", "labels", "floats"]


@pytest.mark.parametrize("function", FUNCTIONS)
@settings(max_examples=120)
@given(pick=pickers())
def test_small_ensembles(function, pick):
    case = ensemble(pick)
    options = options_for(pick, function, case)
    note(options)
    assert_parity(function, case.masks, **options)


@pytest.mark.parametrize("form", KINDS)
@pytest.mark.parametrize("n", [7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255, 256, 257])
def test_member_counts_round_the_vector_widths(n, form):
    pick = random.Random(f"{n} {form}").choice
    case = ensemble(pick, [form], [n], [(3, 5), (2, 2, 3)] if n > 65 else [(9, 11), (3, 4, 5)])
    for function in ["topological_vote", "hybrid_vote"] if n > 65 else FUNCTIONS:
        options = options_for(pick, function, case, windows=["box", "box", "whole"])
        assert_parity(function, case.masks, **options)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(301, 523), (5, 9001), (4099, 7), (37, 45, 71)], ids=str)
def test_images_of_many_tiles(shape, form):
    pick = random.Random(f"{shape} {form}").choice
    case = ensemble(pick, [form], [3, 4, 5], [shape])
    for function in (pick(FUNCTIONS[:3]), pick(FUNCTIONS[3:])):
        assert_parity(function, case.masks, **options_for(pick, function, case))


def nearly_full(shape, kind):
    """Three members that overlap almost everywhere, so that window sums are near their largest."""
    rng = np.random.default_rng(0)
    masks = rng.random((3, *shape)) > np.reshape([0.002, 0.01, 0.004], (3,) + (1,) * len(shape))
    return {"bool": masks, "labels": masks * np.uint8(2), "floats": np.float32(masks)}[kind]


# 255, 65535 and 65537 pixels are where 8-, 16- and (at a mass of 65535) 32-bit sums wrap round.
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("shape", "radius"),
    [
        ((40, 40), 7),
        ((40, 40), 8),
        ((200, 200), 90),
        ((200, 200), 91),
        ((270, 270), 127),
        ((270, 270), 128),
        ((420, 400), 200),
        ((420, 400), None),
        ((1, 70000), 40000),
        ((70000, 1), 40000),
        ((44, 44, 44), 19),
        ((44, 44, 44), 20),
    ],
    ids=str,
)
def test_windows_that_overflow_narrow_sums(shape, radius, kind):
    masks = nearly_full(shape, kind)
    assert_parity("agreement", masks, radius=radius)
    assert_parity("topological_vote", masks, radius=radius)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("window", [{"radius": 1}, {"radius": 150}, {}, {"regions": "objects"}])
def test_opposite_members_overflow_no_distance(distance, window):
    masks = nearly_full((310, 310), "floats")
    masks[1] = 1 - masks[1]
    assert_parity("agreement", masks, distance=distance, **window)


def test_scores_too_close_for_float32_are_still_told_apart():
    rng = np.random.default_rng(1)
    masks = 0.5 + rng.integers(-1, 2, (6, 90, 90)) * (rng.random((6, 90, 90)) < 0.01) * 1e-5
    for radius in (4, 30):
        assert_parity("winner", masks, radius=radius)
        assert_parity("kept", masks, radius=radius, n_select=3)
        assert_parity("kept", masks, radius=radius, threshold=1 + 2e-7)


@pytest.mark.parametrize("function", ["arithmetic_vote", "hybrid_vote"])
def test_more_classes_than_a_byte_holds(function):
    maps = np.random.default_rng(2).dirichlet(np.full(300, 0.01), (3, 6, 7))
    assert_parity(function, maps, class_axis=-1)


@given(pick=pickers())
def test_unbounded_distances(pick):
    case = ensemble(pick, [form for form in FORMS if form != "many labels"], [3, 1, 2, 5])
    options = ensembles.reading_options(pick, case)
    spacing = tuple(pick([1, 0.5, 3.3]) for _ in case.shape)
    options |= pick(
        [
            {"distance": "hausdorff"},
            {"distance": "hausdorff", "spacing": spacing},
            {"distance": lambda a, b: np.count_nonzero((a != 0) != (b != 0))},
        ]
    )
    function = pick(["winner", "topological_vote", "kept", "hybrid_vote"])
    if function in ("kept", "hybrid_vote"):
        voters = np.count_nonzero(options.get("weights", np.ones(len(case.masks))))
        options["n_select"] = pick(range(1, voters + 1))
    expected = getattr(tv.reference, function)(case.masks, **options)
    assert_same(getattr(tv, function)(case.masks, **options), expected)
