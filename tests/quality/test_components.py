"""The components of a summary, against scikit-image, whole and across the seams of chunks."""

from collections import Counter

import dask.array as da
import numpy as np
import pytest
from fusion.ensembles import levels
from skimage.measure import label

from topovote._fusion.pieces import extent_of


@pytest.mark.parametrize("pattern", ["blobs", "noise"])
@pytest.mark.parametrize(
    ("shape", "chunks"),
    [((30, 41), (7, 10)), ((9, 11, 13), (4, 5, 1)), ((1, 9, 8), 3), ((6, 1), 1), ((7, 7, 7), -1)],
)
def test_each_label_has_its_pixels_and_components(pattern, shape, chunks):
    mask = levels(np.random.default_rng(1), pattern, 1, shape, 9 if len(shape) == 3 else 3)[0]
    mask = np.where(mask == 2, -300, mask).astype("i2")
    pixels = Counter(mask[mask != 0].tolist())
    expected = pixels, {value: label(mask == value).max() for value in pixels}
    for form in (mask, np.asfortranarray(mask), mask.astype(">f4")):
        assert extent_of(form) == [expected]
    assert extent_of(da.from_array(mask, chunks)).compute()[0] == expected


def test_a_diagonal_through_the_corners_of_chunks_is_one_component():
    line = np.zeros((8, 8, 8), bool)
    line[range(8), range(8), range(7, -1, -1)] = True
    assert extent_of(da.from_array(line, 2)).compute()[0] == ({1: 8}, {1: 1})
