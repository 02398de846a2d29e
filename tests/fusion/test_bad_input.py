"""Bad members and options get a ValueError that names the cause."""

import numpy as np
import pytest
from fusion.ensembles import FUNCTIONS, VOTES
from numpy.testing import assert_array_equal

import topovote as tv

SOFT = np.random.default_rng(0).random((3, 8, 9))
HARD = SOFT > 0.5
LABELS = (SOFT * 4).astype(np.uint8)
CLASSES = np.stack([1 - SOFT, SOFT], axis=1)
REGIONS = np.zeros((8, 9), int)

CALLS = [(function, {}) for function in FUNCTIONS] + [
    (function, window)
    for function in ("topological_vote", "hybrid_vote", "agreement")
    for window in ({"radius": 2}, {"regions": "objects"}, {"hard": True})
]


@pytest.mark.parametrize(("function", "options"), CALLS, ids=str)
@pytest.mark.parametrize(
    ("value", "cause"),
    [(np.nan, "NaN"), (np.inf, r"inf|\[0, 1\]"), (-0.25, "logit"), (1.5, "logit")],
)
def test_one_bad_pixel_names_its_member(function, options, value, cause):
    for dtype, pixel in (("f2", (0, 0)), ("f4", (300, 256)), ("f8", (151, 77))):
        masks = np.full((4, 301, 257), 0.125, dtype)
        masks[2, *pixel] = value
        with pytest.raises(ValueError, match=cause) as error:
            getattr(tv, function)(masks, **options)
        assert "member 2" in str(error.value)


@pytest.mark.parametrize("value", [np.nan, np.inf, 2.5])
@pytest.mark.parametrize("options", [{}, {"radius": 1}, {"kind": "labels"}])
def test_one_bad_pixel_in_a_float_label_map(value, options):
    masks = np.full((3, 301, 257), 2, np.float32)
    masks[1, 299, 3] = value
    with pytest.raises(ValueError, match="member 1"):
        tv.hybrid_vote(masks, **options)


@pytest.mark.parametrize("value", [np.nan, -3.0, 1.5])
@pytest.mark.parametrize("channel", [0, 1])
@pytest.mark.parametrize("function", ["arithmetic_vote", "topological_vote", "agreement"])
def test_one_bad_class_probability(function, channel, value):
    masks = CLASSES.copy()
    masks[1, channel, 7, 8] = value
    with pytest.raises(ValueError, match="member 1"):
        getattr(tv, function)(masks, class_axis=0)


def test_errors_count_members_as_the_caller_does():
    masks = SOFT.copy()
    masks[2, 0, 0] = np.nan
    with pytest.raises(ValueError, match="member 2"):
        tv.hybrid_vote(masks, 1, weights=[0, 1, 1])


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    ("masks", "message"),
    [
        ([], "member"),
        (np.zeros((0, 4, 4), bool), "member"),
        ([HARD[0], HARD[1], HARD[2].T], r"member 2.*\(9, 8\)"),
        ([HARD[0], HARD[1][None]], "member 1"),
        (HARD[0], "2D"),
        (np.zeros((2, 2, 2, 2, 2), bool), "3D"),
        ([HARD[0], SOFT[1].astype(complex)], "member 1.*complex"),
        ([HARD[0], SOFT[1].astype(object)], "member 1.*object"),
        ([HARD[0], None], "member 1"),
        (["a.png", "b.png"], "member 0"),
        ([LABELS[0], SOFT[1]], "member [01]"),
        ([np.full((2, 2), -1), np.full((2, 2), 2**63, np.uint64)], "member|dtype"),
        ([HARD[0]] * 1025, "1024"),
    ],
)
def test_bad_members(function, masks, message):
    with pytest.raises(ValueError, match=message):
        getattr(tv, function)(masks)


@pytest.mark.parametrize(
    ("masks", "options"),
    [
        *[(HARD, {"radius": r}) for r in (-1, 1.5, "3", (1,), (1, 2, 3), (1, -1), np.nan, True)],
        *[(HARD, {"threshold": t}) for t in (0, -2, np.nan)],
        *[(HARD, {"n_select": k}) for k in (0, 4, -1, 1.5)],
        *[(HARD, {"weights": w}) for w in ([1, 1], [0, 0, 0], [1, -1, 1], [1, np.nan, 1], 2)],
        *[(HARD, {"weights": w}) for w in ([1, np.inf, 1], [[1, 1, 1]])],
        *[(SOFT, {"cutoff": c}) for c in (0, 1.01, -1, np.nan)],
        *[(SOFT, {"ramp": r}) for r in ((0.8, 0.2), (0.5, 0.5), (0.2,), (np.nan, 1), 0.5)],
        *[(HARD, {"threads": t}) for t in (0, -1, 1.5)],
        *[(HARD, {"regions": r}) for r in ("cells", REGIONS.T, REGIONS + 0.5)],
        *[(CLASSES, {"class_axis": axis}) for axis in (3, -4)],
        (HARD, {"kind": "instances"}),
        (HARD, {"distance": "cosine"}),
        (HARD, {"output": "logits"}),
        (LABELS.astype(np.int32), {"kind": "probabilities"}),
        (HARD, {"n_select": 2, "threshold": 2}),
        (HARD, {"n_select": 3, "weights": [1, 0, 1]}),
        (HARD, {"regions": REGIONS, "radius": 1}),
        (HARD, {"spacing": (1, 2)}),
        (HARD, {"spacing": (1, 2, 3), "distance": "hausdorff", "n_select": 1}),
        (HARD, {"spacing": (1, 0), "distance": "hausdorff", "n_select": 1}),
        (HARD, {"ramp": (0.1, 0.9)}),
        (LABELS, {"ramp": (0.1, 0.9)}),
        (SOFT, {"ramp": (0.1, 0.9), "hard": True}),
        (LABELS, {"cutoff": 0.3}),
        (CLASSES, {"cutoff": 0.3, "class_axis": 0}),
        (CLASSES, {"class_axis": 0, "kind": "labels"}),
    ],
    ids=lambda value: str(value)[:40] if isinstance(value, dict) else "",
)
def test_a_bad_option_is_named(masks, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        tv.hybrid_vote(masks, **options)


@pytest.mark.parametrize("power", [-1, np.nan])
def test_bad_power(power):
    with pytest.raises(ValueError, match="power"):
        tv.weighted_vote(HARD, power=power)


@pytest.mark.parametrize("distance", ["hausdorff", lambda a, b: 1.0])
@pytest.mark.parametrize(
    ("function", "options"),
    [
        ("topological_vote", {"radius": 1}),
        ("topological_vote", {"regions": "objects"}),
        ("hybrid_vote", {}),
        ("kept", {"threshold": 3}),
        ("weighted_vote", {}),
        ("agreement", {}),
    ],
)
def test_unbounded_distances_serve_only_whole_image_ranks(function, options, distance):
    with pytest.raises(ValueError, match=r"distance|[hH]ausdorff"):
        getattr(tv, function)(HARD, distance=distance, **options)


def test_a_medoid_needs_items_and_distances():
    with pytest.raises(ValueError, match="item"):
        tv.medoid([], lambda a, b: 0)
    with pytest.raises(ValueError, match="distance"):
        tv.medoid([1, 2, 3], lambda a, b: np.nan)


@pytest.mark.parametrize("function", [*VOTES, "disagreement"])
@pytest.mark.parametrize(
    "out",
    [np.zeros((9, 8), bool), np.zeros((8, 9), "c8"), np.broadcast_to(False, (8, 9)), [[0]]],
    ids=["shape", "dtype", "read-only", "list"],
)
def test_bad_out(function, out):
    with pytest.raises(ValueError, match="out"):
        getattr(tv, function)(HARD, out=out)


def test_out_may_not_be_a_member():
    masks = HARD.copy()
    with pytest.raises(ValueError, match="out"):
        tv.hybrid_vote(masks, 1, out=masks[1])
    assert_array_equal(masks, HARD)


def test_a_refused_call_leaves_the_next_one_sound():
    with pytest.raises(ValueError, match="NaN"):
        tv.hybrid_vote(np.full((3, 600, 600), np.nan), 2, threads=2)
    assert_array_equal(tv.hybrid_vote(SOFT, 2), tv.reference.hybrid_vote(SOFT, 2))


def test_probabilities_that_one_member_alone_holds_are_not_voted_as_labels():
    y, x = np.mgrid[-32:32, -32:32]
    masks = np.zeros((3, 64, 64), np.uint8)
    masks[1] = 255 * np.exp(-(x**2 + y**2) / 100)
    with pytest.raises(ValueError, match=r"member 1 .* kind='probabilities'"):
        tv.arithmetic_vote(masks)


def test_many_labels_that_one_member_alone_holds_are_labels():
    masks = np.zeros((2, 64, 64), np.uint8)
    masks[1] = np.kron(np.arange(64).reshape(8, 8), np.ones((8, 8)))
    assert np.array_equal(tv.arithmetic_vote(masks), masks[1])


def test_a_small_find_in_faint_probabilities_is_not_voted_as_labels():
    rng = np.random.default_rng(0)
    y, x = np.mgrid[-100:900, -700:300]
    finds = [height * np.exp(-(x**2 + y**2) / 20) for height in (250, 200, 150)]
    masks = np.uint8(finds) + rng.integers(1, 4, (3, 1000, 1000), np.uint8)
    with pytest.raises(ValueError, match="kind='probabilities'"):
        tv.arithmetic_vote(masks)
