"""Arrays on a stand-in for a GPU, through the calls of CuPy and of PyTorch."""

import sys
from typing import Any, NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tensors.gpu import Gpu, cupy_on, pytorch_on

import topovote as tv
from topovote._tensors import libraries, pinned

MEMBERS = np.random.default_rng(0).random((5, 40, 50), "f4")
EXPECTED = tv.hybrid_vote(MEMBERS, 2)


class Rig(NamedTuple):
    gpu: Gpu
    wrap: Any
    memory_of: Any

    def computed(self, values):
        return self.wrap(self.gpu.computed(values))


@pytest.fixture(params=["cupy", "torch"])
def rig(request, monkeypatch):
    gpu = Gpu()
    if request.param == "cupy":
        cupy = cupy_on(gpu)
        monkeypatch.setitem(sys.modules, "cupy", cupy)
        yield Rig(gpu, lambda memory: cupy.ndarray(memory, 1), lambda a: a.device.id and a.memory)
    else:
        pytest.importorskip("torch")
        with pytorch_on(gpu, monkeypatch) as (wrap, memory_of):
            yield Rig(gpu, wrap, memory_of)
    tv.free_pinned_memory()
    assert not gpu.pinned


def test_members_are_read_in_order_with_the_callers_stream(rig):
    with rig.gpu.side_stream():
        for masks in (rig.computed(MEMBERS), map(rig.computed, MEMBERS)):
            assert_array_equal(rig.memory_of(tv.hybrid_vote(masks, 2)), EXPECTED)
    assert rig.gpu.pageable_copies == 0


def test_the_stand_in_shows_a_missing_wait(rig, monkeypatch):
    tv.hybrid_vote(rig.computed(MEMBERS), 2)  # leaves these members in the block that is kept
    for library in (libraries.PyTorch, libraries.CuPy):
        monkeypatch.setattr(library, "wait", lambda self, array: None)
    stale = tv.hybrid_vote(rig.computed(1 - MEMBERS), 2)
    assert_array_equal(rig.memory_of(stale), EXPECTED)


def test_every_array_argument_may_be_on_the_device(rig):
    regions, weights = (MEMBERS[0] * 3).astype("i4"), np.arange(1.0, 6)
    out = rig.wrap(np.zeros((40, 50), bool))
    options = {"regions": rig.computed(regions), "weights": rig.computed(weights), "out": out}
    assert tv.hybrid_vote([MEMBERS[0], *map(rig.computed, MEMBERS[1:])], **options) is out
    rig.gpu.stream.synchronize()
    assert_array_equal(
        rig.memory_of(out), tv.hybrid_vote(MEMBERS, regions=regions, weights=weights)
    )
    found = tv.metrics.dice(rig.computed(MEMBERS[0]), rig.computed(EXPECTED))
    assert found == tv.metrics.dice(MEMBERS[0], EXPECTED)


def test_one_block_is_kept_within_a_limit_and_can_be_freed(rig, monkeypatch):
    gpu = rig.gpu
    first = tv.topological_vote(rig.computed(MEMBERS), output="probability")
    tv.hybrid_vote(rig.computed(1 - MEMBERS[:3]))
    with pytest.raises(tv.InputError, match="NaN"):
        tv.hybrid_vote(rig.computed(MEMBERS * np.nan))
    assert gpu.pins == 1
    assert_array_equal(rig.memory_of(first), tv.topological_vote(MEMBERS, output="probability"))
    tv.hybrid_vote(rig.computed(MEMBERS.astype("f8")))
    (size,) = gpu.pinned.values()
    assert 2 * MEMBERS.nbytes <= size < 2 * MEMBERS.nbytes + 2**16
    assert tv.free_pinned_memory() == size
    assert not gpu.pinned
    monkeypatch.setattr(pinned, "MOST_KEPT_BYTES", MEMBERS.nbytes // 2)
    assert_array_equal(rig.memory_of(tv.hybrid_vote(rig.computed(MEMBERS), 2)), EXPECTED)
    assert not gpu.pinned
    assert gpu.pageable_copies == 0


def test_a_call_within_a_call_has_a_block_of_its_own(rig):
    def distance(a, b):
        tv.arithmetic_vote(rig.computed(1 - MEMBERS))
        return np.abs(a - b).sum()

    tv.arithmetic_vote(rig.computed(MEMBERS))
    found = tv.topological_vote(rig.computed(MEMBERS), distance=distance)
    assert_array_equal(rig.memory_of(found), tv.topological_vote(MEMBERS, distance=distance))
    assert len(rig.gpu.pinned) == 1


def test_memory_that_cannot_be_pinned_still_serves(rig, monkeypatch):
    rig.gpu.can_pin = False
    if "torch" in sys.modules:
        monkeypatch.setattr(sys.modules["torch"], "ones", lambda *_, **__: None)
    assert_array_equal(rig.memory_of(tv.hybrid_vote(rig.computed(MEMBERS), 2)), EXPECTED)
    assert tv.free_pinned_memory() == 0


def test_a_lazy_result_keeps_its_members(rig):
    da = pytest.importorskip("dask.array")
    lazy = tv.hybrid_vote([da.from_array(MEMBERS[0]), *map(rig.computed, MEMBERS[1:])], 2)
    tv.hybrid_vote(rig.computed(1 - MEMBERS[1:]))
    assert_array_equal(lazy.compute(scheduler="sync"), EXPECTED)
