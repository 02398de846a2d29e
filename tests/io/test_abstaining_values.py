"""The value with which a member abstains becomes pixels without data."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import topovote as tv
from topovote.io._sources.member import read_classes, read_mask


@pytest.mark.parametrize(("dtype", "value"), [("u1", 255), ("i2", -1), ("f4", np.nan), ("u1", 0)])
def test_a_mask_keeps_its_abstentions_beside_a_lone_object(dtype, value):
    stored = np.ones((4, 5), dtype)
    stored[:2] = value
    np.save("a.npy", stored)
    coded = read_mask("a.npy", tv.io.Reading(abstain=value), inverted=False)
    assert_array_equal(coded.missing, stored != 1)
    assert_array_equal(coded.values, stored == 1)


def test_classes_abstain_where_any_of_them_does():
    stored = np.full((4, 5, 2), 0.5, "f4")
    stored[1, 2, 1] = np.nan
    np.save("a.npy", stored)
    coded = read_classes("a.npy", tv.io.Reading(class_axis=-1, abstain=np.nan), -1)
    assert np.argwhere(coded.missing).tolist() == [[1, 2]]
    assert coded.values[:, 1, 2].tolist() == [1, 0]
