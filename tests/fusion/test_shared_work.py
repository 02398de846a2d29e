"""Many threads share the work of a vote, and change no bit of its result."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import topovote as tv
from topovote import _core


def members(form, shape, n=12):
    """Blocks on which most members agree, with noise in some of them, and none near the end."""
    rng = np.random.default_rng(n)

    def blocks(count):
        coarse = rng.integers(0, count, [-(-extent // 9) for extent in shape])
        return coarse[np.ix_(*(np.arange(extent) // 9 for extent in shape))]

    is_noisy = (blocks(3) == 0) & (rng.random((n, *shape), np.float32) < 0.2)
    ids = np.where(is_noisy, rng.integers(0, 3, (n, *shape)), blocks(3)).astype(np.uint8)
    ids[:, -shape[0] // 5 :] = 0
    soften = np.where(is_noisy, rng.random(ids.shape, np.float32), np.float32(1))
    if form == "classes":
        return np.stack([(ids == c) * soften + (1 - soften) / 3 for c in range(3)], axis=1)
    if form == "abstaining":
        return np.ma.MaskedArray(ids > 0, is_noisy & (soften < 0.3))
    return {"binary": ids > 0, "labels": ids * np.int16(300), "float": (ids > 0) * soften}[form]


READINGS = {"labels": {"kind": "labels"}, "classes": {"class_axis": 0}}


@pytest.mark.parametrize("form", ["binary", "labels", "float", "classes", "abstaining"])
@pytest.mark.parametrize(
    ("shape", "radius"),
    [
        ((400, 700), 150),
        ((400, 700), (500, 3)),
        ((60, 4500), 20),
        ((3, 200, 500), (0, 70, 30)),
        ((50, 60, 90), 6),
        ((50, 60, 90), (60, 2, 30)),
    ],
)
def test_the_result_does_not_depend_on_the_threads(form, shape, radius):
    masks, reading = members(form, shape), READINGS.get(form, {})
    for vote in (tv.topological_vote, tv.agreement):
        expected = vote(masks, radius, threads=1, **reading)
        assert_array_equal(vote(masks, radius, threads=16, **reading), expected)


@pytest.mark.parametrize("radius", [(2, 30, 1), (40, 30, 1)], ids=["in rounds", "too deep"])
def test_rows_that_do_not_all_fit_in_memory(radius):
    """Each pixel is kept twice over, with its position: nearly 150 MB in all."""
    rng = np.random.default_rng(0)
    masks = rng.random((3, 100, 100, 300), np.float64)
    votes = [tv.hybrid_vote(masks, radius, threshold=1.9, threads=count) for count in (1, 16)]
    assert_array_equal(*votes)


@pytest.mark.parametrize("form", ["binary", "float"])
def test_staple_on_patterns_that_are_their_own_index(form):
    """So many patterns of so few members are counted in a plain table, and iterated in parts."""
    rng = np.random.default_rng(0)
    truth = members("binary", (400, 400))[0]
    masks = truth + rng.normal(0, 0.8, (14, 400, 400)).astype(np.float32)
    masks = masks > 0.5 if form == "binary" else masks.clip(0, 1)
    options = {"output": "probability", "max_iterations": 3}
    posterior = tv.staple(masks, threads=1, **options)
    assert_array_equal(tv.staple(masks, threads=16, **options), posterior)
    assert_allclose(posterior, tv.reference.staple(masks, **options), atol=1e-6)


def test_members_that_agree_everywhere():
    masks = np.broadcast_to(members("binary", (600, 700))[0], (12, 600, 700))
    assert_array_equal(tv.topological_vote(masks, 200, threads=16), masks[0])


def test_a_rehearsal_votes_and_tells_how_the_work_was_split():
    masks, results = members("binary", (600, 700)), []
    work, longest, loops, starts = _core.rehearse(
        lambda: results.append(tv.topological_vote(masks, 200, threads=16))
    )
    assert_array_equal(results[0], tv.topological_vote(masks, 200, threads=1))
    assert longest <= work
    assert loops > starts == 1
