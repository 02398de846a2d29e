"""The formulas that score probabilities."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from topovote._hausdorff import memory_order
from topovote._inputs.members import Array

# Small enough that the temporaries of a step stay in the cache.
_CHUNK = 1 << 15
# A probability on a bin's upper edge stays in that bin, however float32 has rounded it.
_BELOW_ONE = 1 - 2**-23


def _shares(parts: list[Array], one: float, dtype: DTypeLike) -> Array:
    """Their sum, in a new array."""
    total = parts[0].astype(dtype)
    for part in parts[1:]:
        total += part
    return total if one == 1 else total / one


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

    def _chunks(self, dtype: DTypeLike = np.float64) -> Iterator[tuple[Array, Array]]:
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
            found = _shares([each[part] for each in maps] or [0 * truth[part]], self.ones[0], dtype)
            found = found.clip(0, 1)
            if self._has_classes:
                true = np.isin(truth[part], self.classes).astype(dtype)
            else:
                true = _shares([truth[part]], self.ones[1], dtype)
                if self.classes != (1,):
                    back, fore = 0 in self.classes, 1 in self.classes
                    found, true = (fore * each + back * (1 - each) for each in (found, true))
            yield (found, true) if counts is None else (found[counts[part]], true[counts[part]])

    def soft_jaccard(self) -> float:
        sums = [(np.minimum(*pair).sum(), np.maximum(*pair).sum()) for pair in self._chunks()]
        least, greatest = np.sum(sums, axis=0)
        return float(least / greatest) if greatest else 1.0

    def brier_score(self) -> float:
        squares, pixels = 0.0, 0
        for errors, true in self._chunks("f4" if self.found.dtype == np.float32 else "f8"):
            errors -= true
            squares, pixels = (
                squares + float(np.square(errors, out=errors).sum()),
                pixels + len(true),
            )
        return float(squares / max(pixels, 1))

    def calibration_error(self, bins: int) -> float:
        gaps, pixels = np.zeros(bins), 0
        for found, true in self._chunks():
            places = (found * (bins * _BELOW_ONE)).astype(np.intp)
            gaps += np.bincount(np.minimum(places, bins - 1), found - true, bins)
            pixels += len(true)
        return float(np.abs(gaps).sum() / max(pixels, 1))
