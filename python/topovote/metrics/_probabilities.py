"""The formulas that score probabilities."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from topovote._hausdorff import memory_order
from topovote._inputs.members import Array

# Small enough that the temporaries of a step stay in the cache.
_CHUNK = 1 << 15
# A probability on a bin's upper edge stays in that bin, however float32 has rounded it.
_BELOW_ONE = 1 - 2**-23


class Probabilities(NamedTuple):
    """The probabilities of some `classes` together, beside the truth.

    `found` is the probability of class 1, or has the classes along a first axis; `true` is then a
    label map. `ones` stand for a probability of 1 in the two.
    """

    found: Array
    true: Array
    ones: tuple[float, float] = (1, 1)
    ignored: Array | None = None
    classes: tuple[int, ...] | None = None

    @property
    def _has_classes(self) -> bool:
        return self.found.ndim > self.true.ndim

    def by_label(self) -> dict[int, "Probabilities"]:
        if self.classes is not None:
            return {1: self}
        count = len(self.found) if self._has_classes else 2
        return {label: self._replace(classes=(label,)) for label in range(1, count)}

    def _chunks(self) -> Iterator[tuple[Array, Array]]:
        """The found and the true probability of the pixels that count."""
        assert self.classes is not None
        order = memory_order(self.true)
        maps = [self.found]
        if self._has_classes:
            maps = [self.found[k] for k in self.classes if 0 <= k < len(self.found)]
        *maps, truth = (each.ravel(order) for each in (*maps, self.true))
        counts = None if self.ignored is None else ~self.ignored.ravel(order)
        for start in range(0, len(truth), _CHUNK):
            part = slice(start, start + _CHUNK)
            found = sum((each[part] for each in maps), np.zeros(len(truth[part]))) / self.ones[0]
            if self._has_classes:
                true = np.isin(truth[part], self.classes).astype(np.float64)
            else:
                true = np.divide(truth[part], self.ones[1], dtype=np.float64)
                if self.classes != (1,):
                    back, fore = 0 in self.classes, 1 in self.classes
                    found, true = (fore * each + back * (1 - each) for each in (found, true))
            yield (found, true) if counts is None else (found[counts[part]], true[counts[part]])

    def soft_jaccard(self) -> float:
        sums = [(np.minimum(*pair).sum(), np.maximum(*pair).sum()) for pair in self._chunks()]
        least, greatest = np.sum(sums, axis=0)
        return float(least / greatest) if greatest else 1.0

    def brier_score(self) -> float:
        sums = [(np.square(found - true).sum(), len(true)) for found, true in self._chunks()]
        squares, pixels = np.sum(sums, axis=0)
        return float(squares / max(pixels, 1))

    def calibration_error(self, bins: int) -> float:
        gaps, pixels = np.zeros(bins), 0
        for found, true in self._chunks():
            places = (found * (bins * _BELOW_ONE)).astype(np.intp)
            gaps += np.bincount(np.minimum(places, bins - 1), found - true, bins)
            pixels += len(true)
        return float(np.abs(gaps).sum() / max(pixels, 1))
