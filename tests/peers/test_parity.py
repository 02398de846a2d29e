"""STAPLE and SIMPLE against their NumPy references."""

import functools

import numpy as np
import pytest

import topovote as tv
from topovote import reference


def raters(n, shape=(23, 37), labels=1, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.sort(rng.integers(0, labels + 1, shape), axis=-1)
    wrong = rng.random((n, *shape)) < rng.uniform(0.02, 0.3, (n,) + (1,) * len(shape))
    return np.where(wrong, rng.integers(0, labels + 1, wrong.shape), truth)


def soft(masks, seed=1):
    return np.abs(masks - 0.6 * np.random.default_rng(seed).random(masks.shape))


def per_class(masks, classes):
    scores = np.eye(classes)[masks] + 1.2 * np.random.default_rng(2).random((*masks.shape, classes))
    scores[..., 1] = 0
    return (scores / scores.sum(axis=-1, keepdims=True)).astype(np.float32)


def neighbours(n, labels):
    """Many labels, each confused only with the next: the confusion matrices are sparse."""
    truth = np.arange(labels * 9) // 9
    shifts = np.random.default_rng(3).integers(-3, 4, (n, 4))
    return np.array([[np.roll(truth, shift) for shift in member] for member in shifts])


INPUTS = {
    "bool": (raters(5) > 0, {}),
    "two members": (raters(2) > 0, {}),
    "two label maps": (raters(2, labels=3), {}),
    "only ties": (np.array([[[1, 2]], [[2, 3]]]), {}),
    "one member": (raters(1, labels=3), {}),
    "70 members": (raters(70) > 0, {}),
    "0 and 255": (raters(9).astype(np.uint8) * 255, {}),
    "0 and 65535": (raters(4).astype(np.uint16) * 65535, {"cutoff": 0.7}),
    "volume in Fortran order": ([np.asfortranarray(m) for m in raters(6, (5, 7, 9), 3)], {}),
    "weights": (raters(6) > 0, {"weights": [1, 0, 2.5, 1, 0.3, 1]}),
    "weighted labels": (raters(5, labels=4), {"weights": [0, 2, 1.1, 1, 0.4]}),
    "uint8 labels": (np.array([0, 7, 255], np.uint8)[raters(11, labels=2)], {}),
    "signed labels": (np.array([-3, 0, 300], np.int16)[raters(5, labels=2)], {}),
    "huge ids": (np.array([0, 60000, 2**40, 2**63 + 5], np.uint64)[raters(4, labels=3)], {}),
    "float labels": (raters(5, labels=3).astype(np.float32), {}),
    "sparse labels": (neighbours(4, 40), {"kind": "labels"}),
    "300 labels": (neighbours(3, 260)[:, :1, ::5], {"kind": "labels", "max_iterations": 2}),
    "probabilities": (soft(raters(5)), {"cutoff": 0.4}),
    "70 probabilities": (soft(raters(70)).astype(np.float32), {}),
    "8-bit probabilities": ((soft(raters(5)) * 255).astype(np.uint8), {"kind": "probabilities"}),
    "classes": (per_class(raters(5, labels=3), 4), {"class_axis": -1}),
    "empty": (np.zeros((3, 4, 5), bool), {}),
    "full": (np.ones((3, 4, 5), bool), {}),
    "one label": (np.full((3, 4, 5), 7), {}),
}


def vote(module, method, name, output):
    masks, options = INPUTS[name]
    if method == "simple":
        options = {key: value for key, value in options.items() if key != "max_iterations"}
    return getattr(module, method)(masks, output=output, **options)


expected_vote = functools.cache(functools.partial(vote, reference))


@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize("method", ["staple", "simple"])
def test_votes_equal_the_reference(method, name, instruction_set):
    mask, shares = ((method, name, output) for output in ("mask", "probability"))
    np.testing.assert_array_equal(vote(tv, *mask), expected_vote(*mask), strict=True)
    np.testing.assert_allclose(vote(tv, *shares), expected_vote(*shares), atol=1e-6, strict=True)


@pytest.mark.parametrize("name", INPUTS)
def test_rates_equal_the_reference(name):
    masks, options = INPUTS[name]
    fast, slow = tv.staple_rates(masks, **options), reference.staple_rates(masks, **options)
    np.testing.assert_array_equal(fast.labels, slow.labels)
    for field in ("prior", "sensitivity", "specificity", "confusion"):
        np.testing.assert_allclose(getattr(fast, field), getattr(slow, field), atol=1e-9)
    assert (fast.iterations, fast.converged) == (slow.iterations, slow.converged)


@pytest.mark.parametrize("name", [name for name in INPUTS if name != "300 labels"])
@pytest.mark.parametrize(("alpha", "reconsider"), [(1, 3), (0.2, 0)])
def test_simple_weights_equal_the_reference(name, alpha, reconsider):
    masks, options = INPUTS[name]
    options = {**options, "alpha": alpha, "reconsider": reconsider}
    np.testing.assert_allclose(
        tv.simple_weights(masks, **options), reference.simple_weights(masks, **options), atol=1e-12
    )


def test_simple_is_the_same_in_many_blocks(monkeypatch):
    masks = raters(6, labels=3)
    expected = reference.simple(masks)
    monkeypatch.setattr("topovote._fusion.patterns._BLOCK_VOTES", 100)
    np.testing.assert_array_equal(tv.simple(masks), expected)
