"""Members are taken as users hold them, and read where they lie."""

import tracemalloc

import numpy as np
import pytest
from fusion.ensembles import FUNCTIONS, VOTES, levels
from fusion.parity import assert_parity, assert_same
from numpy.testing import assert_array_equal

import topovote as tv

RNG = np.random.default_rng(0)
MASKS = levels(RNG, "blobs", 5, (40, 50), 2).astype(bool)


class Tensor:
    """Offers what a CPU tensor offers."""

    def __init__(self, array):
        self._array = array

    def __array__(self, dtype=None, copy=None):
        return self._array

    def __len__(self):
        return len(self._array)

    def __getitem__(self, index):
        return Tensor(self._array[index])


@pytest.mark.parametrize(
    "hold",
    [list, tuple, np.asfortranarray, Tensor, lambda m: list(map(Tensor, m)), np.ndarray.tolist],
)
def test_containers(hold):
    assert_same(tv.hybrid_vote(hold(MASKS), 2), tv.reference.hybrid_vote(MASKS, 2))


def test_memory_maps(tmp_path):
    np.save(tmp_path / "masks.npy", MASKS)
    mapped = np.load(tmp_path / "masks.npy", mmap_mode="r")
    for radius in (None, 2):
        expected = tv.reference.topological_vote(MASKS, radius)
        assert_same(tv.topological_vote(mapped, radius), expected)


def test_broadcast_members():
    masks = [np.broadcast_to(m[7], m.shape) for m in MASKS] + [np.broadcast_to(True, (40, 50))]
    assert_parity("hybrid_vote", masks, radius=3)


def test_numpy_scalars_and_arrays_as_options():
    options = {"n_select": np.int64(2), "cutoff": np.float32(0.75), "weights": np.arange(1, 6)}
    assert_parity("hybrid_vote", MASKS, radius=np.uint8(200), **options)
    assert_parity("hybrid_vote", MASKS, radius=np.array([1, 2]), threshold=np.float32(1.5))


def test_negative_zero_is_background():
    assert_parity("hybrid_vote", np.where(MASKS, 0.9, -0.0), radius=1)
    assert_parity("hybrid_vote", np.where(MASKS, 3.0, -0.0), radius=1)


def test_extreme_weights_and_powers():
    assert_parity("weighted_vote", MASKS, radius=2, power=1000, output="probability")
    for scale in (1e-300, 1e300):
        weights = np.arange(1, 6) * scale
        assert_parity("hybrid_vote", MASKS, radius=2, weights=weights, output="probability")


def test_the_member_limit_itself_is_served():
    masks = RNG.random((1024, 2, 3)) < 0.5
    assert_parity("kept", masks, n_select=3)
    assert_same(tv.topological_vote(masks, 0), tv.reference.arithmetic_vote(masks))


@pytest.mark.parametrize(
    ("dtype", "usual", "rare"),
    [
        ("u1", (1, 1, 1), 2),
        ("u1", (1, 1, 1), 255),
        ("u1", (0, 0, 0), 255),
        ("u1", (0, 0, 0), 7),
        ("u1", (0, 1, 1), 255),
        ("u2", (255, 255, 255), 65535),
        ("i8", (1, 1, 1), -1),
        ("i8", (1, 1, 1), 2**32 + 1),
        ("i4", (2, 3, 2), 65538),
        ("f4", (1, 1, 1), 2),
        ("f4", (1, 1, 1), 0.5),
        ("f4", (0, 0, 0), 255),
        ("f4", (255, 255, 255), 254),
        ("f4", (2, 2, 2), 300),
        ("f8", (2, 2, 2), -1),
        ("f8", (2, 2, 2), 2**40),
    ],
    ids=str,
)
def test_one_pixel_decides_the_kind_and_the_dtype(dtype, usual, rare):
    masks = np.tile(MASKS[:3], (9, 7)) * np.array(usual, dtype)[:, None, None]
    masks[:2, -3, -2] = rare
    assert_parity("arithmetic_vote", masks, output="probability")
    assert_parity("topological_vote", masks)
    assert_parity("hybrid_vote", masks, radius=1)


@pytest.mark.parametrize("function", [*VOTES, "disagreement"])
@pytest.mark.parametrize("order", ["C", "F", "strided"])
@pytest.mark.parametrize("masks", [MASKS, MASKS * np.int16(7), MASKS * np.uint8(255), MASKS * 0.9])
def test_out_is_filled_and_returned(function, order, masks):
    windows = [{}, {"radius": 2}, {"regions": "objects"}] if function in VOTES[:3] else [{}]
    for window in windows:
        expected = getattr(tv.reference, function)(masks, **window)
        wide = np.ones((40, 100), expected.dtype)
        out = wide[:, ::2] if order == "strided" else np.ones_like(expected, order=order)
        assert getattr(tv, function)(masks, out=out, **window) is out
        assert_same(out, expected)
        assert wide[:, 1::2].all()


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("on", [True, np.uint8(255), np.int32(5), np.float32(0.9), 3.0])
def test_inputs_are_not_modified(function, on):
    masks = MASKS * on
    windows = [{}, {"radius": 2}] if function in FUNCTIONS[:3] else [{}]
    for window in windows:
        getattr(tv, function)(masks, **window)
    assert_array_equal(masks, MASKS * on)
    assert masks.flags.writeable


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("radius", [None, 3])
@pytest.mark.parametrize(
    ("on", "kind"),
    [
        (True, None),
        (np.uint8(255), None),
        (np.int32(5), None),
        (np.float32(0.9), None),
        (3.0, None),
        (np.uint8(200), "probabilities"),
    ],
)
def test_no_member_is_copied(order, radius, on, kind):
    masks = [np.asarray(np.tile(mask, (30, 30)) * on, order=order) for mask in MASKS[:3]]
    for mask in masks:
        mask.flags.writeable = False
    tracemalloc.start()
    try:
        result = tv.hybrid_vote(masks, radius, kind=kind)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak - result.nbytes < masks[0].size / 2


def cells(rng, shuffled):
    """100 square cells, numbered alike in every member or each in its own way."""
    cell = np.pad(np.ones((8, 8), np.uint16), 2)
    ids = [rng.permutation(100) if shuffled else np.arange(100) for _ in range(4)]
    maps = [np.kron(1 + numbers.reshape(10, 10), cell).astype(np.uint16) for numbers in ids]
    return [np.roll(member, shift, 0) for shift, member in enumerate(maps)]


def test_unmatched_instances_are_refused_without_kind():
    masks = cells(np.random.default_rng(1), shuffled=True)
    with pytest.raises(ValueError, match=r"(?s)instance.*kind=|kind=.*instance"):
        tv.hybrid_vote(masks)
    assert_parity("hybrid_vote", masks, kind="labels")
    assert_parity("hybrid_vote", masks, kind="binary")


def test_many_matched_labels_need_no_kind():
    assert_parity("hybrid_vote", cells(np.random.default_rng(1), shuffled=False))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("side", [64, 1200])
def test_integer_probabilities_are_refused_without_kind(dtype, side):
    y, x = np.mgrid[:side, :side]
    distances = [np.hypot(y - side / 2 - shift, x - side / 2) for shift in (0, 1.3, 2.1)]
    maps = [np.iinfo(dtype).max * np.clip(1.2 - d / 25, 0, 1) for d in distances]
    maps = [np.rint(member).astype(dtype) for member in maps]
    with pytest.raises(ValueError, match=r"kind=.probabilities"):
        tv.arithmetic_vote(maps)
    assert_parity("arithmetic_vote", maps, kind="probabilities")
