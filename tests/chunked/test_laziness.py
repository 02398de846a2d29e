"""What is read, how often, and what is refused."""

import threading
import weakref
from functools import partial

import dask.array as da
import numpy as np
import pytest
import zarr
from chunked.cutting import Counting, as_zarr, speckled
from numpy.testing import assert_array_equal

import topovote as tv
from topovote._core import fusion as core
from topovote._inputs.members import Members


@pytest.mark.parametrize(
    ("function", "options", "passes"),
    [
        (tv.arithmetic_vote, {}, 1),
        (tv.disagreement, {}, 1),
        (tv.hybrid_vote, {"radius": 3}, 1),
        (tv.kept, {"radius": 25}, 1),
        (tv.winner, {}, 1),
        (tv.pairwise_jaccard, {}, 1),
        (tv.hybrid_vote, {}, 2),
        (tv.consensus_vote, {}, 3),
    ],
)
def test_each_pixel_is_read_once_a_pass_and_not_before(function, options, passes):
    members = [Counting(mask.astype("u1")) for mask in speckled((60, 60), 3)]
    result = function([member.lazy(15) for member in members], **options)
    assert not any(member.reads.any() for member in members)
    result.compute()
    assert all((member.reads == passes).all() for member in members)


def test_a_member_of_weight_0_is_not_read():
    members = [Counting(mask) for mask in speckled((20, 20), 3)]
    tv.hybrid_vote([member.lazy(10) for member in members], 1, weights=[1, 0, 2]).compute()
    assert [member.reads.max() for member in members] == [1, 0, 1]


@pytest.mark.parametrize(
    "vote", [tv.hybrid_vote, partial(tv.hybrid_vote, radius=2), tv.consensus_vote]
)
@pytest.mark.parametrize("stacked", [False, True])
def test_chunks_are_let_go_at_once(vote, stacked):
    alive, most = [], []

    def load(block):
        block = block.copy()
        alive.append(weakref.ref(block))
        most.append(sum(each() is not None for each in alive))
        return block

    masks = speckled((100, 100), 3)
    members = [da.from_array(mask, 10).map_blocks(load, meta=mask) for mask in masks]
    vote(da.stack(members) if stacked else members).compute(scheduler="sync")
    assert len(most) >= 300
    assert max(most) <= 9


def test_a_zarr_array_is_never_loaded_whole(monkeypatch):
    stack = as_zarr(speckled((20, 20)), (1, 10, 10))
    monkeypatch.setattr(zarr.Array, "__array__", lambda *_, **__: pytest.fail("loaded whole"))
    assert_array_equal(tv.hybrid_vote(stack, 1).compute(), tv.hybrid_vote(stack[...], 1))
    with pytest.raises(ValueError, match="cannot work in chunks"):
        Members(stack)


def test_the_graph_of_a_slide_is_small():
    slide = zarr.create_array({}, shape=(5, 100_000, 100_000), chunks=(1, 256, 256), dtype="u1")
    result = tv.hybrid_vote(slide, 10)
    assert result.shape == (100_000, 100_000)
    assert result.chunksize == (2048, 2048)


@pytest.mark.parametrize(("threads", "expected"), [(None, 1), (2, 2)])
def test_a_task_runs_on_one_thread(monkeypatch, threads, expected):
    seen, local_vote = [], core.local_vote

    def spy(*arguments):
        seen.append((threading.current_thread(), arguments[-1]))
        local_vote(*arguments)

    monkeypatch.setattr(core, "local_vote", spy)
    tv.hybrid_vote(da.from_array(speckled((40, 40)), 20), 2, threads=threads).compute()
    assert {count for _, count in seen} == {expected}
    assert any(thread is not threading.main_thread() for thread, _ in seen)


@pytest.mark.parametrize(
    ("dtype", "options", "message"),
    [
        ("?", {"distance": "hausdorff"}, "cannot work in chunks"),
        ("?", {"distance": lambda a, b: 0}, "cannot work in chunks"),
        ("?", {"regions": "objects"}, "cannot work in chunks"),
        ("?", {"out": np.empty((20, 20), bool)}, "cannot work in chunks"),
        ("?", {"regions": np.zeros((20, 21), int)}, "regions has shape"),
        ("?", {"radius": (1, 2, 3)}, "radius must be"),
        ("?", {"ramp": (0.1, 0.9)}, "ramp applies"),
        ("?", {"weights": [1, 1]}, "weights must be 3"),
        ("?", {"threads": 0}, "threads must be"),
        ("c8", {}, "has dtype"),
    ],
)
def test_bad_options_are_refused_before_any_reading(dtype, options, message):
    with pytest.raises(ValueError, match=message):
        tv.topological_vote(da.zeros((3, 20, 20), dtype=dtype, chunks=10), **options)


def test_bad_members_are_refused_before_any_reading():
    square = da.zeros((20, 20), dtype="u1", chunks=10)
    with pytest.raises(ValueError, match="member 1 has shape"):
        tv.hybrid_vote([square, square[1:]])
    with pytest.raises(ValueError, match="mix floats and integers"):
        tv.hybrid_vote([square, square / 2])
    with pytest.raises(ValueError, match="unknown shape"):
        tv.hybrid_vote([square[square[:, 0] > 0]] * 2)
    with pytest.raises(ValueError, match=r"at most 2\*\*32"):
        tv.hybrid_vote(da.zeros((3, 70_000, 70_000), chunks=35_000), distance="euclidean")


@pytest.mark.parametrize("radius", [None, 1])
@pytest.mark.parametrize(
    ("dtype", "value", "options", "message"),
    [
        ("f4", np.nan, {}, "member 2 holds NaN"),
        ("f4", 3, {}, "member 2 .* kind='labels'"),
        ("f4", 0.5, {"kind": "labels"}, "member 2 holds fractions"),
        ("f4", 2.0**40, {"kind": "labels"}, "do not fit int32"),
    ],
)
def test_a_chunk_that_contradicts_the_kind_is_named(dtype, value, options, message, radius):
    masks = speckled((40, 40), 3).astype(dtype)
    masks[2, 35, 5] = masks[2, 36, 5] = value
    if value == 2.0**40:
        masks[:, 35, 5] = value
    result = tv.hybrid_vote(da.from_array(masks, 20), radius, **options)
    with pytest.raises(ValueError, match=rf"in \[20:40, 0:20\]: .*{message}"):
        result.compute()


@pytest.mark.parametrize("radius", [None, 1])
def test_different_on_values_need_a_kind(radius):
    masks = speckled((40, 40), 3) * np.array([1, 255, 1], "u1").reshape(3, 1, 1)
    lazy = da.from_array(masks, 20)
    with pytest.raises(ValueError, match="1 and 255: pass kind='binary'"):
        tv.hybrid_vote(lazy, radius).compute()
    fused = tv.hybrid_vote(lazy, radius, kind="binary").compute()
    assert_array_equal(fused, tv.hybrid_vote(masks, radius))


def test_8_bit_probabilities_need_a_kind():
    masks = np.random.default_rng(0).integers(0, 256, (3, 80, 80), "u1")
    with pytest.raises(ValueError, match="kind='probabilities'"):
        tv.arithmetic_vote(da.from_array(masks, 40)).compute()
