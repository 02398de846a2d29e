"""The joint histograms from which the kind of some members is decided."""

from collections import Counter

import numpy as np
import pytest

from topovote._inputs.members import Members

VALUES = {
    "binary": np.array([0, 255], "u1"),
    "few labels": np.array([0, 0, -3, 1, 7], "i2"),
    "many labels": np.arange(200, dtype="u1"),
    "fractions": np.array([np.nan, -0.0, -1.5, -0.5, 0.49, 0.5, 2.5, 2.0**52 + 1, np.inf]),
}


def counted_by_hand(masks, first, second):
    whole = np.where(np.abs(masks.data) < 2.0**52, np.floor(masks.data + 0.5), masks.data)
    whole = np.where(np.isnan(whole), 0, whole)
    speak = ~(masks.mask[first] | masks.mask[second])
    cells = Counter(zip(whole[first][speak].tolist(), whole[second][speak].tolist(), strict=True))
    return sorted((*values, pixels) for values, pixels in cells.items() if any(values))


@pytest.mark.parametrize("abstaining", [0, 0.3])
@pytest.mark.parametrize("shape", [(3, 7), (1, 64), (9, 131)])
@pytest.mark.parametrize("values", VALUES)
def test_every_pixel_is_counted_once(values, shape, abstaining, instruction_set):
    rng = np.random.default_rng(0)
    drawn = rng.choice(VALUES[values], (6, *shape))
    masks = np.ma.MaskedArray(drawn, rng.random(drawn.shape) < abstaining)
    cells = Members(masks).core.count_pairs(1, 2)
    pairs = {(k, (k + step) % 6) for k in range(6) for step in (1, 2)}
    assert set(map(tuple, cells[:, 3:5])) == pairs
    for pair in pairs:
        own = cells[(cells[:, 3:5] == pair).all(axis=1)]
        assert list(map(tuple, own[:, [1, 2, 5]])) == counted_by_hand(masks, *pair)
