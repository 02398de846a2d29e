"""The core's objects, against scikit-image's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from skimage.measure import label

from topovote._core.shapes import Pieces


@pytest.mark.parametrize("connectivity", [1, 2, 3])
@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8"])
@pytest.mark.parametrize("stretch", [1, 9])
def test_pieces_and_their_overlaps(connectivity, dtype, stretch):
    rng = np.random.default_rng(0)
    masks = rng.choice([0, 0, 0, 0, 1, -1], (2, 6, 9, 13)).astype(dtype).repeat(stretch, 3)
    pieces = [Pieces(mask, connectivity) for mask in masks]
    a, b = (label(mask.astype(int), connectivity=connectivity).ravel() for mask in masks)
    assert_array_equal(pieces[0].sizes(), np.bincount(a)[1:])
    assert_array_equal(pieces[0].values().astype(dtype)[a[a > 0] - 1], masks[0].ravel()[a > 0])
    pairs = np.unique(np.stack([a, b])[:, a * b > 0] - 1, axis=1, return_counts=True)
    assert_array_equal(pieces[0].overlaps(pieces[1]), np.vstack(pairs))


def test_without_a_connectivity_a_piece_is_a_value():
    pieces = Pieces(np.array([[[7, 0, 3, 7, 7]]]), None)
    assert (pieces.values().tolist(), pieces.sizes().tolist()) == ([7, 3], [3, 1])
    with pytest.raises(ValueError, match="differ in shape"):
        pieces.overlaps(Pieces(np.zeros((1, 2, 5), int), None))
