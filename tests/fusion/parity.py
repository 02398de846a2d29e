"""The comparison of the fast path with the reference."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import topovote as tv


def assert_same(actual, expected):
    """Masks exactly; scores and probabilities to the precision of their dtype."""
    assert type(actual) is type(expected)
    if np.asarray(expected).dtype.kind == "f":
        precision = 1e-6 if expected.dtype == np.float32 else 1e-12
        assert_allclose(actual, expected, rtol=precision, atol=precision / 4, strict=True)
    else:
        assert_array_equal(actual, expected, strict=True)


def assert_parity(function, masks, **options):
    """Equal to the reference, and bit-identical on each instruction set and thread count."""
    fast = getattr(tv, function)
    first = fast(masks, threads=1, **options)
    assert_same(first, getattr(tv.reference, function)(masks, **options))
    for name, threads in zip(tv.build_info()["instruction_sets"], (2, 7, 3), strict=False):
        with tv.use_instruction_set(name):
            again = fast(masks, threads=threads, **options)
        assert_array_equal(again, first, strict=True, err_msg=f"{name}, {threads} threads")
