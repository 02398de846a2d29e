"""Input past a stated limit is refused unread. These arrays would take hours to read."""

import itertools

import numpy as np
import pytest
from fusion.ensembles import FUNCTIONS

import topovote as tv
from topovote._core.fusion import MAX_CLASSES, MAX_EXTENT, MAX_MEMBERS


def vast(*shape, dtype=np.float32):
    return np.broadcast_to(np.ones((), dtype), shape)


@pytest.mark.parametrize("function", [*FUNCTIONS, "staple", "simple"])
def test_limits_of_an_ensemble(function):
    fuse, image = getattr(tv, function), vast(10**6, 10**6)
    for masks, options, limit in [
        (vast(MAX_MEMBERS + 1, 10**6, 10**6), {}, MAX_MEMBERS),
        (itertools.repeat(image, 10**12), {}, MAX_MEMBERS),
        (vast(3, 10**6, MAX_EXTENT + 1), {}, MAX_EXTENT),
        (vast(3, MAX_CLASSES + 1, 10**5, 10**5), {"class_axis": 0}, MAX_CLASSES),
    ]:
        with pytest.raises(ValueError, match=str(limit)):
            fuse(masks, **options)


def test_the_most_members_are_taken():
    masks = np.arange(MAX_MEMBERS)[:, None, None] < np.array([[511, 512, 1024]])
    assert tv.arithmetic_vote(masks).tolist() == [[False, True, True]]


@pytest.mark.parametrize("options", [{"radius": 2}, {"regions": "objects"}], ids=str)
def test_a_result_too_large_for_memory(options):
    with pytest.raises(MemoryError):
        tv.hybrid_vote(vast(3, 10**8, 10**8, dtype=bool), **options)
