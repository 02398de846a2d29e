"""Instance fusion: worked examples, what must hold, and parity with the reference."""

import numpy as np
import pytest
from fusion.parity import assert_parity

import topovote as tv
from topovote import _core

INTEGERS = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", ">u2", ">i8"]
LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda mask: np.flip(np.flip(mask).copy()),
    lambda mask: np.repeat(mask, 2, axis=-1)[..., ::2],
    lambda mask: np.swapaxes(np.swapaxes(mask, 0, 1).copy(), 0, 1),
]


def fused_by(votes, masks, weights=None, **options):
    mask = votes.consensus_vote(masks, kind="instances", weights=weights, **options)
    return mask, votes.object_support(masks, weights=weights, **options)


@pytest.fixture
def fuse(votes):
    return lambda *arguments: fused_by(votes, *arguments)


def cells(shape, members=4):
    """Blocks that touch, which each member moves, numbers anew, and now and then merges."""
    rng = np.random.default_rng(0)
    grid = [-(-extent // 9) for extent in shape]
    blocks = np.ravel_multi_index(np.indices(shape) // 9, grid)
    count = blocks.max() + 1
    ids = [rng.permutation(count) * (rng.random(count) < 0.9) for _ in range(members)]
    ids = [np.where(rng.random(count) < 0.1, np.roll(own, 1), own) for own in ids]
    return [np.roll(own[blocks], rng.integers(-1, 2), rng.integers(len(shape))) for own in ids]


def rows(*texts):
    return [np.array([[int(digit) for digit in text]]) for text in texts]


def assert_same(result, expected):
    for part, wanted in zip(result, expected, strict=True):
        np.testing.assert_array_equal(part, wanted)


def random_ensemble(rng):
    """Few ids on coarse blocks, which gives splits, merges, scattered objects and many ties."""
    shape = tuple(rng.choice([1, 2, 5, 9], rng.integers(1, 3)))
    shape = (*shape, rng.choice([1, 3, 17, 63, 64, 65, 66, 130]))
    block, ids = rng.integers(1, 8), rng.choice([2, 5, 30, 100])
    common = rng.integers(0, ids, shape)[tuple(np.indices(shape) // block)]
    masks = []
    for _ in range(rng.choice([1, 2, 3, 4, 5, 8, 19])):
        renamed = np.where(rng.random(ids) < 0.2, rng.integers(0, ids, ids), np.arange(ids))
        mask = np.roll(renamed[common], rng.choice([0, 0, 1]), axis=-1)
        noisy = rng.random(shape) < rng.choice([0, 0.05, 0.3])
        masks.append(np.where(noisy, rng.integers(0, ids, shape), mask))
    return masks


def with_other_ids(mask, dtype, rng):
    native = np.dtype(dtype).newbyteorder("=")
    limits = np.iinfo(native)
    drawn = np.unique(rng.integers(limits.min, limits.max, 2000, native, endpoint=True))
    return np.insert(rng.permutation(drawn[drawn != 0]), 0, 0)[mask].astype(dtype)


def test_touching_objects_stay_apart(fuse):
    labels, supports = fuse(rows("0111222000", "0555333300", "0099444007"))
    assert_same([labels, supports], [*rows("0111222000"), [1, 1]])


def test_a_split_that_two_members_see_wins(fuse):
    labels, supports = fuse(rows(*["11112222"] * 2, *["11111111"] * 3))
    assert_same([labels, supports], [*rows("11112222"), [0.4, 0.4]])


@pytest.mark.parametrize(("splitting", "merging"), [(1, 2), (1, 4), (2, 7)])
def test_a_rare_split_loses(fuse, splitting, merging):
    masks = rows(*["11112222"] * splitting, *["11111111"] * merging)
    assert_same(fuse(masks)[:1], rows("11111111"))


def test_weights(fuse):
    masks = rows("1100", "0011", "0011")
    assert_same(fuse(masks)[:1], rows("0011"))
    assert_same(fuse(masks, [3, 1, 1])[:2], [*rows("1100"), [0.6]])
    assert_same(fuse(masks, [1, 0, 0]), fuse(masks[:1]))


@pytest.mark.parametrize("shape", [(4, 5), (2, 3, 4), (0, 5), (5, 0), (2, 0, 3)])
def test_empty_input(fuse, shape):
    labels, supports = fuse([np.zeros(shape, np.uint8)] * 3)
    assert labels.shape == shape
    assert not labels.any()
    assert len(supports) == 0


@pytest.mark.parametrize("members", [1, 2, 5])
def test_identical_members_give_their_objects_back(fuse, members):
    rng = np.random.default_rng(members)
    mask = cells((90, 70))[0]
    labels, supports = fuse([with_other_ids(mask, "i8", rng) for _ in range(members)])
    in_order = dict.fromkeys(mask[mask != 0].tolist())
    for number, value in enumerate(in_order, 1):
        np.testing.assert_array_equal(labels == number, mask == value)
    assert supports.tolist() == [1] * len(in_order)


@pytest.mark.parametrize("seed", range(60))
def test_parity_with_any_ids_dtypes_and_layouts(seed):
    rng = np.random.default_rng(seed)
    masks = random_ensemble(rng)
    count = len(masks)
    weights = [None, rng.integers(0, 4, count) + np.eye(count)[0], rng.random(count) ** 9][seed % 3]
    expected = fused_by(tv.reference, masks, weights)
    # One dtype and layout for all members, and then one for each.
    for choices in [1, count]:
        # No dtype holds both uint64 and signed ids, so that mixture is refused.
        pool = [dtype for dtype in INTEGERS if choices == 1 or dtype != "u8"]
        dtypes = np.resize(rng.choice(pool, choices), count)
        layouts = np.resize(rng.choice(LAYOUTS, choices), count)
        stored = [
            layout(with_other_ids(mask, dtype, rng))
            for mask, dtype, layout in zip(masks, dtypes, layouts, strict=True)
        ]
        for name in tv.build_info()["instruction_sets"]:
            with tv.use_instruction_set(name):
                assert_same(fused_by(tv, stored, weights), expected)


@pytest.mark.parametrize("shape", [(400, 340), (12, 9000), (50, 60, 70)])
def test_parity_over_bands_and_threads(shape):
    masks = cells(shape)
    masks[-1][: shape[0] // 2] = -1
    expected = fused_by(tv.reference, masks)
    for threads in [1, 2, 7]:
        for layout in LAYOUTS[:2]:
            assert_same(fused_by(tv, [layout(m) for m in masks], threads=threads), expected)


def test_bool_and_whole_floats():
    masks = cells((80, 80), 3)
    masks = [masks[0] > 0, masks[1].astype(np.float32), masks[2].astype(np.float64)]
    assert_same(fused_by(tv, masks), fused_by(tv.reference, masks))
    masks[1][5, 5] = 0.5
    with pytest.raises(tv.InputError, match="member 1 holds fractions"):
        fused_by(tv, masks)


def test_the_dtype_widens_to_hold_every_object():
    masks = np.zeros((2, 2, 200), np.uint8)
    masks[0, 0] = masks[1, 1] = np.arange(1, 201)
    labels = fused_by(tv, masks)[0]
    assert labels.dtype == np.uint16
    np.testing.assert_array_equal(labels.ravel(), np.arange(1, 401))
    for output in ("mask", "probability"):
        assert_parity("consensus_vote", masks, kind="instances", output=output)
    with pytest.raises(tv.InputError, match="out must be an array of dtype uint16"):
        tv.consensus_vote(masks, kind="instances", out=np.empty_like(masks[0]))
    out = np.empty((2, 200), np.uint16, order="F")
    np.testing.assert_array_equal(tv.consensus_vote(masks, kind="instances", out=out), labels)


def test_the_probability_is_each_objects_support(votes):
    shares = votes.consensus_vote(rows("5502", "9900"), kind="instances", output="probability")
    assert shares.tolist() == [[1, 1, 0, 0.5]]


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_chunks_are_refused(dtype):
    masks = pytest.importorskip("dask.array").ones((2, 8, 8), dtype=dtype, chunks=4)
    with pytest.raises(tv.InputError, match="kind='instances' needs whole members"):
        tv.consensus_vote(masks, kind="instances")


def test_a_class_axis_is_refused():
    with pytest.raises(tv.InputError, match="class_axis"):
        tv.consensus_vote(np.full((2, 2, 4, 4), 0.5), kind="instances", class_axis=0)


def test_the_most_members():
    masks = rows("1122", "7733") * (_core.fusion.MAX_MEMBERS // 2)
    assert_same(fused_by(tv, masks), [*rows("1122"), [1, 1]])


@pytest.mark.parametrize("weights", [[1], [0, 0], [1, -1], [1, np.nan], [1, np.inf]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(tv.InputError, match="weight"):
        fused_by(tv, rows("12", "12"), weights)


def test_the_binding_refuses_a_bad_output():
    mask = np.arange(400).reshape(2, 200)
    members = _core.fusion.Members([mask], None)
    ensemble = _core.fusion.Ensemble(members, _core.fusion.Kind.labels, mask.dtype, [0], 0.5)
    fused = _core.instances.Instances(ensemble, [1], 1)
    wrong = [mask.astype(dtype) for dtype in ["?", "u1", "f8", ">i4"]]
    for out in [*wrong, mask[:1], np.asfortranarray(mask), np.broadcast_to(mask, mask.shape)]:
        with pytest.raises(ValueError, match=r"dtype|shapes differ|cannot write"):
            fused.write(out, 1)
